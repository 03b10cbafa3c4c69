"""Names of files, splits and samples, as people write them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

_IMAGE_SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".jpe",
    ".jfif",
    ".png",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".ppm",
    ".pgm",
    ".pbm",
    ".pnm",
    ".heic",
    ".heif",
    ".hif",
    ".avif",
)
IMAGE_KINDS = "JPEG, PNG, BMP, GIF, TIFF, WebP, PPM, HEIC and AVIF"
SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_FLOAT = re.compile(r"(0|[1-9][0-9]{0,14})\.[0-9]+(e\+?[0-9]{1,2})?", re.IGNORECASE)
_INVISIBLE = "\ufeff\u200b\0"


def is_image(name: str) -> bool:
    return name.lower().endswith(_IMAGE_SUFFIXES)


def composed(name: str) -> str:
    """Composed accents, as people type them and unlike macOS stores them, and no bytes that are not text."""
    if name.isascii():
        return name
    return unicodedata.normalize("NFC", name.encode("utf-8", "backslashreplace").decode("utf-8"))


def tidy(text: str) -> str:
    return composed(text).strip().strip(_INVISIBLE).strip()


def as_path(text: str) -> str:
    return text.replace("\\", "/").removeprefix("./")


def folded(heading: str) -> str:
    """`Subject ID`, `subject_id` and `SubjectId` are one heading."""
    return re.sub(r"[\W_]+", "", heading.casefold())


def whole_number(text: str) -> str:
    """17 for the 17.0 that a column of floats leaves. Any other text stays, and so does 007."""
    return str(int(float(text))) if _FLOAT.fullmatch(text) and float(text).is_integer() else text


def is_number(name: str) -> bool:
    """Unlike a word, it can fit a column by chance."""
    plain = whole_number(tidy(name))
    return plain.isascii() and plain.isdecimal()


def split_named_in(name: str) -> str | None:
    """Return the split in a name such as `mnist_train.csv` or `x_test`."""
    found = {SPLIT_WORDS[word] for word in re.split(r"[\W_\d]+", name.lower()) if word in SPLIT_WORDS}
    return found.pop() if len(found) == 1 else None


def split_of_file(path: str) -> str | None:
    """Return the split that the file's name gives, or else its folder's name."""
    return next(filter(None, map(split_named_in, path.split("/")[:-3:-1])), None)


class Finder(Protocol):
    def find(self, name: str) -> list[int]:
        """The rows that the name fits."""


class NameIndex:
    """Finds rows by a name: exactly, or else in any letter case and by the end of a path, even without a suffix."""

    def __init__(self, *columns: Sequence[str]) -> None:
        self._columns = columns
        self._exact: dict[str, list[int]] = defaultdict(list)
        for column in columns:
            for row, name in enumerate(column):
                if row not in self._exact[name][-1:]:
                    self._exact[name].append(row)

    def find(self, name: str) -> list[int]:
        if not name:
            return []
        for spelling in (name, tidy(name), as_path(tidy(name)), whole_number(name)):
            if spelling in self._exact:
                return sorted(set(self._exact[spelling]))
        wanted = _parts(tidy(name))
        ends, files = self._loosely
        # Only a file's path may have been written from further up: the index 5 is not `test/5`.
        found = (ends.get("/".join(wanted)), *(files.get("/".join(wanted[start:])) for start in range(1, len(wanted))))
        return sorted(set(next(filter(None, found), [])))

    @cached_property
    def _loosely(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        """Rows by every end of their names, and the rows of files by their whole paths."""
        ends, files = defaultdict(list), defaultdict(list)
        for column in self._columns:
            for row, name in enumerate(column):
                for spelling in (name, name.rpartition(".")[0]) if is_image(name) else (name,):
                    parts = _parts(spelling)
                    for start in range(len(parts)):
                        ends["/".join(parts[start:])].append(row)
                    if is_image(name):
                        files["/".join(parts)].append(row)
        return ends, files


def _parts(name: str) -> list[str]:
    return re.split("/+", " ".join(as_path(name).casefold().split()))
