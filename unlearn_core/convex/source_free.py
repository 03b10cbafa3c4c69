"""Source-free removal, for someone who has a head's weights and the rows to forget, and none of the other rows."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unlearn_core.convex.certified import gaussian
from unlearn_core.convex.closed_form import Removal, closed_form
from unlearn_core.convex.losses import loss_named, targets_of
from unlearn_core.convex.objective import Dense, EmpiricalRisk, Point, require_memory
from unlearn_core.convex.probing import probed_removal
from unlearn_core.errors import InputError
from unlearn_core.models.devices import CPU, float64_device
from unlearn_core.monitor import SILENT, Monitor
from unlearn_core.spec.convex import HeadSpec, SourceFreeSpec

Numbers = Tensor | NDArray[Any]


def forget_source_free(
    weights: Numbers,
    features: Numbers,
    labels: Numbers,
    count: int,
    penalty: float,
    *,
    loss: str = "squared",
    estimator: str = "closed-form",
    public: Numbers | None = None,
    probes: int = 500,
    noise: float = 0.0,
) -> Tensor:
    """Estimate the weights that training without the given rows would have led to. It certifies nothing.

    `weights` [classes, d] minimise Σ loss + (count · penalty / 2)‖W‖² over `count` rows, of which `features` [rows, d]
    and their class numbers `labels` are to go. Two classes may share one row of weights. An intercept is a column of
    the features. `public` are unlabelled rows like the retained ones, and `noise` is a standard deviation.

    Returns:
        A float64 tensor with the shape of `weights`.

    Raises:
        InputError: if a setting is wrong, or if the shapes do not fit each other.

    >>> import torch
    >>> _ = torch.manual_seed(0)
    >>> x, y = torch.randn(600, 20).double(), torch.randint(3, (600,))
    >>> def ridge(x, y):
    ...     return torch.linalg.solve(x.T @ x + len(x) * 0.01 * torch.eye(20), x.T @ torch.eye(3).double()[y]).T
    >>> before, retrained = ridge(x, y), ridge(x[100:], y[100:])
    >>> after = forget_source_free(before, x[:100], y[:100], 600, 0.01)
    >>> bool((after - retrained).norm() < 0.5 * (before - retrained).norm())
    True
    """
    chosen = "public" if public is not None and estimator == "closed-form" else estimator
    settings = SourceFreeSpec.parse({"estimator": chosen, "penalty": _plain(penalty), "probes": probes, "noise": noise})
    device = float64_device(weights.device) if isinstance(weights, Tensor) else CPU
    forget = on_forget_set(weights, features, labels, count, settings.penalty, HeadSpec.parse({"loss": loss}), device)
    if (chosen == "public") != (public is not None):
        raise InputError("public: goes with the closed form, and the estimator 'public' needs it.")
    others = None if public is None else matrix_of(public, "public", device, forget.weights.shape[1])
    removed = estimate(forget, count, settings, others, seed=0).weights
    return (removed + gaussian(removed, settings.noise)).reshape(np.shape(weights))


def estimate(
    forget: Point, count: int, settings: SourceFreeSpec, public: Tensor | None, seed: int, monitor: Monitor = SILENT
) -> Removal:
    """Estimate the removal, without noise. `forget` is the weights on the forget set, with its share of the penalty."""
    try:
        if settings.estimator in ("sdp", "factorised"):
            return probed_removal(forget, count, settings.estimator, settings.probes, settings.shrinkage, seed, monitor)
        return closed_form(forget, count, public if settings.estimator == "public" else None)
    except torch.linalg.LinAlgError:  # type: ignore[attr-defined]
        raise InputError("source_free.penalty: is too small beside these features. Raise it, or scale them.") from None


def on_forget_set(
    weights: Numbers,
    features: Numbers,
    labels: Numbers,
    count: int,
    penalty: float,
    head: HeadSpec,
    device: torch.device,
) -> Point:
    """Check a user's own arrays, and evaluate their weights on the forget set."""
    rows = matrix_of(features, "features", device)
    own = matrix_of(weights[None] if np.ndim(weights) == 1 else weights, "weights", device, rows.shape[1])
    require_memory(6 * rows.shape[1] ** 2, device, "features: their Hessian", "Use fewer features")
    classes, given = max(2, len(own)), np.asarray(labels.cpu() if isinstance(labels, Tensor) else labels)
    if given.shape != (len(rows),) or given.dtype.kind not in "biuf" or not np.isin(given, range(classes)).all():
        raise InputError(f"labels: should be a class number from 0 to {classes - 1} for each of the {len(rows)} rows.")
    if type(_plain(count)) is not int or count <= len(rows):
        raise InputError(f"count: should be the number of all training rows, so more than the {len(rows)} to forget.")
    targets = targets_of(torch.tensor(given.astype(np.int64), device=device), len(own))
    return EmpiricalRisk(Dense(rows), targets, loss_named(head.loss, len(own)), len(rows) * penalty).at(own)


def matrix_of(values: Numbers, name: str, device: torch.device, columns: int | None = None) -> Tensor:
    try:
        given = values.detach() if isinstance(values, Tensor) else torch.tensor(np.array(values, float), device=CPU)
    except (TypeError, ValueError):
        raise InputError(f"{name}: should hold numbers.") from None
    matrix = given.to(device).double()
    if matrix.ndim != 2 or not matrix.numel():
        raise InputError(f"{name}: should be a matrix with at least one row, not of shape {list(matrix.shape)}.")
    if columns not in (None, matrix.shape[1]):
        raise InputError(
            f"{name}: has {matrix.shape[1]} columns, and the forget set {columns} features. Give one column for each "
            "feature, an intercept's included."
        )
    if not matrix.isfinite().all():
        row, column = (~matrix.isfinite()).nonzero()[0].tolist()
        raise InputError(f"{name}: holds NaN or infinity in row {row}, column {column}. Fill it in, or drop it.")
    return matrix


def _plain(number: Any) -> Any:
    return number.item() if isinstance(number, np.generic) else number
