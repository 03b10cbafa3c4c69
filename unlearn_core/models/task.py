"""What shared code knows about a problem: per-example losses, and whether an example is forgotten."""

from functools import partial
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlearn_core.errors import InputError
from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Batch, Examples, in_chunks
from unlearn_core.models.logits import read_as_logits
from unlearn_core.models.modes import evaluating
from unlearn_core.monitor import SILENT, Monitor

EVALUATION_BATCH = 256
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


def check_classifier(model: nn.Module, examples: Examples) -> set[int]:
    """Turn the usual mismatches between a user's model and data into a clear error. Returns the labels it met."""
    inputs = examples.fetch(examples.rows[:1])[0]
    with evaluating(model):
        try:
            logits = model(inputs)
        except RuntimeError as error:
            raise InputError(f"The model cannot take {inputs.dtype} inputs {list(inputs.shape)}: {error}") from error
    if not isinstance(logits, Tensor) or logits.ndim != 2 or logits.shape[1] < 2:
        found = list(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
        raise InputError(f"The model should return logits of shape [samples, two or more classes], not {found}.")
    labels, extremes = [], []
    for batch in examples.batches(evaluation_size(examples)):
        labels.append(batch.labels)
        extremes += [batch.inputs.amin(), batch.inputs.amax()]  # NaN spreads to these
    met = set(torch.cat(labels).tolist())
    if min(met) < 0 or max(met) >= logits.shape[1]:
        raise InputError(f"The labels should be from 0 to {logits.shape[1] - 1}, like the model's outputs.")
    if not torch.stack(extremes).isfinite().all():
        raise InputError("The inputs hold NaN or infinity.")
    return met


def adopt_classifier(copy: nn.Module, examples: Examples) -> set[int]:
    """Checks our copy of a user's model as `check_classifier` does, and makes it give logits."""
    labels = check_classifier(copy, examples)
    read_as_logits(copy, examples.fetch(examples.rows[:2])[0])
    return labels


def evaluation_size(examples: Examples) -> int:
    if not len(examples) or not (inputs := examples.fetch(examples.rows[:1])[0]).is_cpu:
        return EVALUATION_BATCH
    return min(max(8, _CPU_BATCH_BYTES // inputs.nbytes), EVALUATION_BATCH)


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
