"""torchvision's and timm's classifiers. Both libraries are slow to import, so each is only when it is asked."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from torch import Tensor, nn

from unlearn_core.errors import InputError, RunError
from unlearn_core.wording import shortened, some_of

TIMM = "timm/"
# timm's ResNets have torchvision's layers and key names, and better weights.
_BETTER_WEIGHTS = {"resnet18": "resnet18.a1_in1k", "resnet50": "resnet50.a1_in1k"}

# Their ImageNet weights expect them to rescale their inputs first, which no tensor records.
TRANSFORMING_THEIR_INPUT = ("googlenet", "inception_v3")


@cache
def torchvision_names() -> list[str]:
    from torchvision import models

    return list(models.list_models(module=models))


@cache
def timm_names() -> list[str]:
    import timm

    return [TIMM + name for name in timm.list_models()]


def timm_name(architecture: str) -> str | None:
    """Return timm's name without the prefix that tells it from torchvision's. It may end in a tag for the weights."""
    if architecture in torchvision_names():
        return None
    import timm

    name = architecture.removeprefix(TIMM)
    with suppress(RuntimeError):  # an unknown tag
        if "/" not in name and timm.is_model(name):
            timm.get_pretrained_cfg(name)
            return name
    return None


def timm_inputs(name: str) -> dict[str, Any]:
    """How the model expects its images, as keys of a spec."""
    import timm

    own = timm.get_pretrained_cfg(name)
    if own is None:
        return {}
    return {
        "data.image_size": min(own.input_size[-1], 512),
        "data.crop_share": float(min(own.crop_pct, 1)),
        "data.resize": "stretch" if own.crop_mode == "squash" else "crop",
        "data.interpolation": own.interpolation if own.interpolation in ("bilinear", "nearest") else "bicubic",
        "model.mean": list(map(float, own.mean)),
        "model.std": list(map(float, own.std)),
    }


def from_torchvision(name: str, classes: int, side: int) -> nn.Module:
    from torchvision.models import get_model

    options: dict[str, Any] = {}
    if name.startswith("vit_"):
        options = {"image_size": side}
    elif name in TRANSFORMING_THEIR_INPUT:  # their extra heads would make training return a tuple
        options = {"aux_logits": False, "init_weights": True}
    model: nn.Module = get_model(name, num_classes=classes, **options)
    return model


def from_timm(name: str, classes: int, shape: tuple[int, ...], *, pretrained: bool = False) -> nn.Module:
    import timm

    options: dict[str, Any] = {"num_classes": classes, "in_chans": shape[0]}
    own = timm.get_pretrained_cfg(name)
    if own and own.fixed_input_size:
        options["img_size"] = shape[-1]
    return timm.create_model(name, pretrained=pretrained, **options)


def with_imagenet_weights(
    architecture: str, own: Mapping[str, Tensor], classes: int, shape: tuple[int, ...]
) -> dict[str, Tensor]:
    """A network's state, `own`, with ImageNet's weights in all of it but the head."""
    name = _BETTER_WEIGHTS.get(architecture) or timm_name(architecture)
    try:
        found, outputs = _timm_weights(name, shape) if name else (_torchvision_weights(architecture, shape), 1000)
    except Exception as error:  # the hubs' clients raise many kinds
        where = f"timm/{name} from huggingface.co" if name else "from pytorch.org"
        raise RunError(
            f"recipe.start: the ImageNet weights {where} could not be fetched and loaded "
            f"({shortened(' '.join(str(error).split()), 400)}). Check the connection, or set recipe.start = 'random'."
        ) from error
    head = {
        key for key in own.keys() & found.keys() if (*own[key].shape[:1], *found[key].shape[:1]) == (classes, outputs)
    }
    if lacking := [key for key in own if key not in head and (key not in found or found[key].shape != own[key].shape)]:
        raise RunError(f"recipe.start: the ImageNet weights of {architecture} have nothing for {some_of(lacking, 5)}.")
    return {key: value if key in head else found[key] for key, value in own.items()}


def _timm_weights(name: str, shape: tuple[int, ...]) -> tuple[dict[str, Tensor], int]:
    """With the number of outputs. timm loads strictly only if that is the published one."""
    import timm

    published = timm.get_pretrained_cfg(name)
    outputs = (published and published.num_classes) or 1000
    return from_timm(name, outputs, shape, pretrained=True).state_dict(), outputs


def _torchvision_weights(name: str, shape: tuple[int, ...]) -> dict[str, Tensor]:
    """Through its own builder, which knows the older key names in the published files."""
    from torchvision.models import get_model, vision_transformer

    source = get_model(name, weights="DEFAULT", progress=False)
    state: dict[str, Tensor] = source.state_dict()
    if name.startswith("vit_"):
        state = vision_transformer.interpolate_embeddings(shape[-1], source.patch_size, state)
    return state


def timm_published(name: str, shape: tuple[int, ...]) -> dict[str, Tensor]:
    """All of its weights, with the output layer."""
    try:
        return _timm_weights(name, shape)[0]
    except Exception as error:  # the hub's client raises many kinds
        cause = shortened(" ".join(str(error).split()), 400)
        raise InputError(f"model.pretrained: timm/{name} could not be fetched and loaded ({cause}).") from error


def timm_labels(name: str) -> list[str]:
    import timm
    from timm.data.imagenet_info import ImageNetInfo, infer_imagenet_subset

    own = timm.get_pretrained_cfg(name)
    if not own or not own.num_classes:
        raise InputError(f"model.pretrained: timm/{name} was published without classes. It can be fine-tuned here.")
    if not (subset := infer_imagenet_subset(vars(own))):
        return [f"LABEL_{number}" for number in range(own.num_classes)]
    known = ImageNetInfo(subset)
    return [known.index_to_description(number, detailed=False) for number in range(own.num_classes)]


def imagenet_synsets() -> list[str]:
    """The names of ImageNet's own folders, such as n02123045, in the order of the outputs."""
    from timm.data.imagenet_info import ImageNetInfo

    known = ImageNetInfo()
    return [known.index_to_label_name(number) for number in range(1000)]
