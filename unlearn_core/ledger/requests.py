"""Which of a ledger's rows a request names. A deletion cannot be undone, so any doubt refuses all of it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from unlearn_core.data.id_lists import (
    ID_HEADINGS,
    PEOPLE_HEADINGS,
    ListOptions,
    Matches,
    headings_like,
    listed_names,
    match_names,
    require_own_heading,
    typed_names,
)
from unlearn_core.data.names import NameIndex, as_path, folded, is_number, tidy, whole_number
from unlearn_core.data.spellings import spelling_key
from unlearn_core.data.whom import AnyOf, PeopleIndex
from unlearn_core.errors import Ambiguous, InputError
from unlearn_core.ledger.records import Book
from unlearn_core.ledger.rows import Headings, KeptRows, People
from unlearn_core.wording import counted, some_of

# One name, several, or a `Path` to a file that lists them.
Ids = str | int | os.PathLike[str] | Iterable[str | int]
By = Literal["id", "person"]
NOUNS = {"id": ("id", "ids"), "person": ("person", "people")}

_GONE = -1


class Typed(str):
    """Names as they are typed into a box: one a line, or between commas."""


@dataclass(frozen=True)
class Named:
    asked: list[str]
    by: By
    rows: list[int]
    fingerprints: list[str]  # of every name that goes with those rows
    already_deleted: int


class _Ids(NameIndex):
    """Only whole ids, in their own letter case: a loose match could delete someone else. Deleted ones stay known."""

    def __init__(self, rows: KeptRows, book: Book) -> None:
        super().__init__(rows.ids, rows.aliases)
        self._terms, self._gone = book.terms, book.fingerprints()

    def find(self, name: str) -> list[int]:
        for spelling in filter(None, (name, tidy(name), as_path(tidy(name)), whole_number(tidy(name)))):
            if spelling in self._exact:
                return self._exact[spelling]
            if self._terms.fingerprint(spelling) in self._gone:
                return [_GONE]
        return []


class _People(PeopleIndex):
    """Deleted people stay known, and come before anyone whose name is only similar."""

    def __init__(self, people: People, book: Book) -> None:
        super().__init__(people.owners, people.spellings)
        self._terms, self._gone = book.terms, book.fingerprints()

    def find(self, name: str) -> list[int]:
        exact, loose = ([_GONE] * (mark in self._gone) for mark in self.fingerprints(whole_number(tidy(name))))
        return (
            self.find_exactly(name) or exact or (loose if self.spellings != "exact" else []) or self.find_loosely(name)
        )

    def fingerprints(self, name: str) -> tuple[str, str]:
        """Of this spelling, and of all. They start in a way that no id can."""
        return self._terms.fingerprint(f"\0person {name}"), self._terms.fingerprint(f"\0anyone {spelling_key(name)}")


def named_rows(
    ids: Ids,
    rows: KeptRows,
    book: Book,
    *,
    by: str | None = None,
    column: str | None = None,
    encoding: str | None = None,
    allow_empty_class: bool = False,
) -> Named:
    if by not in (None, *get_args(By)):
        raise Ambiguous("by", f"{by!r} is not known.", get_args(By))
    by_id, people = _Ids(rows, book), rows.people and _People(rows.people, book)
    known = rows.headings or Headings()
    if by == "person" and not people:
        raise InputError(
            "Nothing was deleted: this ledger does not know whose its rows are. Delete by id, or make a new ledger "
            "with data.subject_column."
        )
    own = {"id": known.id, "person": rows.people.column if rows.people else ""}
    # Where each row is a person, people go by their rows' ids too.
    is_open = by is None or (by == "person" and known.rows_are_people and not book.terms.has_row_numbers)
    ways = ["id", "person"] if is_open and people else [by or "id"]
    index = AnyOf(people if way == "person" and people else by_id for way in ways)
    usual = [rank for way in ways[::-1] for rank in (PEOPLE_HEADINGS if way == "person" else ID_HEADINGS)]
    options = ListOptions(encoding, "encoding", column and str(column), "column", [own[way] for way in ways], known.all)
    listed = _listed(typed_names(ids, index) if isinstance(ids, Typed) else ids)
    names, heading = listed_names(listed, index, usual, "ids", options)

    readings: dict[By, Matches] = {"id": match_names(names, by_id)} if "id" in ways else {}
    if people and "person" in ways:
        readings["person"] = people.match(names, "ids")
    way = _one_reading(readings, heading, own, book)
    matches = readings[way]
    require_own_heading(names, heading, "ids", replace(options, own=[own[way]]))
    if matches.unknown:
        hint = matches.heading_hint(listed, heading, "column")
        raise InputError(f"Nothing was deleted: {_unknown(matches, way, rows, book)}{hint}")
    present = [found for found in matches.found.values() if found != [_GONE]]
    chosen = sorted({row for found in present for row in found})
    _check_what_is_left(rows, chosen, book, allow_empty_class=allow_empty_class)
    marks = {book.terms.fingerprint(name) for row in chosen for name in (rows.ids[row], rows.aliases[row]) if name}
    if people:
        gone = set(people.owners) - set(np.delete(np.array(people.owners, object), chosen)) - {""}
        marks |= {mark for name in gone for mark in people.fingerprints(name)}
    return Named(list(matches.found), way, chosen, sorted(marks), len(matches.found) - len(present))


def _one_reading(readings: dict[By, Matches], heading: str, own: dict[str, str], book: Book) -> By:
    fitting = [way for way, matches in readings.items() if matches.found]
    # A number that is nobody's may be a slip, and must not pass for a row's.
    if len(readings) < 2 or (len(fitting) < 2 and not (fitting == ["id"] and book.terms.has_row_numbers)):
        return next(iter(fitting or readings))
    ids, people = readings["id"], readings["person"]
    if ids.found == people.found:
        return "id"
    headed = [way for way in readings if any(folded(heading) in rank for rank in headings_like([own[way]]))]
    if len(headed) == 1:
        return headed[0]
    # A name that only one reading knows settles it, unless a slip in a number could be the cause.
    whole = [way for way in fitting if not readings[way].unknown]
    if len(whole) == 1 and not any(is_number(name) for name in ids.order):
        return whole[0]
    sizes = {way: len({row for found in readings[way].found.values() for row in found} - {_GONE}) for way in readings}
    labels = {
        "id": f"Ids, which are {book.terms.ids}: {counted(sizes['id'], 'row')}",
        "person": f"People, by {own['person'] or 'their folders'}: {counted(sizes['person'], 'row')}",
    }
    cause = f"nothing was deleted, since {some_of(ids.order, 3)} could be ids ({book.terms.ids}) or people."
    raise Ambiguous("by", cause, labels, labels)


def _unknown(matches: Matches, way: By, rows: KeptRows, book: Book) -> str:
    """With no "did you mean", which would point to someone else."""
    listed = f"{counted(len(matches.unknown), *NOUNS[way])} of the list: {some_of(matches.unknown, 20)}"
    return (
        f"the ledger never had {listed}. Its ids are {book.terms.ids}, such as '{rows.ids[0]}', and have to be written "
        "whole, with their letter case and leading zeros. It holds only the rows that it trained on."
    )


def _check_what_is_left(rows: KeptRows, chosen: list[int], book: Book, *, allow_empty_class: bool) -> None:
    if len(chosen) == len(rows.ids):
        raise InputError("Nothing was deleted: no row would be left. To be rid of all of them, discard the ledger.")
    emptied = np.setdiff1d(rows.labels[chosen], np.delete(rows.labels, chosen))
    if len(emptied) and not allow_empty_class:
        raise InputError(
            f"Nothing was deleted: this would leave no row of {some_of([book.terms.classes[it] for it in emptied])}, "
            "whose name and output stay in every release. To go ahead, allow an empty class (--allow-empty-class)."
        )


def _listed(ids: Ids) -> str | list[str]:
    if isinstance(ids, os.PathLike):
        return os.fspath(ids)
    given: Any = ids.tolist() if hasattr(ids, "tolist") else ids
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
    if not names or not all(isinstance(name, str | int | np.integer) and not isinstance(name, bool) for name in names):
        raise InputError("ids: give at least one, as text or a whole number, or a Path to a file that lists them.")
    return [str(name) for name in names]
