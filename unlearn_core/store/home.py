"""The home folder, and the parts of the store that live in it."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from unlearn_core.store.cache import StageCache
from unlearn_core.store.database import Database
from unlearn_core.store.disk import unusable, writing_to
from unlearn_core.store.requests import Requests
from unlearn_core.store.runs import Runs


def default_home() -> Path:
    chosen = os.environ.get("UNLEARN_LAB_HOME")
    return Path(chosen).expanduser() if chosen else user_data_path("unlearn-lab", appauthor=False)


class Store:
    def __init__(self, home: Path | None = None) -> None:
        self.home = (home or default_home()).resolve()
        with writing_to(self.home):
            self.home.mkdir(parents=True, exist_ok=True)
            self._database = Database(self.home / "lab.sqlite")
        for part in ("runs", "cache"):
            with suppress(OSError):  # a store that cannot be written can still be read
                (self.home / part).mkdir(exist_ok=True)
        self.runs = Runs(self._database, self.home / "runs")
        self.requests = Requests(self._database)
        self.cache = StageCache(self.home / "cache")
        self.uploads, self.downloads = self.home / "uploads", self.home / "downloads"
        self.ledgers = self.home / "ledgers"

    def note(self, key: str) -> Any:
        """Something small that one process left for others, such as a measured speed. Safe to lose."""
        with self._database.transaction() as connection:
            row = connection.execute("SELECT value FROM notes WHERE key = ?", (key,)).fetchone()
        with suppress(ValueError):
            return json.loads(row["value"]) if row else None
        return None

    def set_note(self, key: str, value: object) -> None:
        with self._database.transaction() as connection:
            connection.execute("REPLACE INTO notes VALUES (?, ?)", (key, json.dumps(value)))

    def check_database(self) -> None:
        """Reads all of it."""
        if faults := self._database.faults():
            raise self._database.damaged(faults[0])

    def require_writable(self) -> None:
        if not all(os.access(path, os.W_OK) for path in (self.home, self.cache.folder, self.runs.folders.root)):
            raise unusable(self.home, "it is read-only")
