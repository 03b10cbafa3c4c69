"""Removal with a certificate that can be checked, ‖W − W_retrained‖ ≤ ‖∇L_retained(W)‖ / λ ≤ r, and its noise.

The noise hides what the Newton steps leave behind. Without a generator, it comes from the operating system.
"""

import math
import secrets

import numpy as np
import torch
from torch import Tensor

from unlearn_core.convex.newton import InverseHessian, minimise
from unlearn_core.convex.objective import EmpiricalRisk, Point, norm
from unlearn_core.errors import RunError


def gaussian(like: Tensor, deviation: float, generator: np.random.Generator | None = None) -> Tensor:
    if generator is not None:
        return deviation * torch.tensor(generator.standard_normal(like.shape), device=like.device)
    # Straight from the system's bytes: a seeded generator's state could be worked out from its draws.
    bits = np.frombuffer(secrets.token_bytes(8 * math.prod(like.shape)), np.uint64) >> np.uint64(12)
    uniform = torch.tensor((bits + 0.5) / 2**52, device=like.device).view(like.shape)
    normal: Tensor = torch.special.ndtri(uniform)
    return deviation * normal


def laplace(like: Tensor, scale: float, generator: np.random.Generator) -> Tensor:
    """Draw noise with density ∝ exp(−‖b‖ / scale): a uniform direction times a Gamma(p, scale) radius."""
    direction = gaussian(like, 1.0, generator)
    radius = generator.gamma(math.prod(like.shape[-2:]), scale, (*like.shape[:-2], 1, 1))
    return direction / norm(direction) * torch.tensor(radius, device=like.device)


# So that the bound is still within the radius when another machine rounds it differently.
_MARGIN = 0.999


class CertifiedHead:
    """Noiseless weights that follow the retained optimum as rows leave.

    `features` are those of `objective`. Removed rows are overwritten in them.
    """

    def __init__(self, features: Tensor, objective: EmpiricalRisk, weights: Tensor) -> None:
        self._features = features
        self.point = objective.keeping(torch.ones_like(objective.targets[:1])).at(weights)
        self._inverse = InverseHessian(features, self.point)

    def remove(self, rows: Tensor, radius: float) -> int:
        """Steps until the bound is within `radius`, and counts the steps. After an error the head is of no more use."""
        before, leaving = self.point, self._features[rows]
        assert before.objective.kept is not None
        objective = before.objective.keeping(before.objective.kept.index_fill(1, rows, 0))
        self._features[rows] = 0
        self._inverse.remove(rows, leaving)
        # The paper's one step, from the stored inverse. Whether it was enough shows in a gradient computed afresh.
        gradient = before.gradient - before.residuals[:, rows] @ leaving
        point, steps = objective.at(before.weights - self._inverse(gradient)), 1
        if not point.bound < norm(gradient) / objective.penalty:
            point, steps = Point(objective, before.weights, before.outputs), 0
        self.point, more = minimise(point, _MARGIN * radius, self._inverse)
        require_within(self.point, radius)
        return steps + more


def require_within(point: Point, radius: float) -> None:
    if not point.bound <= _MARGIN * radius:
        raise RunError(
            f"Nothing was released: rounding keeps the bound at {float(point.bound):.2g}, above the radius of "
            f"{radius:g}. It takes a larger certified.radius or certified.penalty."
        )
