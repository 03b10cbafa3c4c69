"""One variant's way through a stream."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from unlearn_core.continual import calibration
from unlearn_core.continual.defences import Defence
from unlearn_core.continual.memory import Memory
from unlearn_core.continual.replay import Replay
from unlearn_core.continual.stream import Stream, StreamPosition
from unlearn_core.continual.xder import XDer
from unlearn_core.data.dataset import Rows
from unlearn_core.errors import RunError
from unlearn_core.models.devices import CPU, in_precision, seeded, sent
from unlearn_core.models.inputs import augment
from unlearn_core.models.modes import differentiable
from unlearn_core.models.training import is_finite, learning_rate, make_optimizer
from unlearn_core.monitor import SILENT, Monitor
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.continual import Learning
from unlearn_core.spec.sections import RecipeSpec
from unlearn_core.spec.variants import JOINT, Variant

# AFLC's offsets are averaged over this many spans of each task.
_SPANS = 20


class StreamTraining:
    """Variants with one seed meet the same batches, so that their differences can be taken seed by seed."""

    def __init__(
        self, model: nn.Module, stream: Stream, variant: Variant, settings: Learning, recipe: RecipeSpec, seed: int
    ) -> None:
        self._passed_over = 0
        if variant.learner == JOINT:
            self._passed_over, stream = len(stream.tasks) - 1, replace(stream, tasks=[np.concatenate(stream.tasks)])
            recipe = recipe.model_copy(update={"epochs": recipe.epochs * settings.joint_factor})
        self._model, self._stream, self._variant = model, stream, variant
        self._settings, self._recipe, self._seed = settings, recipe, seed
        self._order = np.random.default_rng(derive_seed(seed, "order"))
        self._varying, attacking = (
            torch.Generator(CPU).manual_seed(derive_seed(seed, it)) for it in ("vary", "attack")
        )
        capacity = min(settings.memory, sum(map(len, stream.tasks))) * variant.replays
        self.memory = Memory(capacity, stream.classes, stream.device, derive_seed(seed, "memory"))
        self._defence = Defence(variant.defence, settings, stream.limits, attacking)
        self._learner = (
            XDer(stream, self.memory, settings, self._varying, separates=not variant.calibration)
            if variant.learner == "xder"
            else Replay(variant.learner, stream, self.memory, settings)
        )
        # RAER's k of each row, and -1 for a row that it never judged.
        self.fooled = np.full(len(stream.labels), -1, np.int8)
        self._offset_sums = np.zeros((len(stream.tasks), _SPANS, stream.classes))
        self._offset_steps = np.zeros((len(stream.tasks), _SPANS, 1))

    @property
    def steps(self) -> int:
        return self._recipe.epochs * sum(map(self._epoch_steps, self._stream.tasks))

    @property
    def offsets(self) -> np.ndarray:
        """[tasks, spans, classes], with NaN for a span without a calibrated step."""
        return np.asarray(self._offset_sums / np.where(self._offset_steps, self._offset_steps, np.nan))

    def tasks(self, monitor: Monitor = SILENT) -> Iterator[int]:
        """Trains the model in place, and gives each task's number once it is learnt. Joint training gives the last."""
        for task in range(len(self._stream.tasks)):
            with seeded(derive_seed(self._seed, f"task/{task}"), self._stream.device), differentiable(self._model):
                self._learn(task, monitor)
            self._learner.end_task(self._model.eval(), task)
            yield self._passed_over + task

    def _learn(self, task: int, monitor: Monitor) -> None:
        """The optimiser and its schedule start afresh."""
        recipe, rows = self._recipe, self._stream.tasks[task]
        model = in_precision(self._model.train(), recipe.precision)
        optimizer, epoch_steps = make_optimizer(model.parameters(), recipe), self._epoch_steps(rows)
        for epoch in range(recipe.epochs):
            # An image is offered once, when the model knows it best, so that the memory holds no copies.
            offering = epoch + 1 == recipe.epochs
            batches = np.array_split(self._order.permutation(rows), epoch_steps)
            for number, batch in enumerate(batches, epoch * epoch_steps):
                optimizer.param_groups[0]["lr"] = learning_rate(recipe, number, epoch_steps)
                step = self._joined(task, batch)
                offsets = self._offsets(step, _SPANS * number // (recipe.epochs * epoch_steps))
                defended = self._defence(model, step, count=offering and bool(self._variant.selection))
                self._learner.loss(model, step, defended, offsets).backward()
                optimizer.step()
                optimizer.zero_grad()
                if offering:
                    self._offer(batch, defended.logits.detach()[: len(batch)], defended.fooled)
                monitor.advance()
            if not is_finite(model):
                raise RunError(
                    f"{self._variant.name} diverged (NaN) in task {task + 1}. "
                    f"Lower recipe.learning_rate, now {recipe.learning_rate:g}."
                )

    def _epoch_steps(self, rows: Rows) -> int:
        # BatchNorm cannot train on one image, which an odd count in batches of two would leave.
        return max(1, min(-(-len(rows) // self._recipe.batch_size), len(rows) // 2))

    def _joined(self, task: int, rows: Rows) -> StreamPosition:
        labelled, remembered = self._learner.draw(self._settings.replay_size or self._recipe.batch_size)
        inputs, labels = self._stream.fetch(
            np.concatenate([rows, *(self.memory.rows[it] for it in (labelled, remembered))])
        )
        return StreamPosition(task, rows, labelled, remembered, augment(inputs, self._recipe, self._varying), labels)

    def _offsets(self, step: StreamPosition, span: int) -> Tensor | float:
        reading, stream, kept = self._variant.calibration, self._stream, self.memory.rows
        if not reading:
            return 0.0
        if reading == "aflc":
            counted = [step.rows, kept[step.labelled], kept[step.remembered]]
        else:
            counted = [stream.tasks[step.task], kept]
        past, present = stream.past(step.task), stream.heads[step.task]
        values = calibration.offsets(reading, stream.counts(np.concatenate(counted)), past, present, self._settings)
        self._offset_sums[step.task, span] += values
        self._offset_steps[step.task, span] += 1
        return sent(torch.tensor(values, dtype=step.inputs.dtype, device=CPU), stream.device)

    def _offer(self, rows: Rows, logits: Tensor, fooled: Tensor | None) -> None:
        if fooled is not None:
            self.fooled[rows] = fooled[: len(rows)].tolist()
            admitted = np.flatnonzero(self.fooled[rows] < self._settings.threshold)
            rows, logits = rows[admitted], logits[admitted.tolist()]
        self._learner.offer(rows, logits)
