"""The Pareto front: the results that no other beats on all of some measures."""

import numpy as np
from numpy.typing import NDArray

from unlearn_core.spec.continual import STREAM_MEASURES

Values = NDArray[np.float64]

_MORE_IS_BETTER = {"retain_accuracy", "retain_train_accuracy", "retain_rouge", "forget_success"}
_MORE_IS_BETTER |= {"model_utility", "forget_quality", "mmlu_accuracy", "knowmem_retain"}
_MORE_IS_BETTER |= set(STREAM_MEASURES)
_LESS_IS_BETTER = {"seconds", "retain_loss", "retain_damage", "forget_damage"}
_LESS_IS_BETTER |= {"distance_to_retrained", "distance_ratio", "mean_steps", "ged", "ued"}


def shortfall(key: str, values: Values, band: tuple[float, float] | None) -> Values:
    """How bad each value is. Most measures aim at the retrained band, and overshooting it is no better."""
    if key in _MORE_IS_BETTER:
        return -values
    if key in _LESS_IS_BETTER:
        return values
    if band is None:
        return np.full_like(values, np.nan)
    return np.maximum(0, np.maximum(band[0] - values, values - band[1]))


def on_front(*costs: Values) -> NDArray[np.bool_]:
    """Lower is better in each. Of equal results the earliest is taken, and a missing figure is never on the front."""
    table = np.column_stack(costs)
    front = np.zeros(len(table), np.bool_)
    for index in np.lexsort(costs[::-1]):  # whatever beats a result comes before it
        front[index] = not np.isnan(table[index]).any() and not (table[front] <= table[index]).all(1).any()
    return front
