"""Can an attacker tell the forgotten samples from samples that the model never saw?"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def auc(positive: Array, negative: Array, negative_weights: Array | None = None) -> float | None:
    """The chance that a positive scores above a negative, ties counting half. None if either side is empty."""
    from sklearn.metrics import roc_auc_score

    if not len(positive) or not len(negative):
        return None
    weights = np.concatenate(
        [np.ones(len(positive)), np.ones(len(negative)) if negative_weights is None else negative_weights]
    )
    # Ranks, since a diverged model's scores may be infinite or NaN, which scikit-learn refuses.
    ranks = np.unique(np.concatenate([positive, negative]), return_inverse=True)[1]
    return min(1.0, float(roc_auc_score(np.arange(len(ranks)) < len(positive), ranks, sample_weight=weights)))


def matched_attack_auc(members: Array, member_strata: Array, unseen: Array, unseen_strata: Array) -> float | None:
    """The AUC of scores, with the unseen samples weighted to the members' mix of strata (class and group).

    Unmatched, an attack finds whatever else differs between the two sets, such as a shortcut, and calls it
    membership. Members of a stratum with no unseen sample are left out.
    """
    matched, weights = matching(member_strata, unseen_strata)
    return auc(members[matched], unseen, weights)


def matching(member_strata: Array, unseen_strata: Array) -> tuple[Array, Array]:
    """Find the members with an unseen sample in their stratum, and weights that give the unseen the members' mix."""
    strata, codes = np.unique(np.concatenate([member_strata, unseen_strata]), return_inverse=True)
    member_codes, unseen_codes = codes[: len(member_strata)], codes[len(member_strata) :]
    member_counts = np.bincount(member_codes, minlength=len(strata))
    unseen_counts = np.bincount(unseen_codes, minlength=len(strata))
    return unseen_counts[member_codes] > 0, member_counts[unseen_codes] / unseen_counts[unseen_codes]


_LEVELS = 500


def mia_efficacy(retained: Array, unseen: Array, forgotten: Array) -> float | None:
    """The share of `forgotten` that an RBF classifier of the other two's true-class confidences calls unseen.

    Both sides weigh the same. Confidences are pooled into levels, which makes the fit instant at any size.
    """
    if not all(len(side) and np.isfinite(side).all() for side in (retained, unseen, forgotten)):
        return None
    from sklearn.svm import SVC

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
