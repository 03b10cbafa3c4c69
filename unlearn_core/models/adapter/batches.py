"""Which parts of a user's batch are the model's inputs, which the labels, and which say whose the samples are."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from unlearn_core.errors import InputError, suggest
from unlearn_core.models.bundle import Bundle, ModelInputs, tensors_of
from unlearn_core.models.devices import CPU

LABEL_KEYS = ("labels", "label", "targets", "target", "y", "class")
_ABOUT_KEYS = {"id": ("id", "ids", "idx", "index"), "person": ("person", "subject"), "group": ("group",)}


@dataclass(frozen=True)
class Interface:
    """How a model is called."""

    names: tuple[str, ...] = ("input",)  # of the parameters of `forward`
    required: int = 1
    class_numbers: Mapping[str, int] = field(default_factory=dict)
    pad_token: int = 0

    @classmethod
    def of(cls, model: nn.Module) -> Self:
        parameters = inspect.signature(model.forward).parameters.values()
        named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        config = getattr(model, "config", None)
        return cls(
            tuple(each.name for each in named),
            max(1, sum(each.default is each.empty for each in named)),
            {name: int(number) for number, name in (getattr(config, "id2label", None) or {}).items()},
            getattr(config, "pad_token_id", None) or 0,
        )


class Parsed(NamedTuple):
    inputs: ModelInputs
    labels: Tensor
    about: dict[str, list[str]]  # each sample's `id`, `person` or `group`, where the batch has them


def parsed(batch: Any, interface: Interface) -> Parsed:
    """Raises `InputError`, to which the caller adds the name of the data."""
    if isinstance(batch, Mapping):
        given, labels = _keyed_parts(batch)
    elif isinstance(batch, tuple | list) and len(batch) > 1:
        given, labels = _ordered_parts(batch, interface)
    else:
        raise InputError(f"an item should be (inputs, label) or a dict with a label, not {type(batch).__name__}.")
    inputs, labels = _inputs(given, interface), _class_numbers(labels, interface)
    for part in tensors_of(inputs):
        if part.shape[:1] != labels.shape:
            raise InputError(
                f"inputs of shape {list(part.shape)} but labels of shape {list(labels.shape)}. Every input needs the "
                "samples on its first axis."
            )
    return Parsed(inputs, labels, _about(given, interface) if isinstance(given, Mapping) else {})


def _keyed_parts(batch: Mapping[str, Any]) -> tuple[Any, Any]:
    if (key := next((key for key in LABEL_KEYS if key in batch), None)) is None:
        raise InputError(f"has the keys {', '.join(map(str, batch))}, and no label. Call that one 'label'.")
    return {name: value for name, value in batch.items() if name != key}, batch[key]


def _ordered_parts(batch: Sequence[Any], interface: Interface) -> tuple[Any, Any]:
    """The inputs come first, and then the label. Whatever follows it, such as an index, is not used."""
    places = range(min(interface.required, len(batch) - 1), min(max(1, len(interface.names)) + 1, len(batch)))
    if len(batch) == 2 or isinstance(batch[0], Mapping | tuple | list):
        places = range(1, 2)
    likely = [place for place in places if np.prod(np.shape(batch[place])[1:]) == 1] or [places[-1]]
    if len(likely) > 1:
        raise InputError(
            f"parts {likely[0]} and {likely[1]} of an item could each be its label. Make the items dicts, with 'label' "
            f"and the names of the model's arguments ({', '.join(interface.names[:5])})."
        )
    place = likely[0]
    return batch[0] if place == 1 else tuple(batch[:place]), batch[place]


def _inputs(given: Any, interface: Interface) -> ModelInputs:
    takes_one = len(interface.names) == 1
    if isinstance(given, tuple | list) and given and all(isinstance(part, Tensor | np.ndarray) for part in given):
        return Bundle(dict(enumerate(map(_tensor, given))), is_one_argument=takes_one)
    if not isinstance(given, Mapping):
        return _tensor(given)
    if named := {key: _tensor(value) for key, value in given.items() if key in interface.names}:
        return named[interface.names[0]] if tuple(named) == interface.names[:1] else Bundle(named)
    unused = {key for keys in _ABOUT_KEYS.values() for key in keys}
    rest = {key: _tensor(v) for key, v in given.items() if key not in unused and isinstance(v, Tensor | np.ndarray)}
    if len(rest) == 1:
        return next(iter(rest.values()))
    if not rest or interface.required > 1:
        raise InputError(
            f"has the keys {', '.join(map(str, given))}, and the model takes {', '.join(interface.names[:5])}. Give "
            "tensors under those names. Text has to go through the model's tokenizer first."
        )
    return Bundle(rest, is_one_argument=bool(interface.names))


def _tensor(values: Any) -> Tensor:
    if isinstance(values, Tensor):
        return values.detach()
    try:
        return torch.tensor(np.array(values), device=CPU)
    except (TypeError, ValueError, RuntimeError):
        raise InputError(
            "the inputs are not numbers of one shape. Send text through the model's tokenizer, with padding=True, and "
            "images through their transform."
        ) from None


def _class_numbers(given: Any, interface: Interface) -> Tensor:
    if not isinstance(given, Tensor) and (names := np.asarray(given)).dtype.kind in "OUT":
        known = interface.class_numbers
        if unknown := [name for name in names.ravel().tolist() if name not in known]:
            remedy = suggest(unknown[0], known) if known else "Give the number of its class's output, from 0."
            raise InputError(f"the label {unknown[0]!r} is not a class that the model names. {remedy}")
        given = [known[name] for name in names.ravel().tolist()]
    labels = given = _tensor(given)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and bool(((labels != 0).sum(1) == 1).all() and (labels.sum(1) == 1).all()):
        labels = labels.int().argmax(1)
    if labels.ndim != 1 or (labels.is_floating_point() and bool((labels % 1 != 0).any())):
        raise InputError(f"labels should be one whole class number each, not {given.dtype} {list(given.shape)}.")
    return labels.long()


def _about(given: Mapping[str, Any], interface: Interface) -> dict[str, list[str]]:
    found = {
        role: [key for key in keys if key in given and key not in interface.names] for role, keys in _ABOUT_KEYS.items()
    }
    return {role: as_names(given[keys[0]]) for role, keys in found.items() if keys and np.ndim(given[keys[0]]) == 1}


def as_names(values: Any) -> list[str]:
    return [str(name) for name in (values.tolist() if hasattr(values, "tolist") else values)]
