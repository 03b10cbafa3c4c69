"""Exporting a run."""

import json
import shutil
import sqlite3
import zipfile
from typing import IO

from unlearn_core.errors import InputError
from unlearn_core.store.archive.contents import INDEX, Index, Record, member_of
from unlearn_core.store.damage import check_run
from unlearn_core.store.home import Store
from unlearn_core.store.result import ACTIVE
from unlearn_core.store.run_files import results_in, seal_of


def export_run(store: Store, run_id: str, out: IO[bytes]) -> None:
    """A run from inside another becomes one of its own. The same run gives the same bytes."""
    records = _records(store, run_id)
    paths = {
        member_of(seal): store.runs.folders.path(it.id) / name for it in records for name, seal in it.files.items()
    }
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr(zipfile.ZipInfo(INDEX), json.dumps(Index(runs=records).model_dump()))
        for member, path in paths.items():
            with path.open("rb") as file, archive.open(zipfile.ZipInfo(member), "w", force_zip64=True) as copy:
                shutil.copyfileobj(file, copy)


def _records(store: Store, run_id: str) -> list[Record]:
    """Raises whatever stands in the way of an export."""
    root, rows = store.runs.full_id(run_id), store.runs.family(run_id)
    if any(row["status"] in ACTIVE for row in rows):
        raise InputError(f"Run {root} has not ended. Wait for it, or cancel it first.")
    rows.sort(key=lambda row: row["id"] != root)  # an import may have brought one of those inside it first
    return [record_of(store, row, parent=None if row["id"] == root else row["parent"]) for row in rows]


def record_of(store: Store, row: sqlite3.Row, parent: str | None) -> Record:
    check_run(store, row["id"], contents=True)
    files = store.runs.files(row["id"])
    seals = files.seals or {path.name: seal_of(path) for path in results_in(files.path)}  # only a done run has them
    return Record.of_row(row, files=seals, parent=parent)
