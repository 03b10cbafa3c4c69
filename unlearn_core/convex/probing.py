"""The source-free paper's estimate: probe the forget loss, and fit a positive semidefinite H to how it changes.

The paper minimises the mean of (½ δᵀHδ − ∇_fᵀδ − ΔL_f)². For a pair ±δ that is (½ δᵀHδ − mean ΔL_f)² plus a constant,
so pairs cancel the gradient's term. What it recovers is the forget set's Hessian, which has to be scaled by n_r/n_f.
"""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor

from unlearn_core.convex.closed_form import Removal, shrunk
from unlearn_core.convex.objective import Point, require_memory, with_ridge
from unlearn_core.errors import RunError
from unlearn_core.models.devices import CPU
from unlearn_core.monitor import SILENT, Monitor
from unlearn_core.spec.convex import check_program

# Of an output. Small enough for the logistic loss to look quadratic, and large enough to stand above rounding.
_PROBE_SIZE = 1e-2
_MOST_ITERATIONS = 400


def probed_removal(
    forget: Point, count: int, solver: str, probes: int, shrinkage: float, seed: int, monitor: Monitor = SILENT
) -> Removal:
    """`solver` is sdp or factorised."""
    forgotten, dimension = forget.outputs.shape[1], forget.weights.shape[1]
    check_program(solver, dimension, probes)
    require_memory(
        60 * dimension**2 + 6 * probes * (dimension + forgotten),
        forget.weights.device,
        "source_free.probes: the program",
        "Use fewer probes or features, or the closed form",
    )
    directions, curvatures = probe(forget, probes, seed)
    unit = curvatures.mean().clamp(min=1e-300) / dimension  # solvers' tolerances assume numbers near 1
    solve: Callable[..., Tensor] = semidefinite if solver == "sdp" else factorised
    moments = unit * solve(directions, curvatures / unit, monitor) / forgotten
    hessian = (count - forgotten) * with_ridge(shrunk(moments, shrinkage), forget.objective.penalty / forgotten)
    return Removal(forget.weights + torch.linalg.solve(hessian, forget.gradient.T).T, hessian)


def probe(forget: Point, probes: int, seed: int) -> tuple[Tensor, Tensor]:
    """Directions u [probes / 2, d], and uᵀH_f u without the penalty, from values of the loss alone.

    Each pair moves the weights of one output, in turn, which makes its equation one of rank one.
    """
    objective, (outputs, dimension) = forget.objective, forget.weights.shape
    generator = torch.Generator().manual_seed(seed)
    directions = torch.randn(probes // 2, dimension, generator=generator, dtype=torch.float64, device=CPU)
    directions = directions.to(forget.weights.device)
    moves = objective.design.outputs(directions)
    size = _PROBE_SIZE / moves.square().mean().sqrt().clamp(min=1e-300)
    here, changes = objective.loss.values(forget.outputs, objective.targets), []
    for number, move in enumerate(moves):
        shift = torch.zeros_like(forget.outputs)
        shift[number % outputs] = size * move
        either_side = objective.loss.values(forget.outputs + torch.stack([shift, -shift]), objective.targets)
        changes.append((either_side - here).sum())
    return directions, torch.stack(changes) / size**2


def semidefinite(directions: Tensor, curvatures: Tensor, monitor: Monitor = SILENT) -> Tensor:
    import cvxpy

    monitor.advance(0)
    rows = directions.to(CPU)
    dimension = rows.shape[1]
    equations = (rows[:, :, None] * rows[:, None, :]).flatten(1).numpy()
    hessian = cvxpy.Variable((dimension, dimension), PSD=True)
    misfit = (equations @ cvxpy.vec(hessian, order="C") - curvatures.to(CPU).numpy()) / dimension
    program = cvxpy.Problem(cvxpy.Minimize(cvxpy.sum_squares(misfit)))
    try:
        with warnings.catch_warnings(action="ignore"):  # of a slightly inaccurate solution, which is still of use
            program.solve(solver=cvxpy.SCS, eps_abs=1e-6, eps_rel=1e-6, max_iters=2500)
    except cvxpy.SolverError:
        hessian.value = None
    if hessian.value is None:
        raise RunError("cvxpy could not solve the program. Set source_free.estimator = 'factorised'.")
    values, vectors = torch.linalg.eigh(torch.tensor(hessian.value, device=directions.device))
    return torch.mm(vectors * values.clamp(min=0), vectors.T)  # the solver ends a little outside the cone


def factorised(directions: Tensor, curvatures: Tensor, monitor: Monitor = SILENT) -> Tensor:
    """The same objective for H = BBᵀ, by L-BFGS from the identity."""
    dimension = directions.shape[1]
    factor = torch.eye(dimension, dtype=torch.float64, device=directions.device)
    with directions.device:  # L-BFGS makes tensors of its own
        search = torch.optim.LBFGS(
            [factor], max_iter=_MOST_ITERATIONS, history_size=10, tolerance_change=1e-11, line_search_fn="strong_wolfe"
        )

        def misfit() -> Tensor:
            monitor.advance(0)
            projected = directions @ factor
            errors = projected.square().sum(1) - curvatures
            factor.grad = 4 * directions.T @ (errors[:, None] * projected) / (len(errors) * dimension)
            return errors.square().mean() / dimension

        search.step(misfit)
    return factor @ factor.T
