"""U-LiRA (Hayes et al., arXiv 2403.01218): each sample's score when it was unlearned, and when it was unseen."""

from dataclasses import dataclass

import numpy as np

from unlearn_core.data.dataset import Rows
from unlearn_core.evaluation.case import AuditCase
from unlearn_core.evaluation.measures import strata_of
from unlearn_core.evaluation.membership import Array

# A sample's own variance is blended with all samples', which count as this many more shadows.
_POOLED_SHADOWS = 8


@dataclass(frozen=True, eq=False)
class ShadowPlan:
    targets: Rows  # forgotten samples, and as many unseen ones of each class and group
    inside: Array  # [shadows, targets]: whether that shadow trains on it and then unlearns it
    forget_sets: list[Rows]


def plan(case: AuditCase, shadows: int) -> ShadowPlan:
    """Each target is inside half of the shadows, and each shadow's forget set has the real one's size and mix."""
    forget, unseen, generator = case.request.forget, case.request.unseen_test, case.generator("shadows")
    own, theirs = (strata_of(case.data, rows) for rows in (forget, unseen))
    targets, inside = [forget[:0]], [np.zeros((shadows, 0), bool)]
    for stratum in np.intersect1d(own, theirs):
        sides = forget[own == stratum], unseen[theirs == stratum]
        count = min(map(len, sides))
        targets += [generator.choice(side, count, replace=False) for side in sides]
        halves = np.array([generator.permutation(2 * count) < count for _ in range(shadows // 2)])
        inside.append(np.concatenate([halves, ~halves]))
    rows, flags = np.concatenate(targets), np.concatenate(inside, axis=1)
    if case.data.people is not None and len(np.unique(case.data.people[rows])) > 1:
        return _by_person(case.data.people, forget, rows, shadows, generator)
    return ShadowPlan(rows, flags, [np.union1d(np.setdiff1d(forget, rows), rows[chosen]) for chosen in flags])


def _by_person(people: Array, forget: Rows, targets: Rows, shadows: int, generator: np.random.Generator) -> ShadowPlan:
    """A sample is not unseen if the shadow had another of the same person's. The size and mix are then only near."""
    pool = np.union1d(forget, targets)
    names, person = np.unique(
        np.where(people[pool] == "", np.strings.mod("/%d", pool), people[pool]), return_inverse=True
    )
    of_target = person[np.searchsorted(pool, targets)]
    drawn = np.unique(of_target)
    halves = np.array([generator.permutation(len(drawn)) < len(drawn) // 2 for _ in range(shadows // 2)])
    chosen = np.ones((shadows, len(names)), bool)
    chosen[:, drawn] = np.concatenate([halves, ~halves])
    return ShadowPlan(targets, chosen[:, of_target], [pool[each[person]] for each in chosen])


def log_ratio(scores: Array, shadow_scores: Array, inside: Array) -> Array:
    """Return the log ratio of two Gaussians for each target, fitted to the shadows with it and those without it."""
    densities = []
    for side in (inside, ~inside):
        values = np.where(side, shadow_scores, np.nan)
        own, freedom = np.nanvar(values, axis=0, ddof=1), side.sum(0) - 1
        variance = (freedom * own + _POOLED_SHADOWS * own.mean()) / (freedom + _POOLED_SHADOWS) + 1e-12
        densities.append(-((scores - np.nanmean(values, axis=0)) ** 2 / variance + np.log(variance)) / 2)
    return np.asarray(densities[0] - densities[1])
