"""The rows that a ledger still holds, and which of them a request names."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unlearn_core.data.id_lists import ID_HEADINGS, match_list, typed_names
from unlearn_core.data.names import NameIndex, as_path, tidy, whole_number
from unlearn_core.errors import InputError
from unlearn_core.ledger.folder import LedgerFolder
from unlearn_core.ledger.records import Book
from unlearn_core.wording import counted, some_of

# One id, several, or a `Path` to a file that lists them.
Ids = str | int | os.PathLike[str] | Iterable[str | int]

_GONE = -1


class Typed(str):
    """Ids as they are typed into a box: one a line, or between commas."""


@dataclass(frozen=True, eq=False)
class KeptRows:
    ids: list[str]
    aliases: list[str]  # empty where a row has none of its own
    labels: NDArray[np.int64]

    @classmethod
    def stored_in(cls, arrays: Mapping[str, NDArray[Any]]) -> "KeptRows":
        ids, aliases = json.loads(arrays["names"].tobytes())
        return cls(ids, aliases, arrays["labels"])

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"names": np.frombuffer(json.dumps([self.ids, self.aliases]).encode(), np.uint8), "labels": self.labels}

    def without(self, rows: list[int]) -> "KeptRows":
        staying = np.delete(np.arange(len(self.ids)), rows).tolist()
        return KeptRows(
            [self.ids[row] for row in staying], [self.aliases[row] for row in staying], self.labels[staying]
        )


@dataclass(frozen=True)
class Named:
    rows: list[int]
    fingerprints: list[str]  # of every name that those rows went by
    already_deleted: int


class LedgerIndex(NameIndex):
    """Only whole ids, in their own letter case: a loose match could delete someone else. Deleted ones stay known."""

    def __init__(self, rows: KeptRows, book: Book) -> None:
        super().__init__(rows.ids, rows.aliases)
        self._terms, self._gone = book.terms, {mark for entry in book.entries for mark in entry.fingerprints}

    def find(self, name: str) -> list[int]:
        for spelling in filter(None, (name, tidy(name), as_path(tidy(name)), whole_number(tidy(name)))):
            if spelling in self._exact:
                return self._exact[spelling]
            if self._terms.fingerprint(spelling) in self._gone:
                return [_GONE]
        return []


def named_rows(ids: Ids, rows: KeptRows, book: Book, *, allow_empty_class: bool) -> Named:
    """Refuses the whole request if any of it is unclear: a deletion cannot be undone."""
    index = LedgerIndex(rows, book)
    matches = match_list(_listed(typed_names(ids, index) if isinstance(ids, Typed) else ids), index, ID_HEADINGS, "ids")
    if matches.unknown:  # with no "did you mean", which would point to someone else
        raise InputError(
            f"Nothing was deleted: the ledger never had {counted(len(matches.unknown), 'id')} of the list: "
            f"{some_of(matches.unknown, 20)}. Its ids are {book.terms.ids}, such as '{rows.ids[0]}', and have to be "
            "written whole, with their letter case and leading zeros. It holds only the rows that it trained on."
        )
    present = [found for found in matches.found.values() if found != [_GONE]]
    chosen = sorted({row for found in present for row in found})
    if len(chosen) == len(rows.ids):
        raise InputError("Nothing was deleted: no row would be left. To be rid of all of them, discard the ledger.")
    emptied = np.setdiff1d(rows.labels[chosen], np.delete(rows.labels, chosen))
    if len(emptied) and not allow_empty_class:
        raise InputError(
            f"Nothing was deleted: this would leave no row of {some_of([book.terms.classes[it] for it in emptied])}, "
            "whose name and output stay in every release. To go ahead, allow an empty class (--allow-empty-class)."
        )
    names = {name for row in chosen for name in (rows.ids[row], rows.aliases[row]) if name}
    return Named(chosen, sorted(map(book.terms.fingerprint, names)), len(matches.found) - len(present))


def kept_rows(folder: LedgerFolder) -> KeptRows:
    with folder.locked():
        return KeptRows.stored_in({name: folder.array(name) for name in ("names", "labels")})


def first_id(folder: LedgerFolder) -> str:
    return kept_rows(folder).ids[0]


def _listed(ids: Ids) -> str | list[str]:
    if isinstance(ids, os.PathLike):
        return os.fspath(ids)
    given: Any = ids.tolist() if hasattr(ids, "tolist") else ids
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
    if not names or not all(isinstance(name, str | int | np.integer) and not isinstance(name, bool) for name in names):
        raise InputError("ids: give at least one, as text or a whole number, or a Path to a file that lists them.")
    return [str(name) for name in names]
