"""The largest eigenvalues of the mean loss's Hessian, by Lanczos iteration on Hessian-vector products."""

import numpy as np
import torch
from torch import nn

from unlearn_core.errors import RunError
from unlearn_core.geometry.curvature import twice_differentiable
from unlearn_core.geometry.landscape import Direction
from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Examples
from unlearn_core.models.modes import inspected, trainable
from unlearn_core.models.task import Task

_BATCH = 128
# Each is as large as the model.
_LANCZOS_VECTORS = 10


def top_eigenvectors(
    model: nn.Module, task: Task, examples: Examples, count: int = 2, tolerance: float = 1e-3
) -> list[tuple[float, Direction]]:
    """Largest first, in eval mode. Each has unit length, and its largest entry is positive."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    with inspected(model) as copy:
        weights = trainable(copy)
        first, sizes = next(iter(weights.values())), [weight.numel() for weight in weights.values()]

        def shaped(vector: np.ndarray) -> Direction:
            parts = torch.tensor(vector.ravel(), dtype=first.dtype, device=first.device).split(sizes)
            return {name: part.view(weight.shape) for (name, weight), part in zip(weights.items(), parts, strict=True)}

        def product(vector: np.ndarray) -> np.ndarray:
            direction, total = shaped(vector), first.new_zeros(sum(sizes))
            for batch in examples.batches(_BATCH):
                with twice_differentiable():
                    loss = task.scores(copy, batch).losses.sum() / len(examples)
                gradient = torch.autograd.grad(loss, [*weights.values()], create_graph=True, materialize_grads=True)
                slope = torch.stack([(g * v).sum() for g, v in zip(gradient, direction.values(), strict=True)]).sum()
                parts = torch.autograd.grad(slope, [*weights.values()], materialize_grads=True)
                total += torch.cat([part.reshape(-1) for part in parts])
            return total.to(CPU).numpy()

        size = sum(sizes)
        start = np.random.default_rng(0).standard_normal(size, first.new_zeros(1).to(CPU).numpy().dtype)
        hessian = LinearOperator((size, size), product, dtype=start.dtype)
        try:
            values, vectors = eigsh(
                hessian, count, which="LA", v0=start, ncv=min(size, _LANCZOS_VECTORS), maxiter=30, tol=tolerance
            )
        except ArpackError:
            raise RunError("The Hessian's eigenvectors were not found: this loss has next to no curvature.") from None
    signed = (vector * np.sign(vector[np.abs(vector).argmax()]) for vector in vectors.T)
    return list(zip(values.tolist(), map(shaped, signed), strict=True))[::-1]
