"""Losses of a linear head. Outputs and targets are [..., outputs, rows]; two classes share one output."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional

Product = Callable[[Tensor], Tensor]


class Loss(Protocol):
    # The Lipschitz constant of its second derivative, which the source-free paper calls γ.
    lipschitz: float

    def values(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return each row's loss, as [..., rows]."""

    def residuals(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """The first derivative in the outputs."""

    def curvature(self, outputs: Tensor) -> Product:
        """Multiplies by each row's second derivative."""

    def diagonal(self, outputs: Tensor) -> Tensor:
        """Return the diagonal of the loss's second derivative in the outputs. It needs no labels."""


class Squared:
    """½‖output − target‖², with one-hot targets, or ±1 for two classes."""

    lipschitz = 0.0

    def values(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return (outputs - targets).square().sum(-2) / 2

    def residuals(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return outputs - targets

    def curvature(self, outputs: Tensor) -> Product:
        return lambda change: change

    def diagonal(self, outputs: Tensor) -> Tensor:
        return torch.ones_like(outputs)


class Sigmoid:
    """Logistic loss for two classes, with targets of ±1."""

    lipschitz = 0.25

    def values(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return -functional.logsigmoid(outputs * targets).sum(-2)

    def residuals(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return -targets * torch.sigmoid(-outputs * targets)

    def curvature(self, outputs: Tensor) -> Product:
        return self.diagonal(outputs).mul

    def diagonal(self, outputs: Tensor) -> Tensor:
        return torch.sigmoid(outputs) * torch.sigmoid(-outputs)


class Softmax:
    lipschitz = 0.25

    def values(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return -(outputs.log_softmax(-2) * targets).sum(-2)

    def residuals(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return outputs.softmax(-2) - targets

    def curvature(self, outputs: Tensor) -> Product:
        shares = outputs.softmax(-2)
        return lambda change: shares * (change - (shares * change).sum(-2, keepdim=True))

    def diagonal(self, outputs: Tensor) -> Tensor:
        shares = outputs.softmax(-2)
        return shares * (1 - shares)


def loss_named(name: str, outputs: int) -> Loss:
    return Squared() if name == "squared" else Sigmoid() if outputs == 1 else Softmax()


def output_count(classes: int) -> int:
    return 1 if classes == 2 else classes


def targets_of(labels: Tensor, outputs: int) -> Tensor:
    return (2 * labels[None] - 1 if outputs == 1 else functional.one_hot(labels, outputs).T).double().contiguous()


def logits_of(outputs: Tensor) -> Tensor:
    """[rows, classes]."""
    return (torch.cat([torch.zeros_like(outputs), outputs]) if len(outputs) == 1 else outputs).T
