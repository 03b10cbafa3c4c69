"""Finding the runs that are damaged."""

import sqlite3
from collections.abc import Iterator

from unlearn_core.errors import DamagedRun
from unlearn_core.monitor import SILENT, Monitor
from unlearn_core.store.home import Store
from unlearn_core.store.rows import LOST_TRACES, result_of, seals_of
from unlearn_core.store.run_files import RunFiles

_ROWS_AT_ONCE = 200


def check_run(store: Store, run_id: str, *, contents: bool) -> None:
    """Raises `DamagedRun`. Without `contents`, files are judged by their sizes, and none is read."""
    for row in store.runs.rows([run_id]):
        _check(store, row, contents)


def damaged_runs(store: Store, *, contents: bool, monitor: Monitor = SILENT) -> Iterator[DamagedRun]:
    run_ids = store.runs.ids()
    monitor.begin("Checking the runs", len(run_ids))
    for start in range(0, len(run_ids), _ROWS_AT_ONCE):
        for row in store.runs.rows(run_ids[start : start + _ROWS_AT_ONCE]):
            try:
                _check(store, row, contents)
            except DamagedRun as damage:
                if store.runs.rows([row["id"]]) == [row]:  # or else it was deleted or resumed meanwhile
                    yield damage
            monitor.advance()


def _check(store: Store, row: sqlite3.Row, contents: bool) -> None:
    if LOST_TRACES in result_of(row).warnings:
        raise DamagedRun(row["id"], "its curves cannot be read")
    files = RunFiles(store.runs.folders.path(row["id"]), seals_of(row["id"], row["files"]))
    if contents:
        files.check_contents()


def unlisted_folders(store: Store) -> list[str]:
    """With results that the database does not know, as when an older one was put back. Nothing removes them."""
    folders = store.runs.folders
    unknown = set(folders.ids()) - set(store.runs.ids())
    return sorted(run_id for run_id in unknown if not folders.is_disposable(run_id))
