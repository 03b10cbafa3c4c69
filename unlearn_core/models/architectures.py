"""The networks that a spec can name."""

import inspect
import math
from collections import OrderedDict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from unlearn_core.errors import InputError, suggest
from unlearn_core.models import zoo
from unlearn_core.models.adapter.logits import LogitsOf, read_as_logits
from unlearn_core.models.adapter.network import made_plain
from unlearn_core.models.devices import CPU, seeded
from unlearn_core.models.hub.classifiers import hub_classifier
from unlearn_core.models.modes import evaluating
from unlearn_core.spec.model import USUAL_ARCHITECTURES, hub_name
from unlearn_core.spec.plugin_loading import failure_in
from unlearn_core.spec.plugins import ARCHITECTURES

Weights = dict[str, NDArray[Any]]

_MLP_WIDTH = 128


def small_cnn(classes: int, image_size: int, channels: int = 3) -> nn.Module:
    """Three stride-2 convolutions with BatchNorm, then two dense layers: about 90,000 weights."""
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    side = image_size
    for number, width in enumerate((16, 32, 64), start=1):
        layers[f"conv{number}"] = nn.Conv2d(channels, width, 3, stride=2, padding=1, bias=False)
        layers[f"norm{number}"] = nn.BatchNorm2d(width)
        layers[f"relu{number}"] = nn.ReLU(inplace=True)
        channels, side = width, (side + 1) // 2
    if side > 4:  # larger images would make the dense layer grow
        # Fixed windows, because MPS pools adaptively only between sizes that divide.
        window = -(-side // 4)
        layers["pool"] = nn.AvgPool2d(window, ceil_mode=True)
        side = -(-side // window)
    layers["flatten"] = nn.Flatten()
    layers["dense"] = nn.Linear(channels * side * side, 64)
    layers["relu4"] = nn.ReLU(inplace=True)
    layers["output"] = nn.Linear(64, classes)
    return nn.Sequential(layers)


def mlp(classes: int, features: int) -> nn.Module:
    """Two hidden layers of 128."""
    hidden = OrderedDict[str, nn.Module](flatten=nn.Flatten())
    for number, width in enumerate((features, _MLP_WIDTH), start=1):
        hidden |= {f"dense{number}": nn.Linear(width, _MLP_WIDTH), f"relu{number}": nn.ReLU(inplace=True)}
    return nn.Sequential(hidden | {"output": nn.Linear(_MLP_WIDTH, classes)})


def resnet18_cifar(classes: int) -> nn.Module:
    """The ResNet-18 that the field uses at 32 px: a 3x3 stem at full resolution, and no pooling after it."""
    model = zoo.from_torchvision("resnet18", classes, 32)
    model.conv1, model.maxpool = nn.Conv2d(3, 64, 3, padding=1, bias=False), nn.Identity()
    nn.init.kaiming_normal_(model.conv1.weight, mode="fan_out", nonlinearity="relu")
    return model


def build_model(
    architecture: str,
    classes: int,
    shape: tuple[int, ...],
    *,
    seed: int,
    device: torch.device,
    start: str = "random",
    load_start: bool = True,
) -> nn.Module:
    """Initial weights are drawn on the CPU, so that a seed gives the same network on every device.

    Without `load_start`, it computes as a network from that `start` does, and waits for other weights.
    """
    with seeded(seed, CPU), CPU:
        model = construct(architecture, classes, shape)
        if name := hub_name(architecture):
            if start != "random" and load_start:
                hub_classifier(name).load_backbone(model)
            model.forward = LogitsOf(model)
        elif architecture in ARCHITECTURES:
            if start != "random" and load_start:
                raise InputError(f"recipe.start: {architecture} is a plug-in, which loads its own starting weights.")
            with suppress(Exception):  # trying the network out says why it cannot take these inputs
                read_as_logits(model, torch.randn(2, *shape))
        elif start != "random":
            if architecture in zoo.TRANSFORMING_THEIR_INPUT:
                vars(model)["transform_input"] = True
            if load_start:
                _load(model, zoo.with_imagenet_weights(architecture, model.state_dict(), classes, shape))
    return model.to(device, memory_format=memory_format(architecture, device))  # type: ignore[call-overload, no-any-return]


def memory_format(architecture: str, device: torch.device) -> torch.memory_format:
    """Channels last is faster. But users' networks often `view` their feature maps, which it does not allow, and on MPS
    it gives wrong gradients for BatchNorm and average pooling."""
    is_foreign = architecture in ARCHITECTURES or hub_name(architecture)
    return torch.contiguous_format if is_foreign or device.type == "mps" else torch.channels_last


def construct(architecture: str, classes: int, shape: tuple[int, ...]) -> nn.Module:
    """Build the network on the default device."""
    if architecture == "small-cnn":
        return small_cnn(classes, shape[-1], shape[0])
    if architecture == "mlp":
        return mlp(classes, math.prod(shape))
    if architecture == "linear":
        return nn.Sequential(OrderedDict(flatten=nn.Flatten(), output=nn.Linear(math.prod(shape), classes)))
    if architecture == "resnet18-cifar":
        return resnet18_cifar(classes)
    try:
        model = _from_elsewhere(architecture, classes, shape)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"model.architecture: {architecture} cannot be built for {classes} classes and inputs of shape "
            f"{list(shape)} (data.image_size): {failure_in(error)}"
        ) from error
    if not isinstance(model, nn.Module):
        raise InputError(f"model.architecture: {architecture} gave a {type(model).__name__}, and not an nn.Module.")
    model = made_plain(model, f"model.architecture: {architecture}")
    if any(map(nn.parameter.is_lazy, model.parameters())):
        with suppress(Exception), evaluating(model):  # trying the network out says why it cannot take these inputs
            model(torch.zeros(2, *shape))
    return model


def _from_elsewhere(architecture: str, classes: int, shape: tuple[int, ...]) -> object:
    if plugged := ARCHITECTURES.get(architecture):
        wants_shape = "shape" in inspect.signature(plugged.build).parameters
        return plugged.build(classes, **({"shape": shape} if wants_shape else {}))
    if name := hub_name(architecture):
        return hub_classifier(name).build(classes)
    if architecture in zoo.torchvision_names():
        return zoo.from_torchvision(architecture, classes, shape[-1])
    if name := zoo.timm_name(architecture):
        return zoo.from_timm(name, classes, shape)
    raise InputError(
        f"model.architecture: '{architecture}' is not built in, and neither torchvision nor timm has it. "
        f"{suggest(architecture, _known_architectures())} "
        "A Hugging Face model is hf/OWNER/NAME, or its folder. For one of your own, name its file with --plugin."
    )


def _known_architectures() -> list[str]:
    return list(dict.fromkeys([*USUAL_ARCHITECTURES, *ARCHITECTURES, *zoo.torchvision_names(), *zoo.timm_names()]))


def weights_of(model: nn.Module) -> Weights:
    return {name: np.array(value.to(CPU).numpy(), order="C") for name, value in model.state_dict().items()}


def load_weights(model: nn.Module, weights: Mapping[str, NDArray[Any]]) -> nn.Module:
    _load(model, {name: torch.tensor(value, device=CPU) for name, value in weights.items()})
    return model.eval()


def _load(model: nn.Module, tensors: Mapping[str, Tensor]) -> None:
    """Into the model's own state dict, which carries the layers' versions. MNASNet refuses one without them."""
    state = model.state_dict()
    state.clear()
    state.update(tensors)
    model.load_state_dict(state)
