"""A model's answers on a set of examples, in the form that an outcome is read from."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from unlearn_core.audit.membership import Array
from unlearn_core.audit.outcome import Leak
from unlearn_core.models.chunks import in_chunks
from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Examples
from unlearn_core.models.modes import evaluating
from unlearn_core.models.task import EVALUATION_BATCH, evaluation_size, margins


@dataclass(frozen=True, eq=False)
class Answers:
    logits: torch.Tensor  # on the CPU
    labels: Array

    @classmethod
    def of(cls, model: nn.Module, examples: Examples) -> "Answers":
        if not len(examples):
            return cls(torch.empty(0, 2, device=CPU), np.empty(0, np.int64))
        with evaluating(model):
            parts = list(
                in_chunks(examples, evaluation_size(examples), lambda batch: (model(batch.inputs), batch.labels))
            )
        logits, labels = (torch.cat(column).to(CPU) for column in zip(*parts, strict=True))
        return cls(logits, labels.numpy())

    @property
    def right(self) -> Array:
        return np.asarray(self.logits.argmax(1).numpy() == self.labels)

    @property
    def confidence(self) -> Array:
        return -margins(self.logits, torch.as_tensor(self.labels, device=CPU)).numpy()

    def among(self, classes: Array) -> "Answers":
        """As if the model had no other outputs."""
        others = torch.as_tensor(~np.isin(np.arange(self.logits.shape[1]), classes), device=CPU)
        return Answers(self.logits.masked_fill(others, -torch.inf), self.labels)


def labels_of(examples: Examples) -> Array:
    return torch.cat([batch.labels for batch in examples.batches(EVALUATION_BATCH)]).to(CPU).numpy()


def leak_of(forgotten: Answers, unseen: Answers) -> Leak | None:
    return Leak.of(forgotten.confidence, forgotten.labels, unseen.confidence, unseen.labels)
