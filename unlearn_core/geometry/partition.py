"""Splitting samples by sharpness and weights by saliency. NumPy only, so that a slider can redo it at once."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.floating[Any]]


def top_count(share: float, total: int) -> int:
    return min(total, max(1, round(share * total)))


def knee_count(values: Values) -> int:
    """How many values lie above the knee: the point of the sorted curve that is farthest below its chord."""
    descending = np.sort(values)[::-1]
    chord = np.linspace(descending[0], descending[-1], len(descending))
    return max(1, int(np.argmax(chord - descending)))


def top_mask(values: Values, count: int) -> NDArray[np.bool_]:
    """Exactly the `count` largest values, the earlier of equal ones first. A threshold would take every tie."""
    flat = values.reshape(-1)
    threshold = np.partition(flat, flat.size - count)[flat.size - count]
    mask: NDArray[np.bool_] = flat > threshold
    mask[np.flatnonzero(flat == threshold)[: count - mask.sum()]] = True
    return mask.reshape(values.shape)


def purity(chosen: NDArray[np.bool_], wanted: NDArray[np.bool_]) -> tuple[float, float | None]:
    """The share of the chosen samples that are wanted, and the share of the wanted ones that were chosen."""
    return float(wanted[chosen].mean()), float(chosen[wanted].mean()) if wanted.any() else None


def pathway_mask(saliency: Mapping[str, Values], share: float, scope: str) -> dict[str, NDArray[np.bool_]]:
    masks = {}
    for pool in _pools(saliency, scope):
        flat = _joined(pool)
        masks.update(_split(top_mask(flat, top_count(share, flat.size)), pool))
    return masks


def entry_percent(saliency: Mapping[str, Values], scope: str) -> dict[str, NDArray[np.uint8]]:
    """Give each weight the least whole percentage at which `pathway_mask` takes it. So one byte holds every mask."""
    percents = {}
    for pool in _pools(saliency, scope):
        flat = _joined(pool)
        counts = np.array([top_count(percent / 100, flat.size) for percent in range(1, 101)])
        percents.update(_split(_counts_passed(-flat, counts) + np.uint8(1), pool))
    return percents


def _counts_passed(values: Values, counts: NDArray[np.int64]) -> NDArray[np.uint8]:
    """How many of `counts` each value's rank, from 0, reaches. Sorting the values alone is far faster than ranking."""
    ordered = np.sort(values)
    limits = ordered[counts - 1]
    passed = np.searchsorted(limits, values).astype(np.uint8)
    for limit in np.unique(limits[limits == ordered[np.minimum(counts, len(values) - 1)]]):  # a tie spans the count
        tied = np.flatnonzero(values == limit)
        passed[tied] = np.searchsorted(counts, np.searchsorted(ordered, limit) + np.arange(len(tied)), "right")
    return passed


def _pools(saliency: Mapping[str, Values], scope: str) -> list[Mapping[str, Values]]:
    return [saliency] if scope == "global" else [{name: values} for name, values in saliency.items()]


def _joined(pool: Mapping[str, Values]) -> Values:
    return np.concatenate([values.reshape(-1) for values in pool.values()])


def _split(flat: NDArray[Any], like: Mapping[str, Values]) -> dict[str, NDArray[Any]]:
    parts = np.split(flat, np.cumsum([values.size for values in like.values()])[:-1])
    return {name: part.reshape(values.shape) for (name, values), part in zip(like.items(), parts, strict=True)}
