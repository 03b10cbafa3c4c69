"""The trials that are known before any is run, and how many there will be in all. Free of torch and Optuna."""

import math
from itertools import product

import numpy as np

from unlearn_core.spec.loading import apply_overrides
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.tuning.space import Hyperparameter, hyperparameters_of
from unlearn_core.spec.tuning.table import Range, TuneSpec, Value

Settings = dict[str, Value]


def fixed_trials(study: Spec) -> list[Settings]:
    """The listed points, then any grid. A search starts from the spec's own settings, so it cannot end below them."""
    tune, hyperparameters = study.tune, hyperparameters_of(study.subject())
    own = own_settings(study)
    listed = [{**own, **point} for point in tune.points]
    if tune.search == "grid":
        listed += _grid(tune, hyperparameters)
    elif tune.search != "list" and is_inside(own, tune):
        listed.append(own)
    return list({identity(each): each for each in listed}.values())


def own_settings(study: Spec) -> Settings:
    hyperparameters = hyperparameters_of(study.subject())
    return {name: value for name in study.tune.space if (value := hyperparameters[name].value) is not None}


def finer_grid(tune: TuneSpec) -> int | None:
    """The trials of a grid with a point between every two of this one's. None if it is all lists."""
    of_lists, ranges, count = _grid_shape(tune)
    return of_lists * (2 * count - 1) ** ranges if ranges else None


def planned_count(study: Spec) -> int:
    return len(fixed_trials(study)) if study.tune.search in ("grid", "list") else study.tune.trials


def as_trial(spec: Spec) -> Spec:
    """The spec without what its run shows beside its own metrics."""
    overrides = spec.base_schema.trial_overrides(spec)
    return Spec.parse(apply_overrides(spec.to_dict(), overrides)) if overrides else spec


def identity(settings: Settings) -> frozenset[tuple[str, Value]]:
    return frozenset(settings.items())


def is_inside(settings: Settings, tune: TuneSpec) -> bool:
    return all(name in settings and _holds(each, settings[name]) for name, each in tune.space.items())


def ends(of: Range) -> tuple[float, float]:
    """Return the two ends of a range that validation has completed."""
    assert of.low is not None and of.high is not None
    return of.low, of.high


def tidy(number: float, hyperparameter: Hyperparameter, within: Range) -> int | float:
    """Three digits are all that a user would type."""
    low, high = ends(within)
    value: int | float = hyperparameter.kind(min(max(hyperparameter.rounded(number), low), high))
    return value


def _holds(values: Range | list[Value], value: Value) -> bool:
    return value in values if isinstance(values, list) else ends(values)[0] <= float(value) <= ends(values)[1]


def _grid_shape(tune: TuneSpec) -> tuple[int, int, int]:
    """Lists are taken whole, and ranges share the rest: the lists' points, the ranges, and each range's points."""
    lists = [each for each in tune.space.values() if isinstance(each, list)]
    of_lists, ranges = math.prod(map(len, lists)), len(tune.space) - len(lists)
    left = tune.trials // of_lists
    return of_lists, ranges, max(2, math.isqrt(left) if ranges == 2 else left)


def _grid(tune: TuneSpec, hyperparameters: dict[str, Hyperparameter]) -> list[Settings]:
    count = _grid_shape(tune)[2]
    axes = [
        each
        if isinstance(each, list)
        else [
            tidy(float(at), hyperparameters[name], each)
            for at in (np.geomspace if each.log else np.linspace)(*ends(each), count)
        ]
        for name, each in tune.space.items()
    ]
    return [dict(zip(tune.space, values, strict=True)) for values in product(*axes)]
