"""ER, DER and DER++ (arXiv 2004.07211). They differ only in what replayed labels and replayed logits weigh."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from unlearn_core.continual.defences import Defended
from unlearn_core.continual.memory import Memory
from unlearn_core.continual.stream import Stream, StreamPosition
from unlearn_core.data.dataset import Rows
from unlearn_core.models.devices import CPU, sent
from unlearn_core.spec.continual import Learning


class Replay:
    def __init__(self, learner: str, stream: Stream, memory: Memory, settings: Learning) -> None:
        self.stream, self.memory = stream, memory
        self.label_weight = {"er": 1.0, "der": 0.0}.get(learner, settings.label_weight)
        self.logit_weight = 0.0 if learner == "er" else settings.logit_weight

    def draw(self, size: int) -> tuple[Rows, Rows]:
        """Slots to replay for their labels, and for their logits."""
        return self.memory.draw(size * bool(self.label_weight)), self.memory.draw(size * bool(self.logit_weight))

    def loss(self, model: nn.Module, step: StreamPosition, defended: Defended, offsets: Tensor | float) -> Tensor:
        logits, penalties = defended.logits, defended.penalties
        own, labelled, _ = step.split(
            functional.cross_entropy(logits - offsets, step.labels, reduction="none") + penalties
        )
        loss = own.mean()
        if len(step.labelled):
            loss = loss + self.label_weight * labelled.mean()
        if len(step.remembered):
            drift = functional.mse_loss(step.split(logits)[2], self.memory.logits[self.index(step.remembered)])
            loss = loss + self.logit_weight * (drift + step.split(penalties)[2].mean())
        return loss

    def offer(self, rows: Rows, logits: Tensor) -> None:
        self.memory.offer(rows, logits)

    def end_task(self, model: nn.Module, task: int) -> None:
        """Nothing is left to do: the memory fills as the images go by."""

    def index(self, positions: Rows) -> Tensor:
        return sent(torch.as_tensor(np.asarray(positions), device=CPU), self.stream.device)
