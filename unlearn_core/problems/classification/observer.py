"""Watching a classifier while it forgets: its retained accuracy, its path, and its answers on a few samples."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
from torch import nn

from unlearn_core.evaluation.measures import (
    Outputs,
)
from unlearn_core.geometry.trail import Trail
from unlearn_core.methods.watch import WATCHED_SAMPLES, is_traced
from unlearn_core.models.devices import CPU
from unlearn_core.models.task import Classification, predict, score
from unlearn_core.seeds import derive_seed

if TYPE_CHECKING:
    from unlearn_core.problems.classification.problem import ClassificationProblem


# A path gets a point when forget accuracy has moved this far, or the steps have doubled.
_PATH_ACCURACY_STEP = 0.15
_REPLAYED_FORGOTTEN, _REPLAYED_RETAINED = 16, 8


@dataclass(frozen=True)
class PathPoint:
    step: int
    seconds: float
    watched_accuracy: float
    outputs: Outputs  # on the test data and the forget set only


class StepObserver:
    def __init__(self, problem: "ClassificationProblem", original: nn.Module, *, keep_path: bool) -> None:
        self._problem, self._keep_path = problem, keep_path
        generator = torch.Generator(CPU).manual_seed(derive_seed(problem.spec.seed, "observer"))
        self._validation = problem.inputs.examples.subset(problem.request.retain_validation).sample(
            2 * WATCHED_SAMPLES, generator
        )
        self.path: list[PathPoint] = []
        self.trail = Trail(original)
        request, draw = problem.request, np.random.default_rng(derive_seed(problem.spec.seed, "replay")).permutation
        sides = ((request.forget, _REPLAYED_FORGOTTEN), (request.retain_validation, _REPLAYED_RETAINED))
        self._replayed = np.concatenate([problem.data.groups_in_turn(draw(rows))[:count] for rows, count in sides])
        self._answers: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def __call__(self, model: nn.Module, row: Mapping[str, float]) -> dict[str, float]:
        step, problem = int(row["step"]), self._problem
        self.trail.visit(step, model)
        if self._keep_path and not row["last"] and self._has_moved(step, row["forget_accuracy"]):
            outputs = problem.outputs(model, np.concatenate([problem.data.splits["test"], problem.request.forget]))
            self.path.append(PathPoint(step, row["seconds"], row["forget_accuracy"], outputs))
        if not (is_traced(step) or row["last"]):
            return {}
        self._note_answers(step, model)
        if not len(self._validation):
            return {}
        scores = score(Classification(), model, self._validation)
        return {"retain_validation_loss": scores.loss, "retain_validation_accuracy": scores.accuracy}

    def replay(self, last_step: int, model: nn.Module) -> pd.DataFrame:
        """For a few samples at each observed step: the predicted class's number, and the true one's probability."""
        if last_step not in self._answers:
            self._note_answers(last_step, model)
        samples = {"id": self._problem.data.ids[self._replayed]}
        samples["forgotten"] = np.isin(self._replayed, self._problem.request.forget)
        return pd.concat(
            pd.DataFrame({"step": step, **samples, "predicted": predicted.numpy(), "probability": true.numpy()})
            for step, (predicted, true) in self._answers.items()
        ).reset_index(drop=True)

    def _note_answers(self, step: int, model: nn.Module) -> None:
        logits = predict(model, self._problem.inputs.examples.subset(self._replayed))
        labels = torch.as_tensor(self._problem.data.labels[self._replayed], device=CPU)
        self._answers[step] = logits.argmax(1), logits.float().softmax(1).gather(1, labels[:, None])[:, 0]

    def _has_moved(self, step: int, accuracy: float) -> bool:
        if not self.path:
            return True
        last = self.path[-1]
        return abs(accuracy - last.watched_accuracy) >= _PATH_ACCURACY_STEP or step >= max(8, 2 * last.step)
