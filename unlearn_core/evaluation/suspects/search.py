"""The rest of the bad data, from the part that is known. And the training samples behind some wrong answers."""

from dataclasses import dataclass

import numpy as np
from torch import nn

from unlearn_core.data.dataset import Rows
from unlearn_core.evaluation.harm import target_labels
from unlearn_core.evaluation.membership import Array
from unlearn_core.evaluation.suspects.labels import label_scores
from unlearn_core.evaluation.suspects.likeness import Likeness
from unlearn_core.geometry.sketches import Sketcher
from unlearn_core.models.examples import Examples
from unlearn_core.models.modes import inspected
from unlearn_core.models.task import Classification, labels_of, score
from unlearn_core.monitor import SILENT, Monitor

LEAST_KNOWN = 3  # to show how far bad samples stand out
# In standard deviations of a class's likeness: where the known samples' median must be, and the least that is taken.
_STANDS_OUT, _ORDINARY = 2.0, 1.0
_FAR_OUT, _NO_TAIL = 4.0, 0.7
INFLUENTIAL = 3.0  # where there are no known samples to go by
# A few missed samples keep a backdoor alive, but a missed wrong label does little harm.
_CAUTION_FOR_A_BACKDOOR, _CAUTION_FOR_LABELS = 7, 1
_LEARNT = 1 / 3  # a model that gives fewer of the known samples their label has learnt no pattern from them
_MOST_DOUBTFUL = 0.05  # if more of the data looks as wrong as the known labels do, the probe is too weak to go by


@dataclass(frozen=True, eq=False)
class Suspects:
    """Each array has a value for each sample that was searched."""

    scores: Array
    is_found: Array  # taken for bad
    is_possible: Array  # a wider choice, for when the harm outlasts the removal of the first
    is_possible_unseen: Array  # the same, for each of the unseen samples instead
    unseen_scores: Array  # −∞ under a label that was not searched


def influences(model: nn.Module, answered: Examples, training: Examples, monitor: Monitor = SILENT) -> Array:
    """How far each training sample supports the labels of `answered`. One of another class gets the lowest score."""
    own, labels, scores = labels_of(answered), labels_of(training), np.full(len(training), np.nan)
    with inspected(model) as copy:
        sketcher = Sketcher(copy)
        for label in np.intersect1d(own, labels):
            given, rows = answered.subset(np.flatnonzero(own == label)), np.flatnonzero(labels == label)
            scores[rows] = Likeness(sketcher, given, training.subset(rows), monitor).of_others
    return _filled(scores)


def search(
    model: nn.Module, known: Examples, others: Examples, unseen: Examples, monitor: Monitor = SILENT
) -> Suspects:
    """Known samples that gather under one label are sought by their gradients, and the others as wrong labels."""
    own, labels, unseen_labels = map(labels_of, (known, others, unseen))
    scores, is_scattered = np.full(len(others), np.nan), np.ones(len(known), bool)
    found, possible, possible_unseen = (np.zeros(len(each), bool) for each in (others, others, unseen))
    unseen_scores = np.full(len(unseen), -np.inf)
    is_given = ~score(Classification(), model, known).forgotten.numpy()
    with inspected(model) as copy:
        sketcher = Sketcher(copy)
        for label in np.intersect1d(target_labels(own, labels), labels):
            if is_given[own == label].mean() < _LEARNT:
                continue
            rows, unseen_rows = np.flatnonzero(labels == label), np.flatnonzero(unseen_labels == label)
            likeness = Likeness(sketcher, known.subset(np.flatnonzero(own == label)), others.subset(rows), monitor)
            scores[rows], is_scattered[own == label] = likeness.of_others, False
            cut, wide_cut = _cuts(likeness, int((own == label).sum()))
            found[rows], possible[rows] = scores[rows] >= cut, scores[rows] >= wide_cut
            unseen_scores[unseen_rows] = likeness.of(unseen.subset(unseen_rows))
            possible_unseen[unseen_rows] = unseen_scores[unseen_rows] >= wide_cut
    if is_scattered.sum() >= LEAST_KNOWN or is_scattered.all():
        scattered = known.subset(np.flatnonzero(is_scattered))
        of_known, of_others = np.split(label_scores(model, scattered + others, monitor).scores, [len(scattered)])
        wrong = _wrong_labels(of_known, of_others, labels)
        found, possible = found | wrong, possible | wrong
        scores = np.fmax(scores, (of_others - np.median(of_others)) / (of_others.std() or 1))
    return Suspects(_filled(scores), found, possible, possible_unseen, unseen_scores)


def count_to_take(of_known: Array, of_others: Array, known: int, caution: float) -> int:
    """Half of the bad samples score above the known ones' median, so about twice the h that do so are still unknown.

    The count is h (1 + caution · u), with u the unknown share of the bad data. So it is small if nearly all is known.
    """
    above = int((of_others > np.median(of_known)).sum())
    return round(above * (1 + caution * 2 * above / (2 * above + known)))


def _cuts(likeness: Likeness, known: int) -> tuple[float, float]:
    """The least score that is taken at first, and the least that may be taken."""
    given, others = likeness.of_given, likeness.of_others
    middle, ranked = float(np.median(given)), np.r_[np.inf, np.sort(others)[::-1]]
    if len(given) < LEAST_KNOWN:
        return np.inf, ranked[min(2 * int((others >= INFLUENTIAL).sum()), len(others) // 2)]
    count = count_to_take(given, others, known, _CAUTION_FOR_A_BACKDOOR) if middle >= _STANDS_OUT else 0
    # Known samples that stand far out need no wide margin below them.
    cut = max(ranked[min(count, len(others))], _ORDINARY, min(middle / 2, middle - 3 * given.std()))
    # Listed samples are often the most striking ones. The rest then lie lower, but thin out less than a tail does.
    upper, lower = np.histogram(others, [middle / 4, middle / 2, np.inf])[0][::-1] if middle >= _FAR_OUT else (0, 0)
    cut = min(cut, max(middle / 4, _STANDS_OUT)) if upper > _NO_TAIL * lower else cut
    wider = ranked[min(2 * (int((others >= cut).sum()) + known), len(others) // 2)]
    return cut, min(cut, wider, max(middle / 2, _ORDINARY))


def _wrong_labels(of_known: Array, of_others: Array, labels: Rows) -> Array:
    taken = np.zeros(len(labels), bool)
    if len(of_known) >= LEAST_KNOWN and np.mean(of_others > np.median(of_known)) <= _MOST_DOUBTFUL:
        count = count_to_take(of_known, of_others, len(of_known), _CAUTION_FOR_LABELS)
        taken[np.argsort(-of_others)[:count]] = True
    taken &= of_others > 0
    # The probe doubts every sample of a class that is too rare for it to learn.
    return np.asarray(taken & (2 * np.bincount(labels, taken) < np.bincount(labels))[labels])


def _filled(scores: Array) -> Array:
    return np.nan_to_num(scores, nan=scores[~np.isnan(scores)].min(initial=0))
