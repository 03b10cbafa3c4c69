"""Which labels look wrong: each sample's class, as a linear probe fitted on all the other samples sees it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from unlearn_core.evaluation.membership import Array
from unlearn_core.evaluation.representations import pooled
from unlearn_core.geometry.sketches import random_basis
from unlearn_core.models.bundle import Bundle, ModelInputs, are_continuous, tensors_of
from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Batch, Examples, in_chunks
from unlearn_core.models.layers import hooked, stages
from unlearn_core.models.modes import evaluating
from unlearn_core.models.task import evaluation_size
from unlearn_core.monitor import SILENT, Monitor

_MOST_STAGES, _MOST_FEATURES = 4, 2048
PENALTY = 10.0  # for features whose mean squared length is 1


class LabelScores(NamedTuple):
    scores: Array  # the probe's best output for another class, less that for the label
    suggested: Array  # the probe's class, which is the label itself where the score is negative


def label_scores(model: nn.Module, examples: Examples, monitor: Monitor = SILENT) -> LabelScores:
    """Ridge regression onto the one-hot labels, with every sample left out of its own fit.

    That needs no refitting: with leverage h, the left-out output is (fitted − h · target) / (1 − h). It takes two
    passes over the data, and keeps only sums.
    """
    features, count = Features(model, examples.first_inputs()), len(examples)
    monitor.begin("Checking the labels", 2 * count)
    gram = torch.zeros(features.size, features.size, dtype=torch.float64, device=CPU)
    sums, counts = gram.new_zeros(features.classes, features.size), gram.new_zeros(features.classes)
    for values, labels in features.of(examples):
        gram += values.T @ values
        sums.index_add_(0, labels, values.double())
        counts += labels.bincount(minlength=features.classes)
        monitor.advance(len(labels))

    mean, shares = sums.sum(0) / count, counts / count
    gram -= count * mean.outer(mean)
    spreads = [each.mean().clamp(min=1e-12).expand(len(each)) * len(each) for each in gram.diag().split(features.sizes)]
    # The penalty of each stage follows its spread, which gives the stages an equal say.
    inverse = torch.linalg.inv(gram + torch.diag(PENALTY * len(spreads) * torch.cat(spreads) / count))
    weights, inverse = (inverse @ (sums - counts.outer(mean)).T).float(), inverse.float()

    scores, suggested = [], []
    for values, labels in features.of(examples):
        centred, own = values - mean.float(), labels[:, None]
        leverage = ((centred @ inverse) * centred).sum(1, keepdim=True) + 1 / count
        targets = functional.one_hot(labels, features.classes)
        outputs = (centred @ weights + shares.float() - leverage * targets) / (1 - leverage).clamp(min=1e-6)
        scores.append(outputs.scatter(1, own, -torch.inf).amax(1) - outputs.gather(1, own)[:, 0])
        suggested.append(outputs.argmax(1))
        monitor.advance(len(labels))
    return LabelScores(np.asarray(torch.cat(scores).numpy(), float), torch.cat(suggested).numpy())


class Features:
    """The outputs of a few stages. The last ones are left out, since that is where a wrong label is memorised."""

    def __init__(self, model: nn.Module, example: ModelInputs) -> None:
        hidden = list(stages(model, example).values())[:-1]
        early = hidden[: max(1, len(hidden) - max(1, len(hidden) // 4))]
        places = np.unique(np.linspace(len(early) - 1, 0, min(len(early), _MOST_STAGES)).round().astype(int))
        self._model, self._layers = model, [early[place] for place in places]
        parts, self.classes = self._outputs(example)
        most, generator = _MOST_FEATURES // len(parts), torch.Generator(CPU).manual_seed(0)
        self._bases = [random_basis(each.shape[1], most, generator) if each.shape[1] > most else None for each in parts]
        self.sizes = [min(each.shape[1], most) for each in parts]
        self.size = sum(self.sizes)
        self._origin = self._joined(parts).mean(0)  # near the mean, so that sums of squares keep their precision

    def of(self, examples: Examples) -> Iterator[tuple[Tensor, Tensor]]:
        """Features and labels, in order and in parts, on the CPU."""

        def of_batch(batch: Batch) -> tuple[Tensor, Tensor]:
            return self._joined(self._outputs(batch.inputs)[0]) - self._origin, batch.labels.to(CPU)

        return in_chunks(examples, evaluation_size(examples), of_batch)

    def _joined(self, parts: list[Tensor]) -> Tensor:
        pairs = zip(parts, self._bases, strict=True)
        return torch.cat([part if basis is None else part @ basis for part, basis in pairs], 1)

    def _outputs(self, inputs: ModelInputs) -> tuple[list[Tensor], int]:
        """Also gives the number of classes. A model without hidden stages has its inputs, or else its logits."""
        parts = []

        def keep(module: nn.Module, _: Any, output: Tensor) -> None:
            parts.append(pooled(_over_tokens(output, inputs)))

        with evaluating(self._model), hooked(self._layers, keep):
            logits = self._model(inputs.clone())
        return parts or [pooled(tensors_of(inputs)[0] if are_continuous(inputs) else logits)], logits.shape[1]


def _over_tokens(output: Tensor, inputs: ModelInputs) -> Tensor:
    """The mean over a text's own tokens, so that it does not depend on how far its batch is padded."""
    if output.ndim != 3 or (tokens := tensors_of(inputs)[0]).is_floating_point():
        return output
    output = output if output.shape[1] == tokens.shape[-1] else output.mT  # as after a convolution over the tokens
    mask = inputs.tensors.get("attention_mask") if isinstance(inputs, Bundle) else None
    if mask is None or mask.shape != output.shape[:2]:
        return output.mean(1)
    return (output * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)
