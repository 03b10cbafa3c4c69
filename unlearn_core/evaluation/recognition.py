"""How well a model's outputs single out the forgotten data, whatever offsets they have."""

import numpy as np

from unlearn_core.evaluation.case import AuditCase
from unlearn_core.evaluation.measures import Outputs, strata_of
from unlearn_core.evaluation.membership import Array, auc, matched_attack_auc


def recognition_auc(outputs: Outputs, case: AuditCase) -> float | None:
    """Return the mean AUC with which a forgotten class's margin over the kept classes finds it among their samples.

    For samples, that of the matched membership attack.
    """
    data, forgotten, rivals = case.data, case.forgotten, case.rivals
    if not case.request.classes:
        sides = ((outputs.confidence(rows), strata_of(data, rows)) for rows in (forgotten, rivals))
        return matched_attack_auc(*next(sides), *next(sides))
    found = [auc(*sides) for sides in _margins(outputs, case)]
    return None if None in found else float(np.mean(np.array(found)))


def separation(outputs: Outputs, case: AuditCase) -> float | None:
    """Return the mean over the classes of (μ₁ − μ₀) / √(σ₁² + σ₀²), for the margins of `recognition_auc`."""
    if min(len(case.forgotten), len(case.rivals)) < 2:
        return None
    # Outputs that differ by rounding alone separate nothing.
    found = [
        (own.mean() - others.mean()) / np.sqrt(own.var() + others.var() + 1e-8)
        for own, others in _margins(outputs, case)
    ]
    return float(np.mean(found))


def _margins(outputs: Outputs, case: AuditCase) -> list[tuple[Array, Array]]:
    """For each forgotten class, on its own samples and on the kept classes'."""
    own, others = (outputs.logits[rows].astype(np.float64) for rows in (case.forgotten, case.rivals))
    own, others = (
        each - np.logaddexp.reduce(each[:, case.kept_classes], axis=1, keepdims=True) for each in (own, others)
    )
    labels = case.data.labels[case.forgotten]
    return [(own[labels == label, label], others[:, label]) for label in np.unique(labels)]
