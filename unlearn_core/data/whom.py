"""Whom a request means. Runs on classifiers, runs on text and ledgers all ask here."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from unlearn_core.data.id_lists import Matches, match_names
from unlearn_core.data.names import Finder, tidy, whole_number
from unlearn_core.data.spellings import may_differ, spelling_key
from unlearn_core.errors import InputError
from unlearn_core.spec.data import Spellings


class PeopleIndex:
    """Finds all of a person's rows by their whole name, in any spelling that cannot be someone else's."""

    def __init__(self, owners: Iterable[str], spellings: Spellings = "auto") -> None:
        self.owners, self.spellings, self._rows = list(owners), spellings, defaultdict[str, list[int]](list)
        for row, name in enumerate(self.owners):
            if name:
                self._rows[name].append(row)

    def find(self, name: str) -> list[int]:
        return self.find_exactly(name) or self.find_loosely(name)

    def find_exactly(self, name: str) -> list[int]:
        return next(filter(None, map(self._rows.get, (name, tidy(name), whole_number(tidy(name))))), [])

    def find_loosely(self, name: str) -> list[int]:
        """Perhaps the rows of several people, who were kept apart."""
        people = [] if self.spellings == "exact" else self._by_key.get(spelling_key(name), [])
        if len(people) == 1 and self.spellings != "merge" and may_differ([name, *people]):
            return []
        return sorted(row for person in people for row in self._rows[person])

    def match(self, names: list[str], key: str) -> Matches:
        """`key` is the setting that listed them."""
        matches = match_names(names, self)
        for name, rows in matches.found.items():
            if len(people := sorted({self.owners[row] for row in rows if row >= 0})) > 1:
                raise InputError(f"{key}: '{name}' could be {' or '.join(people[:3])}. Write it exactly.")
        return matches

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        people = defaultdict(list)
        for name in self._rows:
            people[spelling_key(name)].append(name)
        return people


class AnyOf:
    """Finds a name by the first of several indexes that knows it. It serves to tell names from headings."""

    def __init__(self, indexes: Iterable[Finder]) -> None:
        self._indexes = list(indexes)

    def find(self, name: str) -> list[int]:
        return next(filter(None, (index.find(name) for index in self._indexes)), [])


def rival_readings(taken: Matches, others: Mapping[str, Finder]) -> list[str]:
    """Return those of `others` that know half of the names or more, and would give other rows for them."""
    rivals = []
    for reading, index in others.items():
        theirs = match_names(taken.order, index)
        if len(theirs.found) >= len(theirs.unknown) and any(taken.found.get(k) != v for k, v in theirs.found.items()):
            rivals.append(reading)
    return rivals
