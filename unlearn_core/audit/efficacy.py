"""The attack and the gap of the field's usual table (SalUn, arXiv 2310.12508)."""

from collections.abc import Mapping

import numpy as np

from unlearn_core.audit.membership import Array

_GAP_MEASURES = ("forget_train_accuracy", "retain_train_accuracy", "retain_accuracy", "mia_efficacy")
_LEVELS = 500


def mia_efficacy(retained: Array, unseen: Array, forgotten: Array) -> float | None:
    """The share of `forgotten` that an RBF classifier of the other two's true-class confidences calls unseen.

    Both sides weigh the same. Confidences are pooled into levels, which makes the fit instant at any size.
    """
    if not all(len(side) and np.isfinite(side).all() for side in (retained, unseen, forgotten)):
        return None
    try:
        from sklearn.svm import SVC
    except ImportError:  # the engine also runs where only torch is installed
        return None
    points, weights = [], []
    for side in (retained, unseen):
        _, level_of, counts = np.unique(np.round(side * _LEVELS), return_inverse=True, return_counts=True)
        points.append(np.bincount(level_of, side) / counts)
        weights.append(counts * min(len(retained), len(unseen)) / len(side))
    is_unseen = np.repeat([False, True], list(map(len, points)))
    attack = SVC(C=3, gamma="auto", kernel="rbf").fit(
        np.concatenate(points)[:, None], is_unseen, np.concatenate(weights)
    )
    return float(attack.predict(forgotten[:, None]).mean())


def mean_gap(figures: Mapping[str, float | None], retrained: Mapping[str, float | None]) -> float | None:
    pairs = [(figures.get(key), retrained.get(key)) for key in _GAP_MEASURES]
    gaps = [abs(own - target) for own, target in pairs if own is not None and target is not None]
    return sum(gaps) / len(gaps) if len(gaps) == len(pairs) else None
