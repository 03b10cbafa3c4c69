"""The home folder, and the parts of the store that live in it."""

import json
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from unlearn_core.store.cache import StageCache
from unlearn_core.store.database import Database
from unlearn_core.store.disk import listing, unusable, writing_to
from unlearn_core.store.drafts import Drafts
from unlearn_core.store.requests import Requests
from unlearn_core.store.runs import Runs

_DATABASE = "lab.sqlite"


def default_home() -> Path:
    chosen = os.environ.get("UNLEARN_LAB_HOME")
    return Path(chosen).expanduser() if chosen else _usual_home()


def _usual_home() -> Path:
    return user_data_path("unlearn-lab", appauthor=False)


def _keep_private(home: Path) -> None:
    """It holds people's names. A folder that the user has other things in, or has chosen to share, stays as it is."""
    is_new = not (home / _DATABASE).exists()
    with suppress(OSError):  # another's folder, or a disk without permissions
        if home == _usual_home().resolve() or (is_new and not listing(home)):
            home.chmod(stat.S_IMODE(home.stat().st_mode) & ~0o077)
        elif is_new:
            for name in ("runs", "cache", "uploads", "downloads", "ledgers"):
                (home / name).mkdir(0o700, exist_ok=True)
            for name in ("worker.log", _DATABASE):
                (home / name).touch(0o600)


class Store:
    def __init__(self, home: Path | None = None) -> None:
        self.home = (home or default_home()).resolve()
        with writing_to(self.home):
            self.home.mkdir(0o700, parents=True, exist_ok=True)
            _keep_private(self.home)
            self._database = Database(self.home / _DATABASE)
        for part in ("runs", "cache"):
            with suppress(OSError):  # a store that cannot be written can still be read
                (self.home / part).mkdir(exist_ok=True)
        self.runs = Runs(self._database, self.home / "runs")
        self.requests, self.drafts = Requests(self._database), Drafts(self._database)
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
