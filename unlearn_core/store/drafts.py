"""What each user of the app has typed and not launched yet. It is kept among the database's notes."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from unlearn_core.store.database import Database

_START = "draft/"


def draft_key(owner: str, name: str = "") -> str:
    return f"{_START}{owner}/{name}"


class Drafts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self, start: str = _START) -> dict[str, dict[str, Any]]:
        """Those whose key starts so, without any that are damaged."""
        with self._database.transaction() as connection:
            query = "SELECT key, value FROM notes WHERE key >= ?1 AND key < ?1 || char(1114111)"
            rows = connection.execute(query, (start,)).fetchall()
        found = {}
        for key, value in rows:
            with suppress(ValueError, TypeError):
                found[key] = dict(json.loads(value))
        return found

    def write(self, key: str, record: dict[str, Any]) -> None:
        with self._database.transaction() as connection:
            connection.execute("REPLACE INTO notes VALUES (?, ?)", (key, json.dumps(record)))

    def discard(self, keys: Iterable[str]) -> None:
        with self._database.transaction() as connection:
            connection.executemany("DELETE FROM notes WHERE key = ?", [(key,) for key in keys])

    def naming(self, names: Iterable[str], source: str, *, of_classes: bool) -> list[str]:
        """The drafts that list one of these people, or list such a sample or a file of names on this source."""
        wanted, forms = set(map(_folded, names)), ("subjects", "ids", *["classes"] * of_classes)

        def names_any(record: dict[str, Any]) -> bool:
            tables = list(_tables_in(record))
            is_on_source = any(table.get("source") == source for table in tables)
            lists = (table.get(form) for table in tables for form in (forms if is_on_source else forms[:1]))
            return any(
                is_on_source if isinstance(listed, str) else not wanted.isdisjoint(map(_folded, listed))
                for listed in lists
                if listed and isinstance(listed, str | list)
            )

        return [key for key, record in self.all().items() if names_any(record)]


def _folded(name: object) -> str:
    return " ".join(str(name).casefold().split())


def _tables_in(value: object) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        for inner in value.values():
            yield from _tables_in(inner)
