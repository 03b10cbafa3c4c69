"""Asking Optuna for the next trial, and for the settings' importance.

Optuna's study is made afresh from the stored trials each time, with a seed for each trial's number. So a study that
was stopped and resumed tries what it would have tried anyway.
"""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState, create_trial

from unlearn_core.runs.tune import judging
from unlearn_core.runs.tune.planning import Settings, ends, fixed_trials, identity, is_inside, tidy
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.tuning.space import hyperparameters_of
from unlearn_core.spec.tuning.table import Range
from unlearn_core.store.trials import Trial

_RANDOM_AT_FIRST = 8
# Draws that only repeat earlier trials, before a small space counts as used up.
_MOST_REPEATS = 200
# Optuna takes no infinity.
_WORST = 1e9
_LEAST_FOR_IMPORTANCE = 6


class Search:
    def __init__(self, study: Spec) -> None:
        self._tune, self._seed, self._hyperparameters = study.tune, study.seed, hyperparameters_of(study.subject())
        self._fixed = fixed_trials(study)
        self._distributions = {name: self._distribution(name) for name in study.tune.space}

    def next(self, number: int, done: Sequence[Trial], running: Sequence[Settings]) -> Settings | None:
        """Propose a trial's settings, or return None when there is nothing more to try."""
        tune, tried = self._tune, set(map(identity, [*running, *(trial.settings for trial in done)]))
        is_open = tune.search not in ("grid", "list")
        if is_open and len(done) + len(running) >= tune.trials:
            return None
        if waiting := [each for each in self._fixed if identity(each) not in tried]:
            return waiting[0]
        for repeat in range(_MOST_REPEATS * is_open):
            seed = derive_seed(self._seed, f"trial/{number}/{repeat}")
            is_guided = tune.search != "random" and not repeat
            found = self._guided(seed, done, running) if is_guided else self._random(seed)
            if identity(found) not in tried:
                return found
        return None

    def importances(self, key: str, trials: Sequence[Trial]) -> dict[str, float]:
        """Each setting's share of the measure's variance, by fANOVA. Empty with too few trials, or no variance."""
        known = [(trial, value) for trial in self._inside(trials) if (value := trial.metrics.get(key)) is not None]
        if len(known) < _LEAST_FOR_IMPORTANCE or len({value for _, value in known}) < 2 or len(self._distributions) < 2:
            return {}
        with _quietly():
            study = optuna.create_study()
            study.add_trials(create_trial(value=value, **self._placed(trial.settings)) for trial, value in known)
            evaluator = optuna.importance.FanovaImportanceEvaluator(n_trees=16, seed=0)
            found = optuna.importance.get_param_importances(study, evaluator=evaluator)
        return {name: float(share) for name, share in found.items()}

    def _guided(self, seed: int, done: Sequence[Trial], running: Sequence[Settings]) -> Settings:
        with _quietly():
            sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_AT_FIRST)
            study = optuna.create_study(sampler=sampler, directions=["minimize"] * len(self._tune.objectives))
            study.add_trials(map(self._told, self._inside(done)))
            under_way = (each for each in running if is_inside(each, self._tune))
            study.add_trials(create_trial(state=TrialState.RUNNING, **self._placed(each)) for each in under_way)
            return self._asked(study)

    def _random(self, seed: int) -> Settings:
        with _quietly():
            return self._asked(optuna.create_study(sampler=optuna.samplers.RandomSampler(seed)))

    def _asked(self, study: optuna.Study) -> Settings:
        drawn = study.ask(self._distributions).params
        return {
            name: tidy(drawn[name], self._hyperparameters[name], each) if isinstance(each, Range) else drawn[name]
            for name, each in self._tune.space.items()
        }

    def _told(self, trial: Trial) -> FrozenTrial:
        """A trial that did not finish breaks a constraint, so that the search keeps away from it."""
        tune = self._tune
        values = np.nan_to_num(judging.costs(tune.aims(), [trial])[0], nan=_WORST).tolist()
        broken = {each.text(): min(_WORST, judging.excess(each, trial)) for each in tune.requirements()}
        broken["finished"] = {"complete": 0.0, "pruned": 1.0, "failed": _WORST}[trial.state]
        return create_trial(values=values, constraints=broken, **self._placed(trial.settings))

    def _inside(self, trials: Sequence[Trial]) -> list[Trial]:
        return [trial for trial in trials if is_inside(trial.settings, self._tune)]

    def _placed(self, settings: Settings) -> dict[str, Any]:
        return {"params": {name: settings[name] for name in self._distributions}, "distributions": self._distributions}

    def _distribution(self, name: str) -> BaseDistribution:
        values = self._tune.space[name]
        if isinstance(values, list):
            return CategoricalDistribution(values)
        low, high = ends(values)
        if self._hyperparameters[name].kind is int:
            return IntDistribution(int(low), int(high), bool(values.log))
        return FloatDistribution(low, high, bool(values.log))


@contextmanager
def _quietly() -> Iterator[None]:
    """Optuna announces every study that is made, and the caller's own use of it should stay as it was."""
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            yield
    finally:
        optuna.logging.set_verbosity(before)
