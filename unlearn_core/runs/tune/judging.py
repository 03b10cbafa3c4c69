"""Holding trials against a study's goal: how far each falls short, the front, and the choice. Free of torch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unlearn_core.evaluation.front import on_front, shortfall
from unlearn_core.spec.measures import Metrics
from unlearn_core.spec.tuning.table import Objective, Requirement, TuneSpec
from unlearn_core.store.trials import Trial, TrialMetrics

# A mean of accuracies that is exactly at its limit may come out a hair past it.
_ROUNDING = 1e-9


def limit_of(requirement: Requirement, reading: TrialMetrics) -> float | None:
    theirs = reading.of_role(requirement.role, requirement.key) if requirement.role else 0.0
    return None if theirs is None else requirement.factor * theirs + requirement.offset


def excess(requirement: Requirement, reading: TrialMetrics) -> float:
    """Return by how much the requirement is missed: 0 if it is met, and infinity if that cannot be told."""
    own, limit = reading.metrics.get(requirement.key), limit_of(requirement, reading)
    if own is None or limit is None:
        return np.inf
    past = own - limit if requirement.at_most else limit - own
    return past if past > _ROUNDING else 0.0


def missed(tune: TuneSpec, reading: TrialMetrics) -> list[Requirement]:
    return [each for each in tune.requirements() if excess(each, reading)]


def cost(aim: Objective, reading: TrialMetrics) -> float:
    """Lower is better. NaN if the figure is missing."""
    own = reading.metrics.get(aim.key)
    if own is None:
        return np.nan
    if aim.lower is None:
        return float(shortfall(aim.key, np.array([own]), reading.band(aim.key))[0])
    return own if aim.lower else -own


def costs(aims: Sequence[Objective], trials: Sequence[TrialMetrics]) -> np.ndarray:
    return np.array([[cost(aim, trial) for aim in aims] for trial in trials]).reshape(len(trials), len(aims))


def front(tune: TuneSpec, trials: Sequence[Trial]) -> list[Trial]:
    """Return the Pareto front. With several objectives, only trials that best meet the requirements compete."""
    rivals = _best_behaved(tune, trials) if len(tune.objectives) > 1 else _complete(tune, trials)
    return [trial for trial, is_on in zip(rivals, on_front(*costs(tune.front_aims(), rivals).T), strict=True) if is_on]


def contenders(tune: TuneSpec, trials: Sequence[Trial]) -> list[Trial]:
    """The front of those that meet the requirements."""
    return front(tune, _best_behaved(tune, trials))


def chosen(tune: TuneSpec, trials: Sequence[Trial]) -> Trial | None:
    """The best that meets the requirements. Of several objectives, the nearest to the best of each along the front."""
    rivals = contenders(tune, trials)
    if not rivals:
        return None
    table = costs(tune.aims(), rivals)
    gaps = (table - table.min(0)) / np.maximum(np.ptp(table, axis=0), 1e-300)
    return rivals[int(np.linalg.norm(gaps, axis=1).argmin())]


def mean_trial_metrics(readings: Sequence[TrialMetrics]) -> TrialMetrics:
    """The first retrained model of each is averaged with the first of the others, and so on."""
    return TrialMetrics(
        metrics=mean_of([each.metrics for each in readings]),
        original=mean_of([each.original for each in readings]),
        references=[mean_of(entries) for entries in zip(*(each.references for each in readings), strict=False)],
    )


def summary_of(tune: TuneSpec, trials: Sequence[Trial]) -> dict[str, Any]:
    def brief(trial: Trial) -> dict[str, Any]:
        return {**trial.model_dump(include={"number", "settings", "metrics"}), "meets_goal": not missed(tune, trial)}

    best = chosen(tune, trials)
    return {
        "trials": len(trials),
        **{state: sum(trial.state == state for trial in trials) for state in ("pruned", "failed")},
        "front": list(map(brief, front(tune, trials))),
        "chosen": best and {**brief(best), "original": best.original, "retrained": mean_of(best.references)},
    }


def _complete(tune: TuneSpec, trials: Sequence[Trial]) -> list[Trial]:
    done = [trial for trial in sorted(trials, key=lambda trial: trial.number) if trial.state == "complete"]
    return [trial for trial in done if not np.isnan(costs(tune.front_aims(), [trial])).any()]


def _best_behaved(tune: TuneSpec, trials: Sequence[Trial]) -> list[Trial]:
    """Those that meet the requirements, or else those that come nearest."""
    done = _complete(tune, trials)
    totals = [sum(excess(each, trial) for each in tune.requirements()) for trial in done]
    least = min(totals, default=0)
    return [trial for trial, total in zip(done, totals, strict=True) if total == least]


def mean_of(entries: Sequence[Metrics]) -> Metrics:
    columns = {key: [entry.get(key) for entry in entries] for key in (entries[0] if entries else ())}
    return {key: None if None in values else float(np.mean(np.array(values))) for key, values in columns.items()}
