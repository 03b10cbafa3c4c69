"""The smaller tables of a spec. Titles and descriptions become the forms' labels and help."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from unlearn_core.errors import InputError
from unlearn_core.spec.base import Listed, Name, Names, Section
from unlearn_core.wording import counted

# Five epochs of a small dataset would be a few steps. Many classes need more, and a pretrained network fewer.
_STEPS, _STEPS_A_CLASS, _FINE_TUNING_SHARE, _MOST_EPOCHS = 600, 5, 0.25, 300


class RecipeSpec(Section):
    """How the original is trained, and with it every retrained reference."""

    start: Literal["random", "imagenet", "pretrained"] = Field(
        "random",
        title="Starting weights",
        description="The weights that training starts from. `imagenet` downloads a torchvision or timm model's "
        "weights once. `resnet18` and `resnet50` take timm's `a1_in1k`. Only the last layer's weights may be missing. "
        "`pretrained` is the same, and is the default for a Hugging Face model. The output layer always starts afresh.",
    )
    epochs: int = Field(
        5,
        ge=1,
        le=10_000,
        title="Epochs",
        description="The number of passes over the training data. If unset, your own data gets enough epochs for "
        "about 600 steps.",
    )
    batch_size: int = Field(
        128,
        ge=2,
        le=65_536,
        title="Batch size",
        description="The most samples in one step. An epoch is cut into batches of nearly equal size.",
    )
    optimizer: Literal["adamw", "sgd"] = Field(
        "adamw", title="Optimiser", description="The optimiser: AdamW, or SGD with momentum."
    )
    learning_rate: float = Field(
        1e-3, gt=0, title="Learning rate", description="The highest learning rate of the schedule."
    )
    momentum: float = Field(0.9, ge=0, lt=1, title="Momentum", description="SGD's momentum, or AdamW's β₁.")
    weight_decay: float = Field(
        1e-3, ge=0, title="Weight decay", description="It is decoupled for AdamW, and an L2 penalty for SGD."
    )
    schedule: Literal["cosine", "step", "constant"] = Field(
        "cosine",
        title="Schedule",
        description="How the learning rate changes. `cosine` falls to zero, and `step` drops tenfold at each "
        "milestone.",
    )
    milestones: list[Annotated[float, Field(gt=0, lt=1)]] = Field(
        [0.5, 0.75],
        title="Milestones",
        description="When the `step` schedule lowers the rate, as shares of the whole training.",
    )
    warmup_epochs: float = Field(
        0.0,
        ge=0,
        title="Warm-up epochs",
        description="The learning rate rises linearly from zero for this many epochs.",
    )
    crop_padding: int = Field(
        0,
        ge=0,
        le=128,
        title="Crop padding",
        description="Pads each training image by this many pixels and crops it at random. 0 turns this off.",
    )
    flip: bool = Field(
        False, title="Random flips", description="Mirrors half of the training images from left to right."
    )
    precision: Literal["auto", "float32", "bf16"] = Field(
        "auto",
        title="Precision",
        description="The precision of the passes in training. `auto` is `bf16` on a CUDA card from Ampere on, and "
        "otherwise `float32`. Weights, losses, unlearning and measurements stay in float32.",
    )


def usual_epochs(samples: int, classes: int, recipe: RecipeSpec) -> int:
    steps = max(_STEPS, _STEPS_A_CLASS * classes) * (1 if recipe.start == "random" else _FINE_TUNING_SHARE)
    return min(max(RecipeSpec().epochs, math.ceil(steps / math.ceil(samples / recipe.batch_size))), _MOST_EPOCHS)


Reason = Literal["erasure", "bad-data", "shortcut"]


class ForgetSpec(Section):
    # A request takes one of these.
    sample_forms: ClassVar = ("fraction", "groups", "ids", "subjects")
    forms: ClassVar = ("classes", *sample_forms)

    classes: Names = Field(
        [],
        title="Classes to forget",
        description="Forgets all training samples of these classes. At least one class must remain.",
    )
    fraction: float | None = Field(
        None,
        gt=0,
        lt=1,
        title="Share to forget",
        description="Forgets this share of the training samples, drawn at random by the seed.",
    )
    groups: Names = Field(
        [], title="Groups to forget", description="Forgets the training samples of these groups, such as `conflicting`."
    )
    ids: Listed = Field(
        [],
        title="Samples to forget",
        description="Forgets these samples. Give their ids or file names, or a file that lists them.",
    )
    subjects: Listed = Field(
        [], title="People to forget", description="Forgets these people. Give their names, or a file that lists them."
    )
    column: Name | None = Field(
        None,
        title="Column of the list",
        description="Which column of the list has the names. Give its heading, or its number counted from 1.",
    )
    encoding: str | None = Field(
        None,
        title="Encoding of the list",
        description="The encoding of the list, if it is not UTF-8 and has no byte-order mark.",
    )
    within: Names = Field(
        [], title="Only in these classes", description="Restricts a fraction or a request for groups to these classes."
    )
    skip_unknown: bool = Field(
        False,
        title="Go on without unknown names",
        description="If a listed name is not in the data, the run warns and goes on. Otherwise it stops.",
    )

    reason: Reason = Field(
        "erasure",
        title="Why",
        description="`erasure` aims at a model that never saw the data. `bad-data` aims at one that behaves as if the "
        "data had been clean, although only a part of the bad data may be known. `shortcut` names no samples: the "
        "model keeps every class, and stops relying on an easy cue.",
    )
    labels: str | dict[str, str] = Field(
        {},
        title="Corrected labels",
        description="For bad data: a table such as `{ r17 = 'cat' }`, or a file with a column of ids and one of "
        "classes. These samples are learnt with their new labels. If nothing else is listed, they are the request.",
    )
    use_groups: bool = Field(
        True,
        title="Use the data's groups",
        description="For a shortcut: the samples that break it are those outside their class's commonest group. If "
        "off, or if the data has no groups, they are the sharpest samples.",
    )

    @model_validator(mode="before")
    @classmethod
    def _corrected_samples_are_a_request(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and (labels := values.get("labels")) and not any(map(values.get, cls.forms)):
            return {**values, "ids": list(labels) if isinstance(labels, Mapping) else labels}
        return values

    @field_validator("labels", mode="plain")
    @classmethod
    def _file_or_classes_by_id(cls, value: object) -> str | dict[str, str]:
        if isinstance(value, Mapping) and all(type(each) in (str, int) for each in (*value, *value.values())):
            return {str(sample): str(name) for sample, name in value.items()}
        if not isinstance(value, str):
            raise InputError("forget.labels: should be a file's path, or a table such as { r17 = 'cat' }.")
        return value or {}

    @model_validator(mode="after")
    def _suits_its_reason(self) -> Self:
        if self.labels and self.reason != "bad-data":
            raise InputError("forget.labels: corrects bad data. Set forget.reason = 'bad-data', or leave it out.")
        if not self.use_groups and self.reason != "shortcut":
            raise InputError("forget.use_groups: is for forget.reason = 'shortcut'. Leave it out.")
        if self.reason == "shortcut" and (named := [key for key in (*self.forms, "within") if getattr(self, key)]):
            raise InputError(f"forget.{named[0]}: removing a shortcut keeps every sample and class. Leave it out.")
        return self

    def describe(self) -> str:
        """Describe the request without the listed names, which may be people's."""
        if self.reason == "shortcut":
            return "the shortcut"
        return self._selection() + " as bad data" * (self.reason == "bad-data")

    def _selection(self) -> str:
        scope = f" of {', '.join(self.within)}" if self.within else ""
        if self.fraction:
            return f"a random {100 * self.fraction:g}%{scope}"
        for listed, one, many in ((self.ids, "sample", "samples"), (self.subjects, "person", "people")):
            if listed:
                return (
                    f"the {many} of {Path(listed).name}" if isinstance(listed, str) else counted(len(listed), one, many)
                )
        return (
            f"the {' and '.join(self.groups)} samples{scope}" if self.groups else ", ".join(self.classes) or "nothing"
        )


_MOST_SETS = 20
# A set's measures start with its name, and must not take the place of a built-in one.
TAKEN_NAMES = ("forget", "retain", "forget_train", "retain_train", "max_group", "aligned", "conflicting", "unlearning")


class EvaluationSpec(Section):
    sets: dict[str, str] = Field(
        {},
        title="Your own checks",
        description="Further labelled data that every model is scored on, by name, such as `{ triggered = 'path' }`. "
        "Give the true labels. Each set adds the measure `NAME_accuracy`, and for bad data also `NAME_bad_label`.",
    )

    @field_validator("sets", mode="plain")
    @classmethod
    def _paths_by_name(cls, sets: object) -> dict[str, str]:
        if not isinstance(sets, Mapping) or not all(isinstance(path, str) and path for path in sets.values()):
            raise InputError("evaluation.sets: should give a path for each name, such as { triggered = 'folder' }.")
        if len(sets) > _MOST_SETS:
            raise InputError(f"evaluation.sets: can have {_MOST_SETS} at most.")
        for name in map(str, sets):
            if not re.fullmatch(r"[A-Za-z]\w{0,39}", name, re.ASCII) or name in TAKEN_NAMES:
                raise InputError(
                    f"evaluation.sets: cannot call a set {name[:60]!r}. Start with a letter, use up to 40 letters, "
                    f"digits and underscores, and avoid {', '.join(TAKEN_NAMES)}."
                )
        return dict(sets)
