"""Newton's method with conjugate gradients, which forms no Hessian and stops on a bound that can be checked."""

import torch
from torch import Tensor

from unlearn_core.convex.losses import Product
from unlearn_core.convex.objective import Dense, EmpiricalRisk, Point, gram, inner, norm, with_ridge
from unlearn_core.monitor import SILENT, Monitor

_MOST_STEPS, _MOST_HALVINGS, _MOST_ITERATIONS = 100, 40, 1000
# Steps in a row that gain nothing: what is left of the gradient is rounding.
_PATIENCE = 3


def unchanged(vector: Tensor) -> Tensor:
    return vector


def solve(times: Product, right: Tensor, within: Tensor, precondition: Product, monitor: Monitor = SILENT) -> Tensor:
    """x with ‖times(x) − right‖ ≤ `within`, or the nearest that the iterations reach."""
    found, residual = torch.zeros_like(right), right
    direction, size = torch.zeros_like(right), torch.ones_like(within)
    for _ in range(_MOST_ITERATIONS):
        active = norm(residual) > within
        if not active.any():
            break
        monitor.advance(0)
        scaled = precondition(residual)
        size, before = inner(residual, scaled), size
        direction = torch.where(active, scaled + size / before * direction, 0)
        product = times(direction)
        length = torch.where(active, size / inner(direction, product), 0)
        found, residual = found + length * direction, residual - length * product
    return found


def newton_step(point: Point, precondition: Product, accuracy: float = 1e-12, monitor: Monitor = SILENT) -> Tensor:
    """The weights after one whole step."""
    within = accuracy * norm(point.gradient)
    return point.weights - solve(point.hessian(), point.gradient, within, precondition, monitor)


def minimise(point: Point, radius: float, precondition: Product, monitor: Monitor = SILENT) -> tuple[Point, int]:
    """Steps until the bound is within `radius`, or rounding stops it. The caller checks which. Also counts them."""
    objective, steps, idle = point.objective, 0, 0
    while (point.bound > radius).any() and steps < _MOST_STEPS and idle < _PATIENCE:
        size = norm(point.gradient)
        # Far from the optimum a rough direction is as good as an exact one.
        share = 1e-8 if objective.loss.lipschitz == 0 else size.clamp(1e-6, 0.05)
        within = (share * size).clamp(min=radius * objective.penalty / 2)
        before, point = point, _along(point, -solve(point.hessian(), point.gradient, within, precondition, monitor))
        gained = (point.bound < 0.9 * before.bound) | (point.value < before.value * (1 - 1e-12))
        steps, idle = steps + 1, 0 if gained.any() else idle + 1
    return point, steps


def fit(objective: EmpiricalRisk, radius: float = 1e-10, monitor: Monitor = SILENT) -> Point:
    """Minimise the objective with Newton's method, starting from zero weights."""
    point = objective.at(objective.zeros())
    if objective.loss.lipschitz:  # the curvature at zero is a poor guide to that at the optimum
        point = minimise(point, 1e-2 * float(point.bound), preconditioner(point), monitor)[0]
    return minimise(point, radius, preconditioner(point), monitor)[0]


def preconditioner(point: Point) -> Product:
    design = point.objective.design
    return InverseHessian(design.features, point) if isinstance(design, Dense) else unchanged


class InverseHessian:
    """(XᵀDX + λI)⁻¹ at one point. It only guides the steps, so an error in it costs time and never a certificate."""

    _MOST_COLUMNS = 64
    # Up to this condition number single precision will do, which halves the memory that a product reads.
    _SINGLE_PRECISION_UP_TO = 1e4

    def __init__(self, features: Tensor, point: Point) -> None:
        self._curvature, penalty = point.row_curvature(), point.objective.penalty
        matrix = gram(features, self._curvature)
        # The floor keeps the factorisation alive where λ is lost in the rounding of the rest.
        matrix = with_ridge(matrix, max(penalty, 1e-13 * float(matrix.trace())))
        is_mild = float(matrix.abs().sum(1).max()) < self._SINGLE_PRECISION_UP_TO * penalty
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(matrix))
        self._inverse = inverse.to(torch.float32 if is_mild else torch.float64).contiguous()
        self._added = self._inverse[:0]  # rows U, for an inverse that has grown by UᵀU

    def __call__(self, vectors: Tensor) -> Tensor:
        own = vectors.to(self._inverse.dtype)
        return (own @ self._inverse + own @ self._added.T @ self._added).double()

    def remove(self, rows: Tensor, features: Tensor) -> None:
        """Woodbury's identity. It is left as it is where rounding would make it indefinite."""
        for part in (features * self._curvature[rows, None].sqrt()).split(self._MOST_COLUMNS):
            solved = self(part)
            factor, failed = torch.linalg.cholesky_ex(with_ridge(-solved @ part.T, 1.0))
            if not failed:
                added = torch.linalg.solve_triangular(factor, solved, upper=False)
                self._added = torch.cat([self._added, added.to(self._added.dtype)])
            if len(self._added) >= self._MOST_COLUMNS:
                self._inverse.addmm_(self._added.T, self._added)
                self._added = self._inverse[:0]


def _along(point: Point, direction: Tensor) -> Point:
    """Halves the step until the objective falls. Near the optimum that fall is below rounding, so it is allowed for."""
    length, slope = torch.ones_like(point.value), inner(point.gradient, direction)
    for _ in range(_MOST_HALVINGS):
        trial = point.objective.at(point.weights + length * direction)
        fell = trial.value <= point.value * (1 + 1e-13) + 1e-4 * length * slope
        if fell.all():
            return trial
        length = torch.where(fell, length, length / 2)
    return point
