"""X-DER (arXiv 2201.00766): DER++ with a softmax for each part of the head, and stored logits kept current."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from unlearn_core.continual.defences import Defended
from unlearn_core.continual.memory import Memory
from unlearn_core.continual.replay import Replay
from unlearn_core.continual.stream import Stream, StreamPosition
from unlearn_core.data.dataset import Rows
from unlearn_core.geometry.adversarial import EXCLUDED, among
from unlearn_core.models.inputs import augment
from unlearn_core.models.modes import modes_restored
from unlearn_core.models.task import predict
from unlearn_core.spec.continual import Learning
from unlearn_core.spec.sections import RecipeSpec

# The defaults of its authors' code: γ, λ, τ, η and m.
ATTENUATION, PREPARATION, TEMPERATURE, CONSTRAINT, MARGIN = 0.85, 0.1, 5.0, 0.1, 0.3


class XDer(Replay):
    def __init__(
        self, stream: Stream, memory: Memory, settings: Learning, generator: torch.Generator, *, separates: bool
    ) -> None:
        super().__init__("xder", stream, memory, settings)
        self._heads, self._generator = torch.as_tensor(stream.heads, device=stream.device), generator
        self._separates = separates
        self._waiting: list[Rows] = []

    def loss(self, model: nn.Module, step: StreamPosition, defended: Defended, offsets: Tensor | float) -> Tensor:
        past, present = self._heads[: step.task].any(0), self._heads[step.task]
        is_own = torch.arange(len(step.labels), device=past.device)[:, None] < len(step.rows)
        if self._separates:
            # A softmax over one class would teach nothing.
            own, replayed = (part | (part.sum() < 2) for part in (present, past))
            offsets = -EXCLUDED * ~torch.where(is_own, own, replayed)
        loss = super().loss(model, step, defended, offsets)

        true = defended.logits.gather(1, step.labels[:, None])[:, 0]
        for rivals in (past & is_own, ~(past | present)):
            loss = loss + CONSTRAINT * (among(defended.logits, rivals).amax(1) - true + MARGIN).relu().mean()
        self._update(step.remembered, step.split(defended.logits.detach())[2], step.task)
        return loss + PREPARATION * self._preparation(model, step)

    def offer(self, rows: Rows, logits: Tensor) -> None:
        """They wait for the task's end, so that the memory holds past classes only."""
        self._waiting.append(rows)

    def end_task(self, model: nn.Module, task: int) -> None:
        memory, stream = self.memory, self.stream
        new = memory.rebalance(np.concatenate(self._waiting), stream.labels)
        self._waiting = []
        if len(memory.rows):
            logits, old = (
                predict(model, stream.examples.subset(memory.rows)).to(stream.device),
                len(memory.rows) - len(new),
            )
            self._update(np.arange(old), logits[:old], task)
            memory.logits[self.index(new)] = logits[old:]

    def _update(self, slots: Rows, logits: Tensor, task: int) -> None:
        """Writes what the model now says of the present classes into older entries, kept below their true logit."""
        index, present = self.index(slots), self._heads[task]
        stored = self.memory.logits[index]
        ceiling = ATTENUATION * stored.gather(1, self.index(self.stream.labels[self.memory.rows[slots]])[:, None])
        highest = among(logits, present).amax(1, keepdim=True)
        scale = torch.where(highest > ceiling.clamp(min=0), ceiling.clamp(min=0) / highest, 1)
        self.memory.logits[index] = torch.where(present, logits * scale, stored)

    def _preparation(self, model: nn.Module, step: StreamPosition) -> Tensor | float:
        """A supervised contrastive loss (arXiv 2004.11362) on each future task's outputs, over two views."""
        future = [self.index(np.flatnonzero(head)) for head in self.stream.heads[step.task + 1 :]]
        if not future:
            return 0.0
        count = len(step.rows) + len(step.labelled)
        inputs, labels = step.inputs[:count], step.labels[:count].repeat(2)
        variation = RecipeSpec(crop_padding=max(1, inputs.shape[-1] // 8), flip=True)
        with modes_restored(model):  # BatchNorm should not learn from the views
            outputs = model.eval()(augment(torch.cat([inputs, inputs]), variation, self._generator))
        others = ~torch.eye(len(labels), dtype=torch.bool, device=labels.device)
        alike = (labels[:, None] == labels) & others
        losses = []
        for head in future:
            directions = functional.normalize(outputs[:, head])
            chances = among(directions @ directions.T / TEMPERATURE, others).log_softmax(1)
            losses.append(-(chances.where(alike, 0).sum(1) / alike.sum(1)).mean())
        return torch.stack(losses).mean()
