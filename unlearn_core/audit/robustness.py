"""Accuracy on the forgotten data when its inputs are changed: adversarially, or by another background."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from unlearn_core.geometry.adversarial import Ball, ascent
from unlearn_core.models.examples import Examples
from unlearn_core.models.modes import inspected
from unlearn_core.models.task import Classification, margins, score
from unlearn_core.monitor import SILENT, Monitor

SAMPLES = 128
# In 255ths of a pixel's range; for a table, in standard deviations.
_PIXEL_RADII, _FEATURE_RADII = (2, 4, 8), (0.1, 0.25, 0.5)
_STEPS, _BATCH = 10, 64


def under_pgd(
    model: nn.Module, examples: Examples, limits: tuple[Tensor, Tensor] | None, monitor: Monitor = SILENT
) -> np.ndarray:
    """A row for each radius: the radius, and the accuracy when pushed away from the true class and toward it."""
    clean = score(Classification(), model, examples).accuracy
    rows = [[0, clean, clean]]
    with inspected(model) as copy:
        copy.requires_grad_(False)
        for radius in _PIXEL_RADII if limits else _FEATURE_RADII:
            scaled = radius / 255 if limits else radius
            rows.append([radius, *(_accuracy(copy, examples, sign, scaled, limits, monitor) for sign in (1, -1))])
    return np.array(rows, np.float64)


def on_backgrounds(model: nn.Module, repainted: Mapping[str, Examples]) -> np.ndarray:
    return np.array([score(Classification(), model, examples).accuracy for examples in repainted.values()])


def _accuracy(
    model: nn.Module,
    examples: Examples,
    sign: int,
    radius: float,
    limits: tuple[Tensor, Tensor] | None,
    monitor: Monitor,
) -> float:
    right = 0
    for batch in examples.batches(_BATCH):
        # The margin, since a confident model's loss has no gradient left in float32.
        def objective(logits: Tensor, labels: Tensor = batch.labels) -> Tensor:
            return sign * margins(logits, labels)

        path = ascent(
            model, lambda logits: objective(logits).sum(), Ball(batch.inputs, radius, limits), batch.inputs, _STEPS
        )
        met = [model(batch.inputs), *(logits for _, logits in path)]
        best = torch.stack(list(map(objective, met))).argmax(0, keepdim=True)
        right += int((torch.stack(met).argmax(2).gather(0, best) == batch.labels).sum())
        monitor.advance(0)
    return right / len(examples)
