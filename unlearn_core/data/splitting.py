"""Cutting held-out splits from the training samples, and thinning those that stay.

Every choice takes the first of a seeded order, and passes over the `needed` rows. So needing a row that would have
stayed anyway changes nothing, and a further request sees the splits of the run that it builds on.
"""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from unlearn_core.data.dataset import Rows, SampleSet

Mask = NDArray[np.bool_]


def in_order(data: SampleSet, rng: np.random.Generator) -> list[Rows]:
    """Each class's training rows, shuffled so that every start of them has the class's mix of groups."""
    shuffled = rng.permutation(data.splits["train"])
    by_label = shuffled[np.argsort(data.labels[shuffled], kind="stable")]
    by_class = np.split(by_label, np.flatnonzero(np.diff(data.labels[by_label])) + 1)
    groups = data.groups
    return by_class if groups is None else [rows[_interleaved(groups[rows])] for rows in by_class]


def cut_samples(by_class: list[Rows], sizes: list[int], share: float, needed: Mask) -> Rows:
    """Every class gives at least one sample, unless that is its last."""
    counts = (min(max(1, round(share * size)), len(rows) - 1) for size, rows in zip(sizes, by_class, strict=True))
    return np.concatenate([rows[~needed[rows]][:count] for rows, count in zip(by_class, counts, strict=True)])


def cut_people(data: SampleSet, rows: Rows, wanted: float, needed: Mask, rng: np.random.Generator) -> Rows:
    """Whole people, until about `wanted` samples are gone. None takes the last of a class."""
    assert data.people is not None
    belongings: dict[object, list[int]] = {}
    for row, person in zip(rows.tolist(), data.people[rows].tolist(), strict=True):
        belongings.setdefault(person or row, []).append(row)
    people = list(belongings.values())
    people = [people[place] for place in rng.permutation(len(people))]
    classes = [Counter(data.labels[own].tolist()) for own in people]
    left, taken = Counter(data.labels[rows].tolist()), list[int]()
    for place in _interleaved(np.array([own.most_common(1)[0][0] for own in classes])):
        fits = not taken or len(taken) + len(people[place]) / 2 <= wanted
        if fits and not needed[people[place]].any() and all(left[label] > n for label, n in classes[place].items()):
            taken += people[place]
            left -= classes[place]
    return np.array(taken, np.int64)


def at_most(rows: Rows, count: int | None, needed: Mask) -> Rows:
    if count is None:
        return rows
    return np.concatenate([rows[needed[rows]], rows[~needed[rows]][: max(0, count - needed[rows].sum())]])


def biased(rows: Rows, aligned: Mask, share: float, most: int | None, needed: Mask) -> Rows:
    """Select as many of one class's rows as can have this share aligned. Below 1, at least one is not aligned."""
    inside, outside = rows[aligned[rows]], rows[~aligned[rows]]
    total = min(len(inside) / share if share else np.inf, most or np.inf, len(rows))
    total = min(total, max(1, len(outside)) / (1 - share)) if share < 1 else total
    conflicting = max(int(share < 1), round((1 - share) * total))
    return np.concatenate([at_most(inside, round(share * total), needed), at_most(outside, conflicting, needed)])


def _interleaved(strata: NDArray[np.generic]) -> Rows:
    """An order that starts with one of each stratum, and goes on in proportion to their sizes."""
    _, codes, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    grouped = np.argsort(codes, kind="stable")
    ranks = np.empty(len(codes))
    ranks[grouped] = np.arange(len(codes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    # The only one of its kind is worth more in training.
    return np.argsort(np.where(sizes[codes] == 1, 1, ranks / sizes[codes]), kind="stable")
