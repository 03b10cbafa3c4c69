"""The SQLite file: its schema, its format version, and short connections to it."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from unlearn_core.errors import RunError
from unlearn_core.store.disk import disk_full, remove, unusable, writing_to

FORMAT = 1
# Kept in a file that is given up when the disk fills, so that a run can still record its end, or be deleted.
_RESERVE_BYTES = 2**20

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
    imported REAL,              -- when it came from an exported file
    files TEXT,                 -- JSON: each file's size and SHA-256, once the run is done
    spec TEXT NOT NULL,
    progress TEXT,
    findings TEXT NOT NULL DEFAULT '{{}}',
    traces TEXT NOT NULL DEFAULT '{{}}'
);
CREATE INDEX runs_by_status ON runs (status, created);
CREATE INDEX runs_by_parent ON runs (parent);
CREATE TABLE requests (key TEXT NOT NULL, asker TEXT NOT NULL, run TEXT NOT NULL, PRIMARY KEY (key, asker, run));
CREATE INDEX requests_by_run ON requests (run);
CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Database:
    """Connections last for one transaction, so that any thread or process can use one object."""

    def __init__(self, path: Path) -> None:
        self._path, self._home, self._reserve = path, path.parent, path.with_name("reserve")
        if not self._format_at_a_look():
            with writing_to(self._home), FileLock(path.with_suffix(".lock")), self.transaction() as connection:
                if not self._format(connection):
                    # Where WAL is not supported, SQLite keeps its rollback journal.
                    connection.execute("PRAGMA journal_mode = WAL")
                    connection.executescript(_SCHEMA)
        if not self._reserve.exists() and self._free() > 4 * _RESERVE_BYTES:
            with suppress(OSError):
                self._reserve.write_bytes(os.urandom(_RESERVE_BYTES))  # zeros may take no room

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        if self._is_full():
            remove(self._reserve)
        try:
            with closing(self._connect()) as connection, connection:
                connection.row_factory = sqlite3.Row
                connection.text_factory = lambda content: content.decode("utf-8", "replace")  # one row may be damaged
                connection.execute("PRAGMA secure_delete = ON")  # a deleted run's spec may name people
                yield connection
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from error

    def faults(self) -> list[str]:
        with self.transaction() as connection:
            return [row[0] for row in connection.execute("PRAGMA integrity_check(5)") if row[0] != "ok"]

    def damaged(self, cause: object) -> RunError:
        return RunError(
            f"The record of the runs, {self._path}, is damaged: {cause}. Restore it from a backup, or move it away to "
            "start an empty one. The runs' files and the ledgers stay as they are."
        )

    def _connect(self) -> sqlite3.Connection:
        """Even reading takes a file beside the database. Where none can be made, it is read as it lies."""
        try:
            return self._opened("mode=rwc")
        except sqlite3.OperationalError:
            if self._has_log() or not self._path.exists() or (os.access(self._home, os.W_OK) and not self._is_full()):
                raise
            return self._opened("immutable=1")

    def _opened(self, how: str) -> sqlite3.Connection:
        # With an empty authority, which is how SQLite takes a Windows share.
        path = self._path.absolute().as_uri().removeprefix("file:").replace("///", "/", 1)
        connection = sqlite3.connect(f"file://{path}?{how}", timeout=30, uri=True)
        try:
            self._format(connection)  # each time, since a later version may have taken the store over meanwhile
        except BaseException:
            connection.close()
            raise
        return connection

    def _format_at_a_look(self) -> int:
        """Writes nothing, so that a store of a later version is left exactly as it is. 0 if in doubt."""
        with suppress(sqlite3.DatabaseError):
            if self._path.exists():
                with closing(self._opened("mode=ro" if self._has_log() else "immutable=1")) as connection:
                    return self._format(connection)
        return 0

    def _format(self, connection: sqlite3.Connection) -> int:
        found: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if found > FORMAT:
            raise RunError(
                f"The store in {self._home} has format {found}, and this version reads up to {FORMAT}. "
                "Update Unlearn Lab, or set UNLEARN_LAB_HOME to another folder."
            )
        return found

    def _explained(self, error: sqlite3.DatabaseError) -> RunError:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return self.damaged(error)
        if name == "SQLITE_FULL" or self._is_full():
            remove(self._reserve)  # a quota does not show in the free space
            return disk_full(self._home)
        return unusable(self._home, "it is read-only" if name.startswith("SQLITE_READONLY") else error)

    def _has_log(self) -> bool:
        with suppress(OSError):
            return self._path.with_name(f"{self._path.name}-wal").stat().st_size > 0
        return False

    def _is_full(self) -> bool:
        return self._free() < _RESERVE_BYTES / 8

    def _free(self) -> int:
        with writing_to(self._home):
            return shutil.disk_usage(self._home).free
