"""The SQLite file: its schema, its format version, and short connections to it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

from unlearn_core.errors import RunError

FORMAT = 1

_SCHEMA = f"""
BEGIN;
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    parent TEXT,
    status TEXT NOT NULL,
    created REAL NOT NULL,
    detached INTEGER NOT NULL,  -- served by the queue, and not by the process that created it
    asker TEXT NOT NULL DEFAULT '',  -- the classroom's visitor or the lessons, if it was started for them
    turn INTEGER NOT NULL DEFAULT 0, -- the queue serves low turns first
    process TEXT,               -- JSON: the id and start time of the process that runs it
    cancel_requested REAL,
    error TEXT,
    spec TEXT NOT NULL,
    progress TEXT,
    findings TEXT NOT NULL DEFAULT '{{}}',
    traces TEXT NOT NULL DEFAULT '{{}}'
);
CREATE INDEX runs_by_status ON runs (status, created);
CREATE TABLE requests (key TEXT NOT NULL, asker TEXT NOT NULL, run TEXT NOT NULL, PRIMARY KEY (key, asker, run));
CREATE INDEX requests_by_run ON requests (run);
CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


def unusable(home: Path, cause: object) -> RunError:
    return RunError(
        f"The store in {home} cannot be used: {cause}. Set UNLEARN_LAB_HOME to a writable folder on a local disk."
    )


class Database:
    """Connections last for one transaction, so that any thread or process can use one object."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with FileLock(path.with_suffix(".lock")), self.transaction() as connection:
            found = connection.execute("PRAGMA user_version").fetchone()[0]
            if found > FORMAT:
                raise RunError(
                    f"The store in {path.parent} has format {found}, and this version reads up to {FORMAT}. "
                    "Update Unlearn Lab, or set UNLEARN_LAB_HOME to another folder."
                )
            if found == 0:
                # Where WAL is not supported, SQLite keeps its rollback journal.
                connection.execute("PRAGMA journal_mode = WAL")
                connection.executescript(_SCHEMA)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=30)) as connection, connection:
                connection.row_factory = sqlite3.Row
                yield connection
        except sqlite3.DatabaseError as error:
            raise unusable(self._path.parent, error) from error
