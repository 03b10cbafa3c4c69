"""Which known architectures have exactly a checkpoint's tensors."""

import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import torch

from unlearn_core.errors import InputError
from unlearn_core.models import zoo
from unlearn_core.models.architectures import construct
from unlearn_core.models.checkpoints.fitting import Fit, fit
from unlearn_core.models.checkpoints.reading import State
from unlearn_core.spec.model import FLAT_ARCHITECTURES, OWN_ARCHITECTURES
from unlearn_core.spec.plugins import ARCHITECTURES

_SEARCH_SECONDS = 30.0
# How many more are tried after one fits. Its twins have similar names, and so come soon.
_FURTHER_TRIES = 8
_HEADS = ("fc", "linear", "head", "heads", "classifier", "output")


def fit_by_name(state: State, architecture: str, classes: int, shape: tuple[int, ...]) -> Fit:
    """Allocates no weights, where the network allows that."""
    with warnings.catch_warnings(action="ignore"), torch.random.fork_rng([]):
        try:
            with torch.device("meta"):
                model = construct(architecture, classes, shape)
        except InputError:
            with torch.device("cpu"):
                model = construct(architecture, classes, shape)
    return fit(state, model.state_dict(), shape[0] if shape else 0)


def output_count(state: State) -> int:
    """Count the last layer's outputs. safetensors files are sorted, so a layer's name counts more than its place."""
    matrices = [(key, value) for key, value in state.items() if value.ndim > 1]
    heads = [(key, value) for key, value in matrices if set(key.split(".")[-3:-1]) & set(_HEADS)]
    return len((heads or matrices)[-1][1])


def fitting_architectures(state: State, shape: tuple[int, ...]) -> list[str]:
    """Up to three of the first library that has any. Networks with equal tensors can still compute differently."""
    classes, deadline = max(1, output_count(state)), time.process_time() + _SEARCH_SECONDS
    if not shape:  # only a model's own tokenizer says what it is
        return []
    if len(shape) == 1:
        libraries = [chain(ARCHITECTURES, FLAT_ARCHITECTURES)]
    else:
        libraries = [chain(ARCHITECTURES, OWN_ARCHITECTURES), chain(_of_torchvision(state)), chain(_of_timm(state))]
    for candidates in libraries:
        found: list[str] = []
        further = _FURTHER_TRIES
        for name in candidates:
            further -= bool(found)
            if len(found) == 3 or further < 0 or time.process_time() > deadline:
                break
            found += [name] if _fits(state, name, classes, shape) else []
        if found:
            return found
    return []


def _fits(state: State, name: str, classes: int, shape: tuple[int, ...]) -> bool:
    for each in _shapes(name, shape):
        with suppress(InputError):
            found = fit_by_name(state, name, classes, each)
            if found.fits or found.missing:  # another size would not bring other layers
                return found.fits
    return False


def _shapes(name: str, shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    """Transformers have weights for each position, so they are also tried at their usual size."""
    if name.startswith("vit_"):
        return [shape, (3, 224, 224)]
    side = zoo.timm_inputs(name.removeprefix(zoo.TIMM)).get("data.image_size") if name.startswith(zoo.TIMM) else None
    return [(shape[0], side, side), shape] if side else [shape]


def _of_torchvision(state: State) -> Iterator[str]:
    """It publishes each network's size, so few have to be built."""
    from torchvision.models import get_model_weights

    size = sum(value.numel() for key, value in state.items() if not key.endswith("_mask"))
    for name in zoo.torchvision_names():
        # A head for ImageNet has up to 4.1 million weights.
        if -0.03 * size <= next(iter(get_model_weights(name))).meta["num_params"] - size <= 4_200_000:
            yield name


def _of_timm(state: State) -> Iterator[str]:
    """It publishes the names of each network's first and last layers."""
    import timm

    layers = {".".join(parts[start:-1]) for key in state for parts in [key.split(".")] for start in range(len(parts))}
    for name in sorted(zoo.timm_names(), key=len):
        own = timm.get_pretrained_cfg(name.removeprefix(zoo.TIMM))
        ends = (own.first_conv, own.classifier) if own else (None,)
        if all(end and (end if isinstance(end, str) else end[0]) in layers for end in ends):
            yield name
