"""Every sample's own gradient: which pass a model allows, and for how many samples at once."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from torch import Tensor, nn

from unlearn_core.geometry.passes import GeneralPass, LayerPass, NeedsGeneralPass, Pass
from unlearn_core.models.devices import free_bytes
from unlearn_core.models.examples import Batch, Examples, in_chunks

# Bytes of layer inputs and outputs in one batch. More than this falls out of the CPU's caches.
_CPU_BATCH_BYTES = 24 * 2**20
# A rule's patches and gradients take several times its input and output.
_WORKING_MEMORY_FACTOR = 24

Outcome = TypeVar("Outcome")


def over_passes(
    model: nn.Module, examples: Examples, work: Callable[[Pass, Tensor], Outcome], share: float = 1.0
) -> Iterator[Outcome]:
    """`work` on a forward pass over each part of `examples` and its labels, in order.

    `model` comes from `inspected`. Work that keeps more for each sample asks for a `share` of the usual batch.
    """
    size = layer_batch_size(model, examples, share)

    def together(batch: Batch) -> Outcome | Batch:
        try:
            return work(LayerPass(model, batch.inputs), batch.labels) if size else batch
        except NeedsGeneralPass:  # the model's path depends on its input
            return batch

    for outcome in in_chunks(examples, size or 64, together):
        if isinstance(outcome, Batch):
            for row, label in enumerate(outcome.labels.split(1)):
                yield work(GeneralPass(model, outcome.inputs[row : row + 1]), label)
        else:
            yield outcome


def layer_batch_size(model: nn.Module, examples: Examples, share: float = 1.0) -> int | None:
    """How many samples to give the layer rules at once, or None if they do not hold for this model."""
    inputs = examples.fetch(examples.rows[:3])[0]
    try:
        # Two sizes, so that an axis of tokens cannot pass for the axis of samples by having the same length.
        alone, together = LayerPass(model, inputs[:1]), LayerPass(model, inputs)
    except NeedsGeneralPass:
        return None
    if (alone.logits[0] - together.logits[0]).abs().max() > 1e-4 * alone.logits.abs().max():
        return None  # the samples of a batch affect each other
    budget = free_bytes(inputs.device) // _WORKING_MEMORY_FACTOR
    if inputs.device.type == "cpu":
        # Every batch reads all the weights several times, so a large model needs a large batch to pay for that.
        budget = min(budget, max(_CPU_BATCH_BYTES, 4 * sum(weight.nbytes for weight in model.parameters())))
    return min(max(1, int(share * budget) // alone.bytes), 1024)
