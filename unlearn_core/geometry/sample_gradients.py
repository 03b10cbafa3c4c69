"""Every sample's own gradient: which pass a model allows, and for how many samples at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor, nn

from unlearn_core.geometry.passes import GeneralPass, LayerPass, Pass
from unlearn_core.geometry.plan import Plan, Unfit
from unlearn_core.models.bundle import ModelInputs
from unlearn_core.models.devices import free_bytes, is_out_of_memory
from unlearn_core.models.examples import Batch, Examples, in_chunks

# Bytes of layer inputs and outputs in one batch. More than this falls out of the CPU's caches.
_CPU_BATCH_BYTES, _CPU_LAYER_BYTES = 24 * 2**20, 2 * 2**20
# A rule's patches and gradients take several times its input and output.
_WORKING_MEMORY_FACTOR = 24
_MOST_AMENDMENTS = 100

Outcome = TypeVar("Outcome")


def over_passes(
    model: nn.Module, examples: Examples, work: Callable[[Pass, Tensor], Outcome], share: float = 1.0
) -> Iterator[Outcome]:
    """`work` on a forward pass over each part of `examples` and its labels, in order.

    `model` comes from `inspected`. Work that keeps more for each sample asks for a `share` of the usual batch.
    """
    plan, size = planned(model, examples, share) or (None, 64)

    @_without_fused_transformers()
    def of(forward: Pass, labels: Tensor) -> Outcome:
        return work(forward, labels)

    def together(batch: Batch) -> Outcome | Batch:
        try:
            return of(LayerPass(plan, batch.inputs), batch.labels) if plan else batch
        except Exception as error:  # the model's path depends on its input; a true error comes again one by one
            if is_out_of_memory(error):
                raise
            return batch

    for outcome in in_chunks(examples, size, together):
        if isinstance(outcome, Batch):
            for row, label in enumerate(outcome.labels.split(1)):
                yield of(GeneralPass(model, outcome.inputs[row : row + 1]), label)
        else:
            yield outcome


def planned(model: nn.Module, examples: Examples, share: float = 1.0) -> tuple[Plan, int] | None:
    """A plan that holds for this model and how many samples to give it at once, or None if there is none."""
    inputs = examples.fetch(examples.rows[:3])[0]
    try:
        alone, together = _trials(plan := Plan(model), inputs)
        if not _keeps_samples_apart(alone, together):
            return None
    except Exception:  # the model is the user's code, and may do what `vmap` cannot follow
        return None
    budget = free_bytes(inputs.device) // _WORKING_MEMORY_FACTOR
    if inputs.device.type == "cpu":
        # Every batch reads all the weights several times, so a large model needs a large batch to pay for that.
        # So does a deep one, since each layer's call has a fixed cost.
        weights = sum(weight.nbytes for weight in model.parameters())
        budget = min(budget, max(_CPU_BATCH_BYTES, 4 * weights, _CPU_LAYER_BYTES * len(plan.rules)))
    return plan, min(max(1, int(share * budget) // alone.bytes), 1024)


def _keeps_samples_apart(alone: LayerPass, together: LayerPass) -> bool:
    """Gradients of 1, 0 and NaN at the three samples' logits show in the layers if the model reorders its batch."""
    marks = together.logits.new_tensor([1, 0, torch.nan])[: len(together.logits), None]
    together.backward(marks.expand_as(together.logits))
    norms, change = together.squared_norms(), (alone.logits[0] - together.logits[0]).nan_to_num(0).abs().max()
    return bool(change <= 1e-4 * alone.logits.abs().max() and norms[0].isfinite() and (norms[1:2] == 0).all())


def _trials(plan: Plan, inputs: ModelInputs) -> tuple[LayerPass, LayerPass]:
    """Two sizes, so that an axis of tokens cannot pass for the axis of samples by having the same length."""
    for _ in range(_MOST_AMENDMENTS):
        try:
            together = LayerPass(plan, inputs)
            return LayerPass(plan, inputs[:1]), together
        except Unfit as unfit:
            if unfit.amend is None:
                raise
            unfit.amend()
    raise Unfit


@contextmanager
def _without_fused_transformers() -> Iterator[None]:
    """Without gradients, PyTorch's encoder would skip its sublayers, and give other outputs where there is padding."""
    was_enabled = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(was_enabled)
