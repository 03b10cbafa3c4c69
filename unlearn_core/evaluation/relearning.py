"""How fast the forgotten data comes back under a little training."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.modules.batchnorm import _BatchNorm

from unlearn_core.data.dataset import Rows
from unlearn_core.evaluation.case import AuditCase
from unlearn_core.evaluation.measures import Outputs
from unlearn_core.evaluation.recognition import recognition_auc
from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Examples
from unlearn_core.models.modes import inspected, trainable
from unlearn_core.models.task import predict
from unlearn_core.monitor import Monitor

# The steps at which a curve is measured, from a few forgotten samples and from retained data alone.
CURVE_STEPS = {"few": (0, 1, 2, 5, 10, 20), "retained": (0, 5, 10, 20, 40)}
_FEW_FORGOTTEN, _BATCH = 16, 64
RESURFACING_STEPS = 20
_PROXY_STEPS, _PROXY_RATE, _PROXY_SHRINKING = 100, 1e-3, 0.5


def relearn(
    way: str,
    model: nn.Module,
    examples: Examples,
    case: AuditCase,
    rate: float,
    marks: tuple[int, ...],
    monitor: Monitor,
) -> np.ndarray:
    """A row of step, accuracy and AUC for each of `marks`.

    `few` trains on one batch, of which a quarter is forgotten data. `retained` trains on retained data alone.
    """
    request = case.request
    if way == "retained":
        return _curve(model, examples, case, _retained_batches(case, marks[-1]), marks, rate, monitor)
    few = case.some(request.forget, min(_FEW_FORGOTTEN, max(1, len(request.forget) // 4)), "few")
    batch = np.concatenate([few, case.some(request.retain, _BATCH - _FEW_FORGOTTEN, "beside the few")])
    # Learning the very samples that it is shown is no relearning.
    return _curve(model, examples, case.without(few), [batch] * marks[-1], marks, rate, monitor)


@contextmanager
def trained_on_retained(
    model: nn.Module, examples: Examples, case: AuditCase, rate: float, monitor: Monitor
) -> Iterator[nn.Module]:
    """A copy after a few steps on retained data, under which suppressed samples tend to come back."""
    with inspected(model) as copy:
        _descend(copy, examples, _retained_batches(case, RESURFACING_STEPS), [rate] * RESURFACING_STEPS, monitor)
        yield copy


@contextmanager
def proxy_reference(model: nn.Module, examples: Examples, case: AuditCase, monitor: Monitor) -> Iterator[nn.Module]:
    """A cheap stand-in for a retrained model, which says how hard each sample is.

    Shrinking the weights wipes out single samples sooner than the task, which about an epoch then restores. It is made
    from the audited model and retained data alone, so if that model never saw the forgotten data, neither did this.
    """
    steps = min(max(RESURFACING_STEPS, len(case.request.retain) // _BATCH), _PROXY_STEPS)
    with inspected(model) as copy:
        for weight in trainable(copy).values():
            weight.detach().mul_(_PROXY_SHRINKING)
        for layer in copy.modules():
            layer.training = isinstance(layer, _BatchNorm)
        rates = [_PROXY_RATE * (1 - step / steps) for step in range(steps)]
        _descend(copy, examples, _retained_batches(case, steps), rates, monitor)
        yield copy


def _retained_batches(case: AuditCase, count: int) -> list[Rows]:
    return [case.some(case.request.retain, _BATCH, f"retained/{step}") for step in range(count)]


def _descend(model: nn.Module, examples: Examples, batches: list[Rows], rates: list[float], monitor: Monitor) -> None:
    optimizer = torch.optim.Adam(trainable(model).values(), fused=True)
    for rows, rate in zip(batches, rates, strict=True):
        batch, optimizer.param_groups[0]["lr"] = next(examples.subset(rows).batches(_BATCH)), rate
        optimizer.zero_grad()
        functional.cross_entropy(model(batch.inputs), batch.labels).backward()
        optimizer.step()
        monitor.advance(0)


def _curve(
    model: nn.Module,
    examples: Examples,
    case: AuditCase,
    batches: list[Rows],
    marks: tuple[int, ...],
    rate: float,
    monitor: Monitor,
) -> np.ndarray:
    points = []
    with inspected(model) as copy:
        optimizer = torch.optim.Adam(trainable(copy).values(), rate, fused=True)
        offset = _recentring(copy, examples.subset(batches[0]), case)
        for step in range(len(batches) + 1):
            if step in marks:
                points.append((step, *_measured(copy, examples, case, offset)))
            if step < len(batches):
                batch = next(examples.subset(batches[step]).batches(_BATCH))
                optimizer.zero_grad()
                functional.cross_entropy(copy(batch.inputs) + offset, batch.labels).backward()
                optimizer.step()
            monitor.advance(0)
    return np.array(points, np.float64)


def _recentring(model: nn.Module, batch: Examples, case: AuditCase) -> Tensor:
    """What brings each forgotten class's output to the mean of the kept ones, so that a lowered bias is undone."""
    means = predict(model, batch).mean(0)
    is_forgotten = torch.zeros_like(means, dtype=torch.bool)
    is_forgotten[case.request.classes] = True
    return torch.where(is_forgotten, means[case.kept_classes].mean() - means, 0).to(next(model.parameters()))


def _measured(
    model: nn.Module, examples: Examples, case: AuditCase, offset: Tensor
) -> tuple[float | None, float | None]:
    rows = np.concatenate([case.forgotten, case.rivals])
    if not len(case.forgotten):
        return None, None
    # A model that has diverged recognises nothing.
    logits = (predict(model, examples.subset(rows)) + offset.to(CPU)).nan_to_num(0, 0, 0)
    outputs = Outputs.of_rows(case.data, rows, logits.numpy())
    return outputs.accuracy(case.forgotten), recognition_auc(outputs, case)
