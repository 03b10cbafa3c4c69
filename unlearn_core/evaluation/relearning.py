"""How fast the forgotten data comes back under a little training."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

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
        batches = [case.some(request.retain, _BATCH, f"retained/{step}") for step in range(marks[-1])]
        return _curve(model, examples, case, batches, marks, rate, monitor)
    few = case.some(request.forget, min(_FEW_FORGOTTEN, max(1, len(request.forget) // 4)), "few")
    batch = np.concatenate([few, case.some(request.retain, _BATCH - _FEW_FORGOTTEN, "beside the few")])
    # Learning the very samples that it is shown is no relearning.
    return _curve(model, examples, case.without(few), [batch] * marks[-1], marks, rate, monitor)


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
