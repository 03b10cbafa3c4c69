"""What the user sees of an unlearning and the method does not: the damage to retained data, and the path it takes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from unlearn_core.audit.measures import Outputs
from unlearn_core.experiments.workbench import Workbench
from unlearn_core.geometry.trail import Trail
from unlearn_core.methods.watch import WATCHED_SAMPLES
from unlearn_core.models.devices import CPU
from unlearn_core.models.task import score
from unlearn_core.seeds import derive_seed

# Observing costs more than a step, so later steps are observed less often.
_EVERY_STEP_UNTIL, _THEN_EVERY = 40, 5
# A path gets a point when forget accuracy has moved this far, or the steps have doubled.
_PATH_ACCURACY_STEP = 0.15


@dataclass(frozen=True)
class Checkpoint:
    step: int
    seconds: float
    watched_accuracy: float
    outputs: Outputs  # on the test data and the forget set only


class StepObserver:
    def __init__(self, bench: Workbench, original: nn.Module, *, keep_path: bool) -> None:
        self._bench, self._keep_path = bench, keep_path
        generator = torch.Generator(CPU).manual_seed(derive_seed(bench.spec.seed, "observer"))
        self._validation = bench.examples.subset(bench.request.retain_validation).sample(2 * WATCHED_SAMPLES, generator)
        self.path: list[Checkpoint] = []
        self.trail = Trail(original)

    def __call__(self, model: nn.Module, row: Mapping[str, float]) -> dict[str, float]:
        step, bench = int(row["step"]), self._bench
        self.trail.visit(step, model)
        if self._keep_path and not row["last"] and self._has_moved(step, row["forget_accuracy"]):
            outputs = bench.shop.outputs(model, np.concatenate([bench.data.splits["test"], bench.request.forget]))
            self.path.append(Checkpoint(step, row["seconds"], row["forget_accuracy"], outputs))
        if not len(self._validation) or (step > _EVERY_STEP_UNTIL and step % _THEN_EVERY and not row["last"]):
            return {}
        scores = score(bench.task, model, self._validation)
        return {"retain_validation_loss": scores.loss, "retain_validation_accuracy": scores.accuracy}

    def _has_moved(self, step: int, accuracy: float) -> bool:
        if not self.path:
            return True
        last = self.path[-1]
        return abs(accuracy - last.watched_accuracy) >= _PATH_ACCURACY_STEP or step >= max(8, 2 * last.step)
