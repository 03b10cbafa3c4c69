"""What source-free estimates are measured against. Each gets something that those may not have."""

import torch
from torch import Tensor

from unlearn_core.convex.losses import logits_of, targets_of
from unlearn_core.convex.objective import EmpiricalRisk, Point, norm
from unlearn_core.models.devices import CPU
from unlearn_core.monitor import SILENT, Monitor

_STEPS, _RISING_STEPS = 150, 30


def neggrad(forget: Point, retrained: Tensor, monitor: Monitor = SILENT) -> Tensor:
    return _nearest_on_path(forget.objective, forget.weights, +1, retrained, monitor)


def random_labels(forget: Point, retrained: Tensor, seed: int, monitor: Monitor = SILENT) -> Tensor:
    """Descent on labels that are each drawn from the other classes."""
    own = forget.objective
    labels, classes = logits_of(own.targets).argmax(1), max(2, len(own.targets))
    shifts = torch.randint(1, classes, labels.shape, generator=torch.Generator().manual_seed(seed), device=CPU)
    wrong = targets_of((labels + shifts.to(labels.device)) % classes, len(own.targets))
    return _nearest_on_path(
        EmpiricalRisk(own.design, wrong, own.loss, own.penalty), forget.weights, -1, retrained, monitor
    )


def _nearest_on_path(
    objective: EmpiricalRisk, weights: Tensor, sign: int, retrained: Tensor, monitor: Monitor
) -> Tensor:
    """Gradient steps, stopped with hindsight where they come nearest to retraining: no tuning could do better."""
    point = objective.at(weights)
    times, vector = point.hessian(), point.gradient
    for _ in range(10):
        vector = times(vector / norm(vector).clamp(min=1e-300))
    rate, best, least = 1 / float(norm(vector).clamp(min=objective.penalty)), weights, float("inf")
    for step in range(_STEPS):
        monitor.advance(0)
        rising = 1e-3 ** max(0.0, 1 - step / _RISING_STEPS)
        point = objective.at(point.weights + sign * rate * rising * point.gradient)
        distance = float(norm(point.weights - retrained))
        if not distance < 3 * least:
            break
        if distance < least:
            best, least = point.weights, distance
    return best
