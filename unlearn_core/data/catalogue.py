"""What a source holds, whatever its layout, before any image is decoded or any split is cut."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from unlearn_core.data import limits
from unlearn_core.data.dataset import KeyColumn, Strings, digest_of
from unlearn_core.data.files import FileTree
from unlearn_core.data.spellings import label_key, merging_note, spelling_key, usual_spellings
from unlearn_core.errors import InputError
from unlearn_core.spec.data import Spellings

# A row -> an image file's content, or its pixels.
ReadImage = Callable[[int], bytes | NDArray[np.uint8]]


@dataclass(frozen=True, eq=False)
class ImageFiles:
    tree: FileTree
    names: list[str]

    @cached_property
    def stamp(self) -> str:
        return self.tree.stamp(self.names)

    @property
    def size(self) -> int:
        return sum(self.tree.files[name].size for name in self.names)

    @contextmanager
    def reader(self) -> Iterator[ReadImage]:
        with self.tree.reader(limits.IMAGE_BYTES) as read:
            yield lambda row: read(self.names[row])


@dataclass(frozen=True, eq=False)
class ImageArray:
    pixels: NDArray[np.uint8]  # [n, height, width], or with three channels last

    @cached_property
    def stamp(self) -> str:
        return digest_of(self.pixels)

    @property
    def size(self) -> int:
        return self.pixels.nbytes

    @contextmanager
    def reader(self) -> Iterator[ReadImage]:
        yield self.pixels.__getitem__


@dataclass(frozen=True, eq=False)
class Features:
    values: NDArray[np.float64]  # [n, names], with NaN for a gap
    names: list[str]  # the columns of numbers, then `column=value` for each category
    categories: dict[str, list[str]]

    @cached_property
    def stamp(self) -> str:
        return digest_of(self.values)

    @property
    def numeric(self) -> list[str]:
        return self.names[: len(self.names) - sum(map(len, self.categories.values()))]

    def means(self) -> dict[str, float]:
        """Return the mean of each numeric column."""
        return {name: float(np.nanmean(self.values[:, column])) for column, name in enumerate(self.numeric)}


@dataclass(frozen=True, eq=False)
class Texts:
    values: NDArray[np.object_]

    @cached_property
    def stamp(self) -> str:
        return hashlib.sha256(json.dumps(self.values.tolist()).encode()).hexdigest()


Images = ImageFiles | ImageArray


@dataclass(frozen=True, eq=False)
class Catalogue:
    layout: str  # in words
    inputs: Images | Features | Texts
    ids: Strings
    class_of: Strings
    classes: list[str]
    split_of: Strings  # train, where the source does not say
    groups: Strings | None = None
    subjects: Strings | None = None
    aliases: Strings | None = None
    columns: list[str] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)  # role -> column
    key_columns: dict[str, KeyColumn] = field(default_factory=dict)
    class_spellings: dict[str, str] = field(default_factory=dict)  # a spelling that was merged -> its class
    warnings: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)  # file -> why it is left out


def with_spellings_merged(catalogue: Catalogue, setting: Spellings) -> Catalogue:
    """Merge different spellings of a class, a group or a person. Ids stay as they are."""
    warnings = list(catalogue.warnings)

    def merged(names: Strings, one: str, many: str, key: Callable[[str], str]) -> tuple[Strings, dict[str, str]]:
        usual = usual_spellings(names.tolist(), setting, one, key)
        warnings.extend(merging_note(usual, one, many))
        return np.array([usual.get(name, name) for name in names.tolist()]) if usual else names, usual

    class_of, others = merged(catalogue.class_of, "class", "classes", label_key)
    classes = [name for name in catalogue.classes if name not in others]
    if others and len(classes) < 2:
        raise InputError(f"data.source: every sample has the class '{classes[0]}' in some spelling, and it takes two.")
    groups, subjects = catalogue.groups, catalogue.subjects
    return replace(
        catalogue,
        class_of=class_of,
        classes=classes,
        class_spellings=others,
        groups=None if groups is None else merged(groups, "group", "groups", label_key)[0],
        subjects=None if subjects is None else merged(subjects, "person", "people", spelling_key)[0],
        warnings=warnings,
    )
