"""A labelled set of images, table rows or texts, with its splits."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from unlearn_core.spec.data import Spellings

if TYPE_CHECKING:
    import pyarrow

SPLITS = ("train", "val", "test")
ALIGNED, CONFLICTING = "aligned", "conflicting"

Rows = NDArray[np.int64]
Strings = NDArray[np.str_]


@dataclass(frozen=True, eq=False)
class KeyColumn:
    """A table's column by which a request could name samples or people."""

    values: "pyarrow.Array"  # of text
    is_unique: bool
    may_be_the_id: bool  # it is unique, or it is called a key and has many values


@dataclass(frozen=True, eq=False)
class SampleSet:
    """Row i of every array describes one sample. A row that is in no split is not used."""

    # Images as bytes [n, side, side, 3], perhaps memory-mapped; or float64 [n, features], with NaN for a gap;
    # or texts [n]. It is empty, [n, 0], where a program keeps the inputs itself.
    inputs: NDArray[Any]
    inputs_digest: str
    ids: Strings
    labels: NDArray[np.int64]
    classes: list[str]
    splits: dict[str, Rows]
    groups: Strings | None = None
    subjects: Strings | None = None  # empty where a sample is nobody's
    aliases: Strings | None = None  # another name that a list may use for each sample
    features: list[str] | None = None  # None for images and texts
    cut: tuple[str, ...] = ()  # the splits that were cut here, from what the source gave as training
    columns: dict[str, str] = field(default_factory=dict)  # role -> the column that it came from
    headings: list[str] = field(default_factory=list)  # of all the table's columns
    key_columns: dict[str, KeyColumn] = field(default_factory=dict)
    is_id_chosen: bool = False  # by the user, so that no other column can be meant
    spellings: Spellings = "auto"
    encoding: str | None = None  # of its text files
    class_spellings: dict[str, str] = field(default_factory=dict)  # a spelling that was merged -> its class
    warnings: list[str] = field(default_factory=list)
    # Every file behind the warnings, which name only the first few -> what is wrong with it.
    faults: dict[str, str] = field(default_factory=dict)

    @cached_property
    def digest(self) -> str:
        """Changes when anything that training or evaluation can see changes."""
        content = hashlib.sha256(json.dumps([self.inputs_digest, self.classes]).encode())
        for array in (self.labels, *(self.splits[name] for name in SPLITS)):
            content.update(digest_of(array).encode())
        return content.hexdigest()

    @property
    def noun(self) -> str:
        return "row" if self.features is not None else {1: "text", 2: "sample"}.get(self.inputs.ndim, "image")

    @property
    def are_images(self) -> bool:
        return self.noun == "image"

    @cached_property
    def people(self) -> Strings | None:
        """The subjects, unless they are the classes: a class has to be in every split, and a person in one."""
        if self.subjects is None:
            return None
        known = (self.labels >= 0) & (self.subjects != "")
        pairs = set(zip(self.subjects[known].tolist(), self.labels[known].tolist(), strict=True))
        one_to_one = len(pairs) == len({name for name, _ in pairs}) == len({label for _, label in pairs}) > 1
        return None if one_to_one else self.subjects

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.ids.tolist())}

    def rows_of(self, ids: Iterable[str]) -> Rows | None:
        """Return the rows with these ids, or None if any id is missing."""
        rows = [self._row_of.get(name) for name in ids]
        return None if None in rows else np.array(rows, np.int64)

    def groups_in_turn(self, rows: Rows) -> Rows:
        """Reorders the rows so that a rare group is among the first few."""
        if self.groups is None:
            return rows
        groups, turns = self.groups[rows], np.zeros(len(rows))
        for group in np.unique(groups):
            turns[groups == group] = np.arange((groups == group).sum())
        return rows[np.argsort(turns, kind="stable")]

    def of_classes(self, split: str, labels: list[int], *, invert: bool = False) -> Rows:
        rows = self.splits[split]
        return rows[np.isin(self.labels[rows], labels, invert=invert)]

    def split_names(self) -> Strings:
        names = np.full(len(self.ids), "unused")
        for split, rows in self.splits.items():
            names[rows] = split
        return names


def digest_of(array: NDArray[np.generic]) -> str:
    content = hashlib.sha256(str(array.shape).encode())
    content.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return content.hexdigest()


def blank_images(count: int, side: int) -> NDArray[np.uint8]:
    """Stands in for images that are not decoded, and takes no memory."""
    return np.broadcast_to(np.uint8(0), (count, side, side, 3))


def digest_of_file(path: str) -> str:
    """The SHA-256 of the file's content, in hexadecimal."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
