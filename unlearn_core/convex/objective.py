"""L(W) = Σ loss + (λ/2)‖W‖², over rows whose outputs are linear in W.

Weights may have leading dimensions, which solve several problems at once, each with its own `kept` rows.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import torch
from torch import Tensor

from unlearn_core.convex.losses import Loss, Product
from unlearn_core.data.limits import size_text
from unlearn_core.errors import InputError
from unlearn_core.models.devices import free_bytes


def require_memory(values: float, device: torch.device, what: str, remedy: str) -> None:
    """`values` counts float64 numbers."""
    if 8 * values > (free := free_bytes(device)):
        raise InputError(
            f"{what} would take {size_text(8 * values)} of memory, and {size_text(free)} is free. {remedy}."
        )


class Design(Protocol):
    def __len__(self) -> int: ...

    def rows(self, index: Tensor) -> Self: ...

    def zeros(self, outputs: int) -> Tensor:
        """Weights."""

    def outputs(self, weights: Tensor) -> Tensor: ...

    def pull_back(self, residuals: Tensor) -> Tensor:
        """The transpose of `outputs`."""


@dataclass(frozen=True, eq=False)
class Dense:
    """Features [rows, d] that all outputs share, for weights [outputs, d]."""

    features: Tensor

    def __len__(self) -> int:
        return len(self.features)

    def rows(self, index: Tensor) -> "Dense":
        return Dense(self.features[index])

    def zeros(self, outputs: int) -> Tensor:
        return self.features.new_zeros(outputs, self.features.shape[1])

    def outputs(self, weights: Tensor) -> Tensor:
        return weights @ self.features.T

    def pull_back(self, residuals: Tensor) -> Tensor:
        return residuals @ self.features


@dataclass(frozen=True, eq=False)
class EmpiricalRisk:
    design: Design
    targets: Tensor
    loss: Loss
    penalty: float
    kept: Tensor | None = None  # [..., 1, rows] of 0 and 1, so that leaving rows out copies no features

    def rows(self, index: Tensor, penalty: float | None = None) -> "EmpiricalRisk":
        own = self.penalty if penalty is None else penalty
        return EmpiricalRisk(self.design.rows(index), self.targets[:, index], self.loss, own)

    def keeping(self, kept: Tensor) -> "EmpiricalRisk":
        return replace(self, kept=kept)

    def zeros(self) -> Tensor:
        return self.design.zeros(len(self.targets))

    def at(self, weights: Tensor) -> "Point":
        return Point(self, weights, self.design.outputs(weights))

    def masked(self, by_row: Tensor) -> Tensor:
        return by_row if self.kept is None else by_row * self.kept


@dataclass(frozen=True, eq=False)
class Point:
    objective: EmpiricalRisk
    weights: Tensor
    outputs: Tensor

    @cached_property
    def value(self) -> Tensor:
        of = self.objective
        losses = of.masked(of.loss.values(self.outputs, of.targets).unsqueeze(-2))
        return losses.sum(-1, keepdim=True) + of.penalty / 2 * inner(self.weights, self.weights)

    @cached_property
    def residuals(self) -> Tensor:
        return self.objective.masked(self.objective.loss.residuals(self.outputs, self.objective.targets))

    @cached_property
    def gradient(self) -> Tensor:
        return self.objective.design.pull_back(self.residuals).add_(self.weights, alpha=self.objective.penalty)

    @cached_property
    def bound(self) -> Tensor:
        """The distance to the optimum is at most ‖∇L‖/λ, since L is λ-strongly convex."""
        return norm(self.gradient) / self.objective.penalty

    def hessian(self) -> Product:
        of, curved = self.objective, self.objective.loss.curvature(self.outputs)

        def times(change: Tensor) -> Tensor:
            return of.design.pull_back(of.masked(curved(of.design.outputs(change)))).add_(change, alpha=of.penalty)

        return times

    def row_curvature(self) -> Tensor:
        """[rows]: the mean over outputs, which lets one d x d matrix stand for all of them."""
        return self.objective.masked(self.objective.loss.diagonal(self.outputs)).mean(-2)


def inner(one: Tensor, other: Tensor) -> Tensor:
    return (one * other).sum((-2, -1), keepdim=True)


def norm(weights: Tensor) -> Tensor:
    return inner(weights, weights).sqrt()


def gram(features: Tensor, row_weights: Tensor) -> Tensor:
    """Xᵀ diag(w) X, in parts so that X is never copied whole."""
    total = features.new_zeros(features.shape[1], features.shape[1])
    for part, weights in zip(features.split(4096), row_weights.split(4096), strict=True):
        total.addmm_(part.T, part * weights[:, None])
    return total


def with_ridge(matrix: Tensor, amount: float | Tensor) -> Tensor:
    return matrix + amount * torch.eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device)
