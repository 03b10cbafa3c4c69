"""What shared code knows about a problem: per-example losses, and whether an example is forgotten."""

from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from unlearn_core.models.bundle import tensors_of
from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Batch, Examples, in_chunks
from unlearn_core.models.modes import evaluating
from unlearn_core.monitor import SILENT, Monitor

EVALUATION_BATCH, _TOKEN_BATCH = 256, 64
# Of one batch's inputs. A network's activations are several times that, and should stay in a CPU's caches.
_CPU_BATCH_BYTES = 3 * 2**20


class Scores(NamedTuple):
    losses: Tensor
    forgotten: Tensor

    @property
    def loss(self) -> float:
        return float(self.losses.mean())

    @property
    def accuracy(self) -> float:
        return int((~self.forgotten).sum()) / len(self.forgotten)


class Task(Protocol):
    def losses(self, model: nn.Module, batch: Batch) -> Tensor:
        """One differentiable loss for each example."""

    def scores(self, model: nn.Module, batch: Batch) -> Scores: ...

    def choices(self, model: nn.Module, batch: Batch) -> int:
        """How many answers there are to choose from. Guessing has a loss of its logarithm."""


class Classification:
    def losses(self, model: nn.Module, batch: Batch) -> Tensor:
        return functional.cross_entropy(model(batch.inputs), batch.labels, reduction="none")

    def scores(self, model: nn.Module, batch: Batch) -> Scores:
        logits = model(batch.inputs)
        return Scores(functional.softplus(margins(logits, batch.labels)), logits.argmax(1) != batch.labels)

    def choices(self, model: nn.Module, batch: Batch) -> int:
        with evaluating(model):
            return int(model(batch.inputs).shape[1])


def margins(logits: Tensor, labels: Tensor) -> Tensor:
    """u = logsumexp(other logits) − true logit.

    The cross-entropy is softplus(u). Unlike the loss, u keeps its precision however confident the model is.
    """
    true = labels[:, None]
    return logits.scatter(1, true, -torch.inf).logsumexp(1) - logits.gather(1, true)[:, 0]


def margin_gradient(logits: Tensor, labels: Tensor) -> Tensor:
    """∂u/∂logits: the softmax over the other classes, and −1 at the true one."""
    true = labels[:, None]
    return logits.scatter(1, true, -torch.inf).softmax(1).scatter(1, true, -1.0)


def evaluation_size(examples: Examples) -> int:
    if not len(examples):
        return EVALUATION_BATCH
    parts = tensors_of(examples.fetch(examples.rows[:1])[0])
    if not parts[0].is_floating_point():  # a token becomes a long vector
        return _TOKEN_BATCH
    size = sum(part.nbytes for part in parts)
    return min(max(8, _CPU_BATCH_BYTES // size), EVALUATION_BATCH) if parts[0].is_cpu else EVALUATION_BATCH


def labels_of(examples: Examples) -> NDArray[np.int64]:
    parts = [batch.labels.to(CPU).numpy() for batch in examples.batches(EVALUATION_BATCH)]
    return np.concatenate([np.empty(0, np.int64), *parts])


def score(task: Task, model: nn.Module, examples: Examples) -> Scores:
    with evaluating(model):
        parts = list(in_chunks(examples, evaluation_size(examples), partial(task.scores, model)))
    return Scores(*(torch.cat(column).to(CPU) for column in zip(*parts, strict=True)))


def predict(model: nn.Module, examples: Examples, monitor: Monitor = SILENT) -> Tensor:
    """The logits of every example, on the CPU."""
    parts = []
    with evaluating(model):
        for logits in in_chunks(examples, evaluation_size(examples), lambda batch: model(batch.inputs)):
            parts.append(logits)
            monitor.advance(len(logits))
    return torch.cat(parts).to(CPU)
