"""Muon (Jordan et al., 2024): each layer's momentum is made orthogonal, so that rare directions learn as fast as
common ones. torch's own takes no convolutions, and works in bfloat16, which most CPUs only imitate."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# The quintic of the Newton-Schulz iteration, which drives all singular values toward 1.
_A, _B, _C = 3.4445, -4.775, 2.0315
_ITERATIONS = 3
# A larger matrix is treated in blocks of this many rows, so that the cost stays in proportion to its weights.
_BLOCK = 128
_MOMENTUM = 0.8


def matrices_of(model: nn.Module) -> set[nn.Parameter]:
    """The weights that map one layer to the next: not biases, scales, embeddings or class tokens."""
    tables = {layer.weight for layer in model.modules() if isinstance(layer, nn.Embedding | nn.EmbeddingBag)}
    return {weight for weight in model.parameters() if weight.ndim > 1 and len(weight) > 1 and weight not in tables}


def orthogonalised(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    rows = len(matrix)
    size = _block_size(rows)
    blocks: Tensor = functional.pad(matrix, (0, 0, 0, -rows % size)).unflatten(0, (-1, size))
    blocks = blocks / torch.linalg.matrix_norm(blocks, keepdim=True).clamp(min=1e-20)
    for _ in range(_ITERATIONS):
        gram = blocks @ blocks.mT
        blocks = blocks.baddbmm(gram.baddbmm(gram, gram, beta=_B, alpha=_C), blocks, beta=_A)
    return blocks.flatten(0, 1)[:rows]


def multiply_adds(weights: Iterable[Tensor]) -> int:
    """Count the multiply-adds of one Muon step."""
    return sum(2 * _ITERATIONS * each.numel() * _block_size(min(len(each), each[0].numel())) for each in weights)


def _block_size(rows: int) -> int:
    return -(-rows // -(-rows // _BLOCK))


class Muon(torch.optim.Optimizer):
    """The Muon optimiser, with Nesterov momentum. Each group has an `lr` and a decoupled `weight_decay`."""

    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, {})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                gradient = weight.grad.flatten(1)
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(gradient))
                update = orthogonalised(gradient.lerp(momentum.lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM))
                scale = max(1, update.shape[0] / update.shape[1]) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * scale)
