"""Our source-free estimate: the forget set's own Hessian, shrunk, with each row left out of its own correction.

    S = X_fᵀX_f / n_f        ρ = max(Ledoit-Wolf, 0.3 d / (d + n_f), 0.99 / n_f)
    H = n_r [(1 − ρ) S + ρ tr(S)/d I + λI]
    h_i = (n_r / n_f)(1 − ρ) x_iᵀH⁻¹x_i        W' = W + H⁻¹ [X_fᵀ diag(1 / (1 − h)) R + n_f λ W]

`forget` is always the weights on the forget set, with its share n_f λ of the penalty.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from unlearn_core.convex.objective import Dense, Point, require_memory, with_ridge
from unlearn_core.convex.tangent import Tangent

# Tuned on Fashion-MNIST.
_LEAST_SHRINKAGE = 0.3


class Removal(NamedTuple):
    weights: Tensor
    hessian: Tensor | None = None  # the estimate for the retained rows, where one d x d matrix holds it


def closed_form(forget: Point, count: int, public: Tensor | None = None) -> Removal:
    """`public` are unlabelled features like the retained ones. They join the forget set in S."""
    objective, design = forget.objective, forget.objective.design
    if isinstance(design, Tangent):
        return _through_the_kernel(forget, design, count)
    assert isinstance(design, Dense)
    forgotten, kept = len(design), count - len(design)
    features = design.features if public is None else torch.cat([design.features, public])
    curved = features * objective.loss.diagonal(forget.weights @ features.T).mean(0).sqrt()[:, None]
    rows, dimension = curved.shape
    moments = curved.T @ curved / rows
    share = max(_ledoit_wolf(curved, moments), _least_shrinkage(dimension, rows, rows))
    hessian = kept * with_ridge(shrunk(moments, share), objective.penalty / forgotten)
    factor, own = torch.linalg.cholesky(hessian), curved[:forgotten].T
    leverage = kept / rows * (1 - share) * (own * torch.cholesky_solve(own, factor)).sum(0)
    pull = design.pull_back(forget.residuals / (1 - leverage)) + objective.penalty * forget.weights
    return Removal(forget.weights + torch.cholesky_solve(pull.T, factor).T, hessian)


def _least_shrinkage(dimension: int, equations: int, rows: int) -> float:
    """Ledoit and Wolf see no noise at all in a single row, where nearly everything is noise."""
    return max(_LEAST_SHRINKAGE * dimension / (dimension + equations), 0.99 / rows)


def shrunk(matrix: Tensor, share: float) -> Tensor:
    """Toward its mean eigenvalue."""
    return with_ridge((1 - share) * matrix, share * matrix.trace() / len(matrix))


def _ledoit_wolf(rows: Tensor, moments: Tensor) -> float:
    """As scikit-learn's for centred data, on the device and from the moments at hand."""
    size = float(moments.square().sum())
    spread = size - float(moments.trace()) ** 2 / len(moments)
    noise = (float(rows.square().sum(1).square().mean()) - size) / len(rows)
    return min(max(noise / spread, 0.0), 1.0) if spread > 0 else 1.0


def _through_the_kernel(forget: Point, design: Tangent, count: int) -> Removal:
    """The same by Woodbury's identity, for far more weights than rows. d is then the rank that H can have."""
    outputs, forgotten = forget.outputs.shape
    kept, size, penalty = count - forgotten, outputs * forgotten, forget.objective.penalty
    require_memory(5 * size**2, forget.weights.device, "forget: the forget set's kernel", "Forget fewer at a time")
    kernel, rank = design.kernel().view(size, size), min(forget.weights.numel(), outputs * kept)
    share = _least_shrinkage(rank, size, forgotten)
    floor = kept * (share * float(kernel.trace()) / rank + penalty) / forgotten
    ridge = floor * forgotten / (kept * (1 - share))
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(with_ridge(kernel, ridge)))
    unexplained = ridge * inverse.reshape(forgotten, outputs, forgotten, outputs).diagonal(0, 0, 2).permute(2, 0, 1)
    pull = design.pull_back(torch.linalg.solve(unexplained, forget.residuals.T[..., None])[..., 0].T)
    pull += penalty * forget.weights
    seen = (inverse @ design.outputs(pull).T.flatten()).view(forgotten, outputs).T
    return Removal(forget.weights + (pull - design.pull_back(seen)) / floor)
