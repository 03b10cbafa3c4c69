"""The `[model]` and `[reference]` tables: the network, and where its weights come from."""

from typing import Annotated, Literal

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


class ModelSpec(Section):
    architecture: str = Field(
        "small-cnn",
        pattern=r"^[\w./-]{1,100}$",
        title="Architecture",
        description="small-cnn trains in seconds on a laptop; mlp and linear are for tables. Any torchvision or timm "
        "classifier can be named too, the latter as timm/NAME.",
    )
    checkpoint: str | None = Field(
        None, title="Checkpoint", description="The original's weights. Unset, it is trained."
    )
    weights: Name | None = Field(
        None, title="Weights", description="Which set to take from a checkpoint that holds several, such as ema."
    )
    classes: Listed = Field(
        [], title="Class order", description="The class of each output, if that is not the data's own order."
    )
    channels: Literal[1, 3] = Field(3, title="Channels", description="With 1, the model is given grey images.")
    inputs: Literal["ready", "imagenet"] | None = Field(
        None,
        title="Inputs",
        description="ready: the model takes a table's numbers as they are, or pixels from 0 to 1. imagenet: images "
        "are scaled as for the network's ImageNet weights. For other scalings, give the mean and the deviation.",
    )
    mean: Annotated[list[float], Field(min_length=1), AS_LIST] | None = Field(
        None,
        title="Mean",
        description="Taken from pixels of 0 to 1, or from a table's columns. Unset, a checkpoint's own. A model "
        "that is trained here gets ImageNet's, or the training rows'.",
    )
    std: Annotated[list[Annotated[float, Field(gt=0)]], Field(min_length=1), AS_LIST] | None = Field(
        None, title="Standard deviation", description="They are then divided by this."
    )
    expected_accuracy: float | None = Field(
        None,
        ge=0,
        le=1,
        title="Expected test accuracy",
        description="As a fraction. The run warns if the original is far from it, as when its inputs are wrong.",
    )
    run: str | None = Field(
        None, min_length=1, description="Start from this run's unlearned model, with its data, recipe and seed."
    )
    variant: str | None = Field(None, description="Which of a continual run's models. Unset, the last that it lists.")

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
        description="Models trained again without the forgotten data, to compare with. Distance needs two or more.",
    )
    checkpoints: list[str] = Field([], description="Your own retrained models, in place of ones trained here.")
    assumed_recipe: bool | None = Field(
        None, description="Whether the recipe is only a guess at a checkpoint's. Unset, it is if it has no epochs."
    )
