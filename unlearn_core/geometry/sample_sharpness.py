"""Per-sample sharpness, ω = L(θ + η g/‖g‖) − L(θ), with g the sample's own loss gradient."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlearn_core.errors import InputError, suggest
from unlearn_core.geometry.passes import Pass
from unlearn_core.geometry.sample_gradients import over_passes
from unlearn_core.models.adapter.network import inspected_on
from unlearn_core.models.devices import CPU, float64_device
from unlearn_core.models.examples import Examples
from unlearn_core.models.modes import inspected, working_copy
from unlearn_core.models.task import margin_gradient, margins
from unlearn_core.monitor import SILENT, Monitor, TerminalMonitor

# A sample is done again in float64 if rounding its logits could shift its sharpness by more than this share.
_ROUNDING_TOLERANCE = 4e-4


def sharpness(
    model: nn.Module, inputs: Any, labels: Any = None, *, eta: float = 1e-3, estimator: str = "exact"
) -> Tensor:
    """Return ω = L(θ + η g/‖g‖) − L(θ) for each sample, where L is its cross-entropy and g = ∇L(θ).

    Args:
        model, inputs, labels: A classifier, its inputs [n, ...] and their class numbers [n]. Without `labels`,
            `inputs` is any data that `unlearn` takes, and the result is in the order of its dataset.
        eta: The length η of the step.
        estimator: `exact`, or `first-order`, which treats the margin as linear and so saves the pass at the moved
            weights. Its error grows with `eta`.

    Returns:
        A float64 tensor [n] on the CPU, since a confident sample's sharpness can be too small for float32.

    Raises:
        InputError: if a setting is wrong, or if the data does not fit the model.

    >>> model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 3))
    >>> omega = sharpness(model, torch.randn(5, 4), torch.tensor([0, 1, 2, 0, 1]))
    >>> omega.shape, bool((omega > 0).all())
    (torch.Size([5]), True)
    """
    if not 0 < eta < math.inf:
        raise InputError(f"eta: should be a positive number, not {eta!r}.")
    if estimator not in _ESTIMATORS:
        raise InputError(f"estimator: {estimator!r} is not known. {suggest(estimator, _ESTIMATORS)}")
    with inspected_on(model, inputs, labels) as (copy, examples), TerminalMonitor() as display:
        display.begin("Measuring sharpness", len(examples))
        return _loss_rise(*_ESTIMATORS[estimator](copy, examples, eta, display))


def sharpness_of(
    model: nn.Module, examples: Examples, eta: float, monitor: Monitor = SILENT, estimator: str = "exact"
) -> Tensor:
    with inspected(model) as copy:
        monitor.begin("Measuring sharpness", len(examples))
        return _loss_rise(*_ESTIMATORS[estimator](copy, examples, eta, monitor))


def _loss_rise(margin: Tensor, rise: Tensor) -> Tensor:
    """softplus(u + Δ) − softplus(u), without subtracting two nearly equal losses."""
    small_rise = torch.log1p(torch.sigmoid(margin) * torch.expm1(rise))
    return torch.where(rise.abs() < 1, small_rise, functional.softplus(margin + rise) - functional.softplus(margin))


def _exact(model: nn.Module, examples: Examples, eta: float, monitor: Monitor) -> tuple[Tensor, Tensor]:
    """Each margin u, and its rise along its own gradient, which is the loss's direction too."""
    margin, rise, rounding = _margin_rises(model, examples, eta, monitor)
    first = next(model.parameters())
    doubtful = (rounding > _ROUNDING_TOLERANCE * rise.abs()).nonzero()[:, 0]
    if len(doubtful) and first.dtype != torch.float64:
        precise = working_copy(model).to(float64_device(first.device)).double()
        again = examples.subset(doubtful).like(next(precise.parameters()))
        monitor.begin("Refining the flattest samples", len(again))
        margin[doubtful], rise[doubtful], _ = _margin_rises(precise, again, eta, monitor)
    return margin, rise


def _first_order(model: nn.Module, examples: Examples, eta: float, monitor: Monitor) -> tuple[Tensor, Tensor]:
    """The rise is η‖∇u‖. Nothing is subtracted, so no sample needs float64."""
    logits, labels, norms = _gathered(model, examples, lambda forward, norms: norms, monitor)
    return margins(logits.double(), labels), eta * norms.double()


def _margin_rises(model: nn.Module, examples: Examples, eta: float, monitor: Monitor) -> tuple[Tensor, Tensor, Tensor]:
    """Also gives one rounding error of each margin."""

    def moved(forward: Pass, norms: Tensor) -> Tensor:
        return forward.perturbed_logits(torch.where(norms > 0, eta / norms, 0))

    start, labels, end = _gathered(model, examples, moved, monitor)
    margin = margins(start.double(), labels)
    rounding = start.abs().amax(1) * torch.finfo(start.dtype).eps
    return margin, margins(end.double(), labels) - margin, rounding


def _gathered(
    model: nn.Module, examples: Examples, then: Callable[[Pass, Tensor], Tensor], monitor: Monitor
) -> list[Tensor]:
    """The logits, the labels, and what `then` makes of each pass and the norms of its margins' gradients."""

    def of_one_pass(forward: Pass, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits = forward.logits.detach()
        forward.backward(margin_gradient(logits, labels))
        return logits, labels, then(forward, forward.squared_norms().sqrt())

    parts = []
    for part in over_passes(model, examples, of_one_pass):
        parts.append(part)
        monitor.advance(len(part[0]))
    return [torch.cat(column).to(CPU) for column in zip(*parts, strict=True)]


_ESTIMATORS = {"exact": _exact, "first-order": _first_order}
