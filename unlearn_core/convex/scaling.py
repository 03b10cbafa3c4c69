"""The Gaussian paper's experiment: what each kind of noise costs, with r calibrated on random requests."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from unlearn_core.convex.certified import gaussian, laplace
from unlearn_core.convex.losses import Product, Sigmoid, targets_of
from unlearn_core.convex.newton import minimise, newton_step
from unlearn_core.convex.objective import Dense, EmpiricalRisk, Point, norm
from unlearn_core.monitor import SILENT, Monitor

# The errors to be measured are far above what this leaves in a step.
_STEP_ACCURACY = 1e-7


@dataclass(frozen=True, eq=False)
class Removals:
    """Weights [requests, outputs, d] after each of several requests, all made to the same original."""

    rows: Tensor
    one_step: Tensor
    two_steps: Tensor
    retrained: Tensor

    def errors(self, weights: Tensor) -> Tensor:
        return norm(weights - self.retrained).flatten()


def simulated(size: int, fresh: int, penalty: float, rng: np.random.Generator, device: torch.device) -> EmpiricalRisk:
    """`size` + `fresh` rows of the paper's model with n = p = `size`: x ~ N(0, I/n), β ~ N(0, I), logistic labels."""
    features = rng.standard_normal((size + fresh, size)) / math.sqrt(size)
    labels = torch.tensor(features @ rng.standard_normal(size) > rng.logistic(size=size + fresh), device=device)
    return EmpiricalRisk(Dense(torch.tensor(features, device=device)), targets_of(labels.long(), 1), Sigmoid(), penalty)


def outcomes_of(original: Point, rows: Tensor, precondition: Product, monitor: Monitor = SILENT) -> Removals:
    """`rows` is [requests, m]."""
    kept = original.outputs.new_ones(len(rows), 1, original.outputs.shape[1]).scatter_(2, rows[:, None], 0)
    objective = original.objective.keeping(kept)
    start = Point(objective, original.weights.expand(len(rows), -1, -1), original.outputs.expand(len(rows), -1, -1))
    first = objective.at(newton_step(start, precondition, _STEP_ACCURACY, monitor))
    second = objective.at(newton_step(first, precondition, _STEP_ACCURACY, monitor))
    retrained = minimise(second, 1e-3 * float(second.bound.max()), precondition, monitor)[0]
    return Removals(rows, first.weights, second.weights, retrained.weights)


def divergences(
    original: Point,
    fresh: EmpiricalRisk,
    found: Removals,
    held: int,
    epsilons: Sequence[float],
    rng: np.random.Generator,
) -> Iterator[dict[str, float | str]]:
    """GED and UED of each mechanism on the first `held` requests, with r = √m x the largest error of the others."""
    own, deleted, retrained = original.objective, found.rows[:held], found.retrained[:held]

    def losses(weights: Tensor) -> tuple[Tensor, Tensor]:
        on_own = own.loss.values(own.design.outputs(weights), own.targets).gather(1, deleted)
        return own.loss.values(fresh.design.outputs(weights), fresh.targets), on_own

    wanted = losses(retrained)
    mechanisms = {
        "gaussian": (found.one_step, gaussian(retrained, 1.0, rng)),
        "laplace": (found.one_step, laplace(retrained, 1.0, rng)),
        "laplace_two_steps": (found.two_steps, laplace(retrained, 1.0, rng)),
        "nothing": (original.weights.expand_as(found.retrained), torch.zeros_like(retrained)),
    }
    for name, (weights, unit) in mechanisms.items():
        errors = found.errors(weights)
        radius = math.sqrt(deleted.shape[1]) * float(errors[held:].max())
        beyond = float((errors[:held] > radius).double().mean())
        for epsilon in epsilons:
            released = losses(weights[:held] + radius / epsilon * unit)
            ged, ued = (float((one - other).abs().mean()) for one, other in zip(released, wanted, strict=True))
            yield {"mechanism": name, "epsilon": epsilon, "ged": ged, "ued": ued, "radius": radius, "beyond": beyond}


def projected_noise(difference: Tensor, draws: int, rng: np.random.Generator, monitor: Monitor = SILENT) -> Tensor:
    """The mechanism's unit noise along two models' known difference. A direction learned from it would flatter."""
    direction, parts = (difference / norm(difference).clamp(min=1e-300)).flatten(), []
    for start in range(0, draws, 1000):
        monitor.advance(0)
        parts.append(gaussian(direction.expand(min(1000, draws - start), -1), 1.0, rng) @ direction)
    return torch.cat(parts)
