"""The `[data]` table: where the data is, how it is read, and how it is split."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from unlearn_core.errors import InputError
from unlearn_core.spec.base import Listed, Name, Names, Section

BUILT_IN_SOURCES = ("fashion-shortcut", "fashion")
DOWNLOADABLE_SOURCES = ("mnist", "fashion-mnist", "cifar10", "cifar100")

# Biased NICO++, as in CUPID's paper.
NICO_PAIRING = {"bird": "dim", "cat": "water", "cow": "grass", "dog": "outdoor", "lizard": "rock", "sheep": "autumn"}
NICO_ALIGNED_SHARE = 0.995

Role = Literal["label", "path", "id", "split", "group", "subject"]
Layout = Literal["auto", "class", "group/class", "class/group", "subject/class", "class/subject", "file-name"]

Spellings = Literal["auto", "merge", "separate", "exact"]


def _column(title: str, holds: str) -> Any:
    return Field(None, title=title, description=f"Holds {holds}. Unset, it is found by its usual names.")


class ReadOptions(Section):
    """What decides which samples a source holds, and what is known of each."""

    source: str = Field(
        "fashion-shortcut", min_length=1, description="A built-in name, a folder, an archive or a table."
    )
    download: bool = Field(False, description="Fetch mnist, fashion-mnist, cifar10 or cifar100 if it is not here yet.")
    layout: Layout = Field(
        "auto",
        title="Folders are",
        description="What the folders around an image stand for, from the outside in. file-name takes the class from "
        "names like cat_12.jpg.",
    )
    table: Name | None = Field(None, title="Table", description="Which table of a folder or an archive to read.")
    image_folder: str | None = Field(
        None, title="Image folder", description="Where a table's paths start. Unset, beside the table."
    )
    sheet: Name | None = Field(None, title="Sheet", description="Which sheet of a workbook to read.")
    header_row: int | None = Field(
        None, ge=0, le=1000, title="Header row", description="The line that names the columns, or 0 if none does."
    )
    separator: Literal["auto", "comma", "semicolon", "tab", "bar", "space"] = Field(
        "auto", title="Separator", description="What stands between the cells of a line."
    )
    decimal: Literal["auto", "point", "comma"] = Field(
        "auto", title="Decimal mark", description="Settles whether 1,234 is a little over one, or over a thousand."
    )
    encoding: str | None = Field(
        None, title="Encoding", description="For text that is not UTF-8 and has no byte-order mark, such as cp1252."
    )
    spellings: Spellings = Field(
        "auto",
        title="Similar spellings",
        description="Of people, classes and groups that differ only in case, spacing or Unicode form. auto merges "
        "them, and asks where they may be distinct; merge and separate answer that; exact merges none.",
    )
    label_column: Name | None = _column("Label column", "each sample's class")
    path_column: Name | None = _column("Path column", "each image's file")
    id_column: Name | None = _column("Id column", "a name for each sample")
    split_column: Name | None = _column("Split column", "train, val or test")
    group_column: Name | None = _column("Group column", "what accuracy is broken down by")
    subject_column: Name | None = _column("Subject column", "the person that each sample belongs to")
    ignore_columns: Names = Field([], title="Columns to ignore", description="They are not used as features.")
    category_columns: Names = Field(
        [], title="Columns of categories", description="Each value is a category, even if it looks like a number."
    )
    number_columns: Names = Field(
        [], title="Columns of numbers", description="They are features, even if they look like keys. True is 1."
    )

    def column(self, role: Role) -> str | None:
        """None to find it by name, and empty for no such column."""
        name: str | None = getattr(self, f"{role}_column")
        return name


class DataSpec(ReadOptions):
    image_size: int = Field(
        28, ge=8, le=512, title="Image size", description="Images are scaled and cropped to a square of this side."
    )
    resize: Literal["crop", "stretch"] | None = Field(
        None, title="To a square by", description="Unset, the model's own way, or else cropping."
    )
    crop_share: float | None = Field(
        None,
        ge=0.1,
        le=1,
        title="Share kept by the crop",
        description="0.875 is a resize to 256 and a crop to 224. Unset, the model's own, or else all.",
    )
    interpolation: Literal["bilinear", "bicubic", "nearest"] | None = Field(
        None, title="Interpolation", description="Unset, the model's own, or else bilinear."
    )
    classes: Names | None = Field(None, title="Classes", description="Use only these classes.")
    pairing: dict[str, str] | None = Field(
        None, description="Makes a shortcut: class -> the group that it is mostly trained in. Or 'nico++'."
    )
    aligned_share: float = Field(
        0.99,
        ge=0,
        le=1,
        title="Aligned share",
        description="For fashion-shortcut or a pairing: the share of training samples that the shortcut gets right.",
    )
    train_per_class: int | None = Field(
        None, ge=1, title="Training samples per class", description="Keep at most this many, for a quicker run."
    )
    train_ids: Listed = Field([], title="Training ids", description="A file that lists the training samples.")
    validation_ids: Listed = Field([], title="Validation ids", description="A file that lists the validation samples.")
    test_ids: Listed = Field([], title="Test ids", description="A file that lists the test samples.")
    validation_share: float = Field(
        0.1, ge=0, le=0.4, title="Validation share", description="Cut from training if the data has no such split."
    )
    test_share: float = Field(
        0.2, gt=0, le=0.5, title="Test share", description="Cut from training if the data has no such split."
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
