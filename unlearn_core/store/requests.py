"""Who asked for which run. Lessons and a classroom's visitors ask by a spec's content, and so share one run of it."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from unlearn_core.store.database import Database

# Beside the visitors and the owner, who is "".
LESSONS = "lessons"


def request_key(spec: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(spec, sort_keys=True).encode()).hexdigest()[:32]


class Requests:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, key: str, asker: str, run_id: str) -> None:
        with self._database.transaction() as connection:
            connection.execute("INSERT OR IGNORE INTO requests VALUES (?, ?, ?)", (key, asker, run_id))

    def runs_for(self, key: str) -> list[str]:
        """List the runs for a key, newest first."""
        return self._column(
            "SELECT id FROM runs WHERE id IN (SELECT run FROM requests WHERE key = ?) ORDER BY rowid DESC", key
        )

    def askers_of(self, run_id: str) -> set[str]:
        """Return who asked for the run and who started it. The machine's owner is ""."""
        query = "SELECT asker FROM requests WHERE run = ?1 UNION SELECT asker FROM runs WHERE id = ?1"
        return set(self._column(query, run_id))

    def runs_of(self, asker: str, limit: int = -1) -> list[str]:
        """List an asker's top-level runs, newest first. The owner's are those that nobody else started."""
        asked = "id IN (SELECT run FROM requests WHERE asker = ?1)"
        own = f"asker = ?1 AND id NOT IN (SELECT run FROM requests WHERE asker = '{LESSONS}')"
        query = f"SELECT id FROM runs WHERE parent IS NULL AND {asked if asker else own} ORDER BY rowid DESC LIMIT ?2"
        return self._column(query, asker, limit)

    def started_for(self, asker: str) -> list[str]:
        """List the runs that an asker started, without those that they only joined."""
        return self._column("SELECT id FROM runs WHERE asker = ?", asker)

    def _column(self, query: str, *values: object) -> list[str]:
        with self._database.transaction() as connection:
            return [row[0] for row in connection.execute(query, values)]
