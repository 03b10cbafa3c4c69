"""The `[model]` and `[reference]` tables: the network, and where its weights come from."""

from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from unlearn_core.spec.base import AS_LIST, Listed, Name, Section
from unlearn_core.spec.variants import Variant

# These are known without asking torchvision or timm.
OWN_ARCHITECTURES = ("small-cnn", "resnet18-cifar", "mlp", "linear")
USUAL_ARCHITECTURES = ("small-cnn", "resnet18", "resnet18-cifar", "resnet50", "mlp", "linear")
# The side of the images that a built-in one is made for.
MADE_FOR_SIDE = {"resnet18-cifar": 32}
# The other built-in ones need images.
FLAT_ARCHITECTURES = ("mlp", "linear")
HUB = "hf/"
USUAL_TEXT_ARCHITECTURE = f"{HUB}sentence-transformers/all-MiniLM-L6-v2"


def is_published(model: Mapping[str, Any]) -> bool:
    """Whether a `[model]` table, which need not be valid, is of a published model, as it is or fine-tuned."""
    return model.get("pretrained") is True or hub_name(str(model.get("architecture"))) is not None


def may_be_fine_tuned(model: Mapping[str, Any]) -> bool:
    """A checkpoint does not say what it started from. Our small networks have no pretrained weights."""
    return bool(model.get("checkpoint")) and model.get("architecture") not in (None, "small-cnn", *FLAT_ARCHITECTURES)


def hub_name(architecture: str) -> str | None:
    """What `transformers` is asked for, if the architecture is a model on the Hugging Face hub or in a folder."""
    is_folder = architecture.startswith("/") or PureWindowsPath(architecture).is_absolute()
    return architecture.removeprefix(HUB) if is_folder or architecture.startswith(HUB) else None


class ModelSpec(Section):
    architecture: str = Field(
        "small-cnn",
        pattern=r"^([\w./-]{1,100}|(/|[A-Za-z]:[\\/]|\\\\).+)$",
        title="Architecture",
        description="The network. `small-cnn` trains in seconds on a laptop, and `mlp` and `linear` suit tables. You "
        "can also name any torchvision classifier, a timm classifier as `timm/NAME`, and a Hugging Face "
        "model as `hf/OWNER/NAME` or by its folder.",
    )
    pretrained: bool | None = Field(
        None,
        title="Take it as published",
        description="The original is the Hugging Face or timm model as it is, with its own labels and no training. If "
        "unset, a Hugging Face model is so taken if it has an output for each class, and is otherwise fine-tuned.",
    )
    checkpoint: str | None = Field(
        None,
        title="Checkpoint",
        description="A file or a folder with the original's weights. If unset, the original is trained here.",
    )
    weights: Name | None = Field(
        None,
        title="Weights",
        description="Which weights to take from a checkpoint that has several sets: `plain` or `ema`.",
    )
    classes: Listed = Field(
        [],
        title="Class order",
        description="The class of each output, as a list or a file. It may name classes that the data lacks. If "
        "unset, the data's order is used, and folders are numbered as `ImageFolder` numbers them.",
    )
    channels: Literal[1, 3] = Field(
        3, title="Channels", description="The number of colour channels. With 1, the model gets grey images."
    )
    inputs: Literal["ready", "imagenet"] | None = Field(
        None,
        title="Inputs",
        description="`ready`: the model takes a table's numbers as they are, or pixels from 0 to 1. `imagenet`: "
        "images are scaled as for the network's ImageNet weights. For any other scaling, give the mean and the "
        "standard deviation.",
    )
    mean: Annotated[list[float], Field(min_length=1), AS_LIST] | None = Field(
        None,
        title="Mean",
        description="Subtracted from pixels of 0 to 1, or from a table's columns. If unset, a checkpoint's own mean "
        "is used. A model that is trained here gets the mean of ImageNet or of the training rows.",
    )
    std: Annotated[list[Annotated[float, Field(gt=0)]], Field(min_length=1), AS_LIST] | None = Field(
        None, title="Standard deviation", description="The inputs are divided by this, after the mean is subtracted."
    )
    expected_accuracy: float | None = Field(
        None,
        ge=0,
        le=1,
        title="Expected test accuracy",
        description="The test accuracy that you expect of the original, as a fraction. The run warns if it is off by "
        "more than one point and two standard errors, which often means that the inputs are wrong.",
    )
    run: str | None = Field(
        None,
        min_length=1,
        description="The id of an earlier run. This run starts from its final model, and inherits its data, recipe "
        "and seed.",
    )
    variant: str | None = Field(
        None,
        description="Which model of a continual run to start from. If unset, it is the last variant that the run "
        "lists.",
    )

    @property
    def is_from_elsewhere(self) -> bool:
        """Whether the lab did not train it, and so does not know what it has seen."""
        return bool(self.checkpoint or self.pretrained)

    @field_validator("variant")
    @classmethod
    def _in_its_usual_spelling(cls, name: str | None) -> str | None:
        return name if name is None else Variant.named(name, "model.variant").name


class ReferenceSpec(Section):
    seeds: int = Field(
        3,
        ge=0,
        le=100,
        title="Retrained models",
        description="How many models are retrained without the forgotten data, for comparison. The distance to "
        "retraining needs at least two.",
    )
    checkpoints: list[str] = Field(
        [], description="Files with your own retrained models, which replace those that would be trained here."
    )
    assumed_recipe: bool | None = Field(
        None,
        description="Whether the recipe is only a guess at how the checkpoint was trained. If unset, it counts as a "
        "guess unless you give its epochs.",
    )
