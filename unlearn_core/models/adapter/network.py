"""A private copy of a user's classifier that the engine can work on, and the way back to their own kind of model."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from unlearn_core.errors import InputError, LabError
from unlearn_core.models.adapter.batches import Interface
from unlearn_core.models.adapter.data import UserData, as_examples
from unlearn_core.models.adapter.logits import read_as_logits
from unlearn_core.models.bundle import ModelInputs, in_words, tensors_of
from unlearn_core.models.devices import is_out_of_memory
from unlearn_core.models.examples import Examples
from unlearn_core.models.modes import evaluating, inspected, require_model, working_copy
from unlearn_core.models.task import evaluation_size
from unlearn_core.spec.plugin_loading import failure_in


def plain_copy(model: nn.Module, what: str = "model") -> nn.Module:
    """Raises `InputError` for a model that cannot be worked on."""
    require_model(model, what)
    if any(map(nn.parameter.is_lazy, model.parameters())):
        raise InputError(f"{what}: its lazy layers have no weights yet. Load its trained weights first.")
    return made_plain(working_copy(model), what)


def made_plain(model: nn.Module, what: str) -> nn.Module:
    """Takes off, in place, what changes how a model computes and not what: compilation, sparse or nested tensors."""
    if isinstance(model, torch.jit.ScriptModule):
        raise InputError(
            f"{what}: is TorchScript, whose layers cannot be inspected. Give the nn.Module that it came from."
        )
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return made_plain(model.module, what)
    if "_orig_mod" in model._modules:
        return made_plain(model.get_submodule("_orig_mod"), what)
    for name, child in list(model.named_children()):
        if not isinstance(child, torch.jit.ScriptModule):
            setattr(model, name, made_plain(child, what))
    if isinstance(model, nn.Embedding | nn.EmbeddingBag):
        model.sparse = False
    if isinstance(model, nn.TransformerEncoder):
        model.use_nested_tensor = False
    return model


def with_weights_of(worked: nn.Module, own: nn.Module) -> nn.Module:
    """A copy of the user's `own` model, with the weights that its plain copy has now."""
    copy = working_copy(own)
    with torch.no_grad():
        for tensor, value in zip(*((*each.parameters(), *each.buffers()) for each in (copy, worked)), strict=True):
            tensor.copy_(value)
    return copy


def adopt(copy: nn.Module, inputs: ModelInputs) -> int:
    """Makes a plain copy give logits for such inputs, and returns the number of classes."""
    with _taking(inputs):
        read_as_logits(copy, inputs)
        with evaluating(copy):
            return int(copy(inputs.clone()).shape[1])


def checked_labels(model: nn.Module, examples: Examples, classes: int, what: str) -> Tensor:
    """Every label. The usual mismatches between an adopted model and its data become a clear error."""
    labels, has_gaps = [], False
    for batch in examples.batches(evaluation_size(examples)):
        first, *others = tensors_of(batch.inputs)  # a mask may hold infinity
        has_gaps |= not first.isfinite().all() or any(bool(part.isnan().any()) for part in others)
        labels.append(batch.labels)
    if has_gaps:
        raise InputError(f"{what}: the inputs hold NaN or infinity.")
    with _taking(inputs := examples.first_inputs()), evaluating(model):
        model(inputs)
    every = torch.cat(labels)
    if every.min() < 0 or every.max() >= classes:
        raise InputError(f"{what}: the labels should be from 0 to {classes - 1}, like the model's outputs.")
    return every


@contextmanager
def inspected_on(model: nn.Module, inputs: Any, labels: Any) -> Iterator[tuple[nn.Module, Examples]]:
    """As `inspected`, for a user's model and data. Without `labels`, the inputs are data that has its own."""
    data: UserData = inputs if labels is None else (inputs, labels)
    with torch.inference_mode(False), inspected(plain_copy(model)) as copy:
        examples = as_examples(data, next(copy.parameters()), "inputs", Interface.of(copy))
        checked_labels(copy, examples, adopt(copy, examples.first_inputs()), "inputs")
        yield copy, examples


@contextmanager
def _taking(inputs: ModelInputs) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the model is the user's code
        if isinstance(error, LabError) or is_out_of_memory(error):
            raise
        raise InputError(f"The model cannot take the inputs ({in_words(inputs)}): {failure_in(error)}") from error
