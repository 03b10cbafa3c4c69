"""The record of every run. Queued runs are the queue.

A run's process holds the run's file lock, which the system frees when the process dies. So a run that is `running`
while its lock is free was interrupted, and whoever reads it next records that.
"""

import json
import secrets
import shutil
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from filelock import FileLock, Timeout

from unlearn_core.errors import InputError
from unlearn_core.store.database import Database
from unlearn_core.store.files import Folder, replacing
from unlearn_core.store.headlines import COLUMNS, Headline, headline
from unlearn_core.store.result import Progress, Result, Status

MAX_NAME_LENGTH = 120
_INTERRUPTED = "Its process ended before the run did. Repeating it reuses the stages that were finished."
_UNDER_WAY = "This study is still under way. Wait for it, or cancel it first."
_WITHOUT_TRACES = "id, name, kind, parent, status, created, error, spec, progress, findings, '{}' AS traces"

# Start-time fair queueing: a run joins the round that is being served, or the one after its asker's last run.
_NEXT_TURN = """max(
    (SELECT coalesce(min(turn), (SELECT max(turn) + 1 FROM runs), 0) FROM runs
        WHERE detached AND status IN ('queued', 'running')),
    (SELECT coalesce(max(turn) + 1, 0) FROM runs WHERE asker = :asker)
)"""


class Work(NamedTuple):
    """A detached run that is queued or running."""

    id: str
    status: Status
    cancel_requested: float | None
    process: tuple[int, float] | None
    device: str


class Launch(NamedTuple):
    """What a queued run takes along from the process that submitted it."""

    variables: dict[str, str]
    plugins: list[str]
    ray: str | None = None
    asker: str = ""
    most_seconds: float | None = None


class Runs:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database, self._folder = database, folder

    def files(self, run_id: str) -> Folder:
        return Folder(self._folder / run_id)

    def derived(self, run_id: str) -> Folder:
        """For what screens have had worked out later, and can have worked out again."""
        path = self._folder / run_id / "derived"
        with suppress(OSError):
            path.mkdir(exist_ok=True)
        return Folder(path)

    def enqueue(self, spec: Mapping[str, Any], name: str, launch: Launch | None = None) -> str:
        run_id, launch = self._new_folder(), launch or Launch({}, [])
        self._write_launch(run_id, launch)
        self._insert(run_id, spec, name, "queued", asker=launch.asker)
        return run_id

    def requeue(self, run_id: str, spec: Mapping[str, Any], launch: Launch) -> None:
        """Puts a study that has ended back in the queue, with what it has found."""
        with self._idle(run_id):
            self._write_launch(run_id, launch)
            self._reopen(run_id, spec, "queued")

    @contextmanager
    def restart(self, run_id: str, spec: Mapping[str, Any]) -> Iterator[str]:
        """The same for this process, to which the study belongs until the block ends."""
        with self._idle(run_id):
            self._reopen(run_id, spec, "running")
            yield run_id

    def launch_of(self, run_id: str) -> Launch:
        with suppress(OSError):  # it was just deleted
            return Launch(*json.loads((self._folder / run_id / "launch.json").read_text(encoding="utf-8")))
        return Launch({}, [])

    @contextmanager
    def start(self, spec: Mapping[str, Any], name: str, parent: str | None = None) -> Iterator[str]:
        """A new run that belongs to this process until the block ends."""
        run_id = self._new_folder()
        with self._lock(run_id):
            self._insert(run_id, spec, name, "running", parent)
            yield run_id

    @contextmanager
    def claim(self, run_id: str) -> Iterator[bool]:
        """Take a run from the queue. False if it was cancelled or deleted in the meantime."""
        process = psutil.Process()
        with self._lock(run_id):
            identity = json.dumps([process.pid, process.create_time()])
            yield self._update(run_id, "status = 'running', process = ?", identity, only_if="status = 'queued'")

    def report(self, run_id: str, progress: Progress, traces: Mapping[str, Any] | None = None) -> bool:
        """Store progress. False if the run should stop."""
        encoded = None if traces is None else json.dumps(traces)
        change = "progress = ?, traces = coalesce(?, traces)"
        return self._update(run_id, change, progress.model_dump_json(), encoded, only_if="cancel_requested IS NULL")

    def record(self, run_id: str, findings: Mapping[str, Any], traces: Mapping[str, Any]) -> None:
        self._update(run_id, "findings = ?, traces = ?", json.dumps(findings), json.dumps(traces))

    def findings(self, run_id: str) -> dict[str, Any]:
        rows = self._select("SELECT findings FROM runs WHERE id = ?", run_id)
        return dict(json.loads(rows[0]["findings"])) if rows else {}

    def finish(self, run_id: str, status: Status, error: str | None = None) -> None:
        change = "status = ?, error = ?, progress = NULL"
        self._update(run_id, change, status, error, only_if="status IN ('queued', 'running')")

    def cancel(self, run_id: str) -> None:
        """A queued run ends at once. A running one is asked to stop."""
        change = (
            "cancel_requested = coalesce(cancel_requested, ?), "
            "status = CASE status WHEN 'queued' THEN 'cancelled' ELSE status END"
        )
        self._update(run_id, change, time.time(), only_if="status IN ('queued', 'running')")

    def rename(self, run_id: str, name: str) -> None:
        name = " ".join(name.split())
        if not 0 < len(name) <= MAX_NAME_LENGTH:
            raise InputError(f"A run's name should have 1 to {MAX_NAME_LENGTH} characters.")
        self._update(run_id, "name = ?", name)

    def delete(self, run_id: str) -> None:
        """Removes the run, the runs inside it, and their files. Cached stages stay, since other runs share them."""
        run_id = self.get(run_id).id
        with self._database.transaction() as connection:
            if not connection.execute("DELETE FROM runs WHERE id = ? AND status != 'running'", (run_id,)).rowcount:
                raise InputError("This run is still running. Cancel it first.")
        for (child,) in self._select("SELECT id FROM runs WHERE parent = ?", run_id):
            self.delete(child)
        shutil.rmtree(self._folder / run_id, ignore_errors=True)
        with suppress(OSError):
            Path(self._lock(run_id).lock_file).unlink()

    def get(self, run_id: str) -> Result:
        """By its id, or by a start of its id that no other run has."""
        self._notice_interruptions()
        rows = self._select("SELECT * FROM runs WHERE id >= ? AND id < ? LIMIT 2", run_id, f"{run_id}\U0010ffff")
        if not rows or not run_id:
            raise InputError(f"There is no run '{run_id}'. `unlearn-lab runs` lists the runs.")
        if len(rows) > 1:
            raise InputError(f"Several runs start with '{run_id}'. Give more of the id.")
        return _result(rows[0])

    def newest(self, limit: int = -1, *, children: bool = True) -> list[Result]:
        """Newest first, without their traces."""
        self._notice_interruptions()
        query = f"SELECT {_WITHOUT_TRACES} FROM runs WHERE ? OR parent IS NULL ORDER BY rowid DESC LIMIT ?"
        rows = self._select(query, children, limit)
        return [_result(row) for row in rows]

    def headlines(self, *, children: bool = True) -> list[Headline]:
        """Newest first."""
        self._notice_interruptions()
        query = f"SELECT {COLUMNS} FROM runs WHERE ? OR parent IS NULL ORDER BY rowid DESC"
        return list(map(headline, self._select(query, children)))

    def several(self, run_ids: Iterable[str]) -> list[Result]:
        """Those that still exist, newest first, without their traces."""
        query = f"SELECT {_WITHOUT_TRACES} FROM runs WHERE id IN (SELECT value FROM json_each(?)) ORDER BY rowid DESC"
        return list(map(_result, self._select(query, json.dumps(list(run_ids)))))

    def children(self, run_id: str) -> list[Result]:
        """Oldest first, without their traces."""
        self._notice_interruptions()
        return list(
            map(_result, self._select(f"SELECT {_WITHOUT_TRACES} FROM runs WHERE parent = ? ORDER BY rowid", run_id))
        )

    def work(self) -> list[Work]:
        """In the order of the queue."""
        self._notice_interruptions()
        rows = self._select(
            "SELECT id, status, cancel_requested, process, json_extract(spec, '$.device') FROM runs "
            "WHERE status IN ('queued', 'running') AND detached ORDER BY turn, rowid"
        )
        return [Work(row[0], row[1], row[2], row[3] and tuple(json.loads(row[3])), row[4]) for row in rows]

    def _notice_interruptions(self) -> None:
        for run_id, cancel_requested in self._select("SELECT id, cancel_requested FROM runs WHERE status = 'running'"):
            with suppress(Timeout), self._lock(run_id).acquire(timeout=0):
                if cancel_requested:
                    self.finish(run_id, "cancelled")
                else:
                    self.finish(run_id, "interrupted", _INTERRUPTED)

    @contextmanager
    def _idle(self, run_id: str) -> Iterator[None]:
        """A run that has just ended may hold its lock a moment longer."""
        lock = self._lock(run_id)
        try:
            lock.acquire(timeout=2)
        except Timeout:
            raise InputError(_UNDER_WAY) from None
        try:
            yield
        finally:
            lock.release()

    def _reopen(self, run_id: str, spec: Mapping[str, Any], status: Status) -> None:
        change = (
            "status = ?, detached = ?, spec = ?, error = NULL, cancel_requested = NULL, process = NULL, "
            "findings = json_remove(findings, '$.warnings')"
        )
        values = (status, status == "queued", json.dumps(spec))
        if not self._update(run_id, change, *values, only_if="status NOT IN ('queued', 'running')"):
            raise InputError(_UNDER_WAY)

    def _write_launch(self, run_id: str, launch: Launch) -> None:
        with replacing(self._folder / run_id / "launch.json") as temporary:
            temporary.write_text(json.dumps(launch), encoding="utf-8")

    def _lock(self, run_id: str) -> FileLock:
        return FileLock(self._folder / f"{run_id}.lock")

    def _new_folder(self) -> str:
        while True:
            # The letter keeps spreadsheets and TOML from reading an id as a number.
            run_id = f"r{secrets.token_hex(4)[:7]}"
            with suppress(FileExistsError):
                (self._folder / run_id).mkdir()
                return run_id

    def _insert(
        self,
        run_id: str,
        spec: Mapping[str, Any],
        name: str,
        status: Status,
        parent: str | None = None,
        asker: str = "",
    ) -> None:
        row = {
            "id": run_id,
            "name": name[:MAX_NAME_LENGTH],
            "kind": spec["kind"],
            "parent": parent,
            "status": status,
            "created": time.time(),
            "detached": status == "queued",
            "asker": asker,
            "spec": json.dumps(spec),
        }
        with self._database.transaction() as connection:
            turn = _NEXT_TURN if row["detached"] else "0"
            connection.execute(f"INSERT INTO runs ({', '.join(row)}, turn) VALUES (:{', :'.join(row)}, {turn})", row)

    def _update(self, run_id: str, change: str, *values: object, only_if: str = "1") -> bool:
        with self._database.transaction() as connection:
            cursor = connection.execute(f"UPDATE runs SET {change} WHERE id = ? AND {only_if}", (*values, run_id))
            return cursor.rowcount > 0

    def _select(self, query: str, *values: object) -> list[sqlite3.Row]:
        with self._database.transaction() as connection:
            return connection.execute(query, values).fetchall()


def _result(row: sqlite3.Row) -> Result:
    return Result(
        **{column: row[column] for column in ("id", "name", "kind", "parent", "status", "error")},
        **{column: json.loads(row[column] or "null") for column in ("spec", "progress", "traces")},
        created=datetime.fromtimestamp(int(row["created"]), UTC),
        **json.loads(row["findings"]),
    )
