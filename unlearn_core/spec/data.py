"""The `[data]` table: where the data is, how it is read, and how it is split."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from unlearn_core.errors import InputError
from unlearn_core.spec.base import Listed, Name, Names, Section

BUILT_IN_SOURCES = ("fashion-shortcut", "fashion", "fashion-backdoor")
# For `evaluation.sets`: test images that carry the trigger of `fashion-backdoor`.
TRIGGERED = "fashion-triggered"
DOWNLOADABLE_SOURCES = ("mnist", "fashion-mnist", "cifar10", "cifar100")

# Biased NICO++, as in CUPID's paper.
NICO_PAIRING = {"bird": "dim", "cat": "water", "cow": "grass", "dog": "outdoor", "lizard": "rock", "sheep": "autumn"}
NICO_ALIGNED_SHARE = 0.995

Role = Literal["label", "path", "id", "split", "group", "subject", "text"]
Layout = Literal["auto", "class", "group/class", "class/group", "subject/class", "class/subject", "file-name"]

Spellings = Literal["auto", "merge", "separate", "exact"]


def _column(title: str, holds: str) -> Any:
    return Field(None, title=title, description=f"The column with {holds}. If unset, it is found by its name.")


class ReadOptions(Section):
    """What decides which samples a source holds, and what is known of each."""

    source: str = Field(
        "fashion-shortcut",
        min_length=1,
        description="The name of a built-in dataset, or the path of a folder, an archive or a table.",
    )
    download: bool = Field(
        False,
        description="Allows `mnist`, `fashion-mnist`, `cifar10` or `cifar100` to be downloaded, once, from where "
        "torchvision gets it.",
    )
    layout: Layout = Field(
        "auto",
        title="Folders are",
        description="What the folders around an image stand for, from the outermost to the innermost. `file-name` "
        "takes the class from names like `cat_12.jpg`.",
    )
    table: Name | None = Field(
        None, title="Table", description="Which table to read, if a folder or an archive has several."
    )
    image_folder: str | None = Field(
        None,
        title="Image folder",
        description="The folder where the table's image paths start. If unset, it is the table's folder. A bare file "
        "name, or a path from another machine, is matched by its end.",
    )
    sheet: Name | None = Field(None, title="Sheet", description="Which sheet of a workbook to read.")
    header_row: int | None = Field(
        None,
        ge=0,
        le=1000,
        title="Header row",
        description="The line that names the columns, or 0 if there is none. If unset, it is detected.",
    )
    separator: Literal["auto", "comma", "semicolon", "tab", "bar", "space"] = Field(
        "auto", title="Separator", description="The character between the cells of a line."
    )
    decimal: Literal["auto", "point", "comma"] = Field(
        "auto",
        title="Decimal mark",
        description="Says whether 1,234 is a little over one or over a thousand, when the table does not show it.",
    )
    encoding: str | None = Field(
        None,
        title="Encoding",
        description="A Python codec name such as `cp1252`, for text that is not UTF-8 and has no byte-order mark. It "
        "also applies to the lists of splits and classes.",
    )
    spellings: Spellings = Field(
        "auto",
        title="Similar spellings",
        description="How to treat people, classes and groups whose names differ only in letter case, spacing or "
        "Unicode form. `auto` merges them, and asks if they may be distinct. `merge` and `separate` answer that "
        "question. `exact` merges nothing.",
    )
    label_column: Name | None = _column("Label column", "each sample's class")
    path_column: Name | None = _column("Path column", "each image's file")
    id_column: Name | None = _column("Id column", "each sample's id")
    split_column: Name | None = _column("Split column", "each sample's split: train, val or test")
    group_column: Name | None = _column("Group column", "the groups that accuracy is reported for")
    subject_column: Name | None = _column("Subject column", "the person that each sample belongs to")
    text_column: Name | None = Field(
        None,
        title="Text column",
        description="The column with the texts to classify. If unset, it is a table's one column of free text, if "
        "there are no features beside it.",
    )
    ignore_columns: Names = Field([], title="Columns to ignore", description="These columns are not used as features.")
    category_columns: Names = Field(
        [],
        title="Columns of categories",
        description="Each value in these columns is a category, even if it looks like a number.",
    )
    number_columns: Names = Field(
        [],
        title="Columns of numbers",
        description="These columns are numeric features, even if they look like ids. True is read as 1 and False as 0.",
    )

    def column(self, role: Role) -> str | None:
        """Return the role's column. None means to find it by name, and "" that there is no such column."""
        name: str | None = getattr(self, f"{role}_column")
        return name


# The keys of `[data]` that say how an image becomes a square.
FRAMING = ("image_size", "resize", "crop_share", "interpolation", "resizer")


class DataSpec(ReadOptions):
    image_size: int = Field(
        28, ge=8, le=512, title="Image size", description="Images are resized to a square with this side, in pixels."
    )
    resize: Literal["crop", "crop-floor", "stretch"] | None = Field(
        None,
        title="To a square by",
        description="How an image becomes square. If unset, the model's own way is used, or else `crop`. "
        "`crop-floor` rounds the crop's corner down, as `transformers` does.",
    )
    crop_share: float | None = Field(
        None,
        ge=0.1,
        le=1,
        title="Share kept by the crop",
        description="The share of the resized image's side that the crop keeps: 0.875 is a resize to 256 and a crop "
        "to 224. If unset, it is the model's own share, or else 1.",
    )
    interpolation: Literal["bilinear", "bicubic", "nearest"] | None = Field(
        None,
        title="Interpolation",
        description="The filter for resizing. If unset, it is the model's own filter, or else `bilinear`.",
    )
    resizer: Literal["pillow", "torchvision"] | None = Field(
        None,
        title="Resized by",
        description="The library whose very pixels the model gets. If unset, it is a published model's own. Other "
        "models get a large JPEG file decoded at a lower size first, which is much faster.",
    )
    max_tokens: int | None = Field(
        None,
        ge=4,
        le=32_768,
        title="Tokens of a text, at most",
        description="A longer text loses its end. If unset, it is the most that the model takes.",
    )
    unrelated: str | None = Field(
        None,
        title="Unrelated images",
        description="A folder with any other images, which need no labels. The run measures on up to 200 of them how "
        "many answers change. Give one if the model has classes that the data lacks.",
    )
    classes: Names | None = Field(None, title="Classes", description="Uses only these classes. If unset, all are used.")
    pairing: dict[str, str] | None = Field(
        None,
        description="Creates a shortcut by naming, for each class, the group that most of its training samples come "
        "from. Give a table such as `{ cow = 'grass', cat = 'water' }`, or `nico++`.",
    )
    aligned_share: float = Field(
        0.99,
        ge=0,
        le=1,
        title="Aligned share",
        description="The share of training samples that the shortcut gets right, in `fashion-shortcut` or with a "
        "pairing.",
    )
    train_per_class: int | None = Field(
        None,
        ge=1,
        title="Training samples per class",
        description="Keeps at most this many training samples of each class, for a quicker run.",
    )
    train_ids: Listed = Field(
        [],
        title="Training ids",
        description="The ids of the training samples, or a file that lists them. They replace the data's own split.",
    )
    validation_ids: Listed = Field(
        [],
        title="Validation ids",
        description="The ids of the validation samples, or a file that lists them. They replace the data's own split.",
    )
    test_ids: Listed = Field(
        [],
        title="Test ids",
        description="The ids of the test samples, or a file that lists them. They replace the data's own split.",
    )
    validation_share: float = Field(
        0.1,
        ge=0,
        le=0.4,
        title="Validation share",
        description="The share that is taken from the training data if there is no validation split.",
    )
    test_share: float = Field(
        0.2,
        gt=0,
        le=0.5,
        title="Test share",
        description="The share that is taken from the training data if there is no test split.",
    )

    @model_validator(mode="before")
    @classmethod
    def _the_papers_pairing(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and values.get("pairing") == "nico++":
            return {"aligned_share": NICO_ALIGNED_SHARE, **values, "pairing": dict(NICO_PAIRING)}
        return values

    @field_validator("pairing", mode="before")
    @classmethod
    def _names_to_names(cls, value: object) -> dict[str, str] | None:
        if value and not (isinstance(value, Mapping) and all(type(group) in (str, int) for group in value.values())):
            raise InputError(f"data.pairing: should be 'nico++' or a table such as {{ cow = 'grass' }}, not {value!r}.")
        return {name: str(group) for name, group in value.items()} if isinstance(value, Mapping) and value else None

    def reading(self) -> ReadOptions:
        return ReadOptions(**{key: getattr(self, key) for key in ReadOptions.model_fields})
