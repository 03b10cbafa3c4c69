"""From accuracy matrices to a variant's measures, and their spread over seeds. Free of torch."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

ACCURACIES = ("class_clean", "class_attacked", "task_clean", "task_attacked")
Scores = Mapping[str, float]


def final_scores(matrix: NDArray[np.float64]) -> dict[str, float]:
    """`matrix` is [after task, on task, accuracy]. Joint training has its last row only, and so no forgetting."""
    found = dict(zip(ACCURACIES, matrix[-1].mean(0).tolist(), strict=True))
    found["last_task"] = float(matrix[-1, -1, 0])
    if not np.isnan(matrix[0, 0, 0]):
        drops = np.nanmax(matrix[:-1, :-1], 0) - matrix[-1, :-1]
        found |= {f"{key}_forgetting": drop for key, drop in zip(ACCURACIES, drops.mean(0).tolist(), strict=True)}
    return found


def crd(undefended: Scores, defended: Scores) -> float:
    """The clean accuracy that the defence costs."""
    return _points(undefended, defended, "clean")


def fri(undefended: Scores, defended: Scores) -> float:
    """The clean forgetting that the defence adds."""
    return _points(defended, undefended, "clean_forgetting")


def rrd(joint: Scores, defended: Scores) -> float:
    """How far the attacked accuracy stays below joint training's."""
    return _points(joint, defended, "attacked")


def spread(values: Sequence[float]) -> dict[str, float | None]:
    """`margin` is half the width of the mean's 95 % interval, by Student's t."""
    count = len(values)
    deviation = float(np.std(values, ddof=1)) if count > 1 else None
    margin = deviation and float(stdtrit(count - 1, 0.975) * deviation / count**0.5)
    return {"mean": float(np.mean(values)), "deviation": deviation, "margin": margin}


def _points(first: Scores, second: Scores, key: str) -> float:
    """The mean difference over class- and task-incremental testing."""
    return 50 * sum(first[f"{way}_{key}"] - second[f"{way}_{key}"] for way in ("class", "task"))
