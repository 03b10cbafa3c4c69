"""The file is a zip without compression: `runs.json`, and each distinct file of the runs as `files/SHA-256`.

So no member's name is ever a path on the disk, and nothing unpacks to more than the file's own size.
"""

import json
import shutil
import sqlite3
import zipfile
from typing import IO, Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from unlearn_core.errors import InputError
from unlearn_core.store.database import FORMAT
from unlearn_core.store.home import Store
from unlearn_core.store.housekeeping import check_run
from unlearn_core.store.result import ACTIVE
from unlearn_core.store.run_files import Seal, results_in, seal_of
from unlearn_core.store.run_folders import ID_PATTERN
from unlearn_core.store.runs import MAX_NAME_LENGTH

INDEX = "runs.json"
PRIVATE = (
    "The file holds the run's spec with its paths, the ids of all its samples with figures for each, the names of "
    "classes and people, and weights that were trained on the samples. A run on text also holds texts and answers, and "
    "a continual run some test images."
)
MOST_RUNS, MOST_FILES_OF_A_RUN = 10_000, 1_000

RunId = Annotated[str, Field(pattern=f"^{ID_PATTERN}$")]
FileName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_+-]{0,99}\.(parquet|safetensors|json)$")]


def member_of(seal: Seal) -> str:
    return f"files/{seal.sha256}"


class Record(BaseModel):
    """An ended run in an archive. It cannot start anything: it holds no launch, variable or plug-in."""

    model_config = ConfigDict(extra="forbid")

    id: RunId
    name: str = Field(max_length=MAX_NAME_LENGTH)
    kind: str
    parent: RunId | None
    status: Literal["done", "failed", "cancelled", "interrupted"]
    created: float = Field(ge=86_400, lt=2**34)
    error: str | None
    spec: dict[str, Any]
    findings: dict[str, Any]
    traces: dict[str, Any]
    files: dict[FileName, Seal] = Field(max_length=MOST_FILES_OF_A_RUN)

    @classmethod
    def of_row(cls, row: sqlite3.Row, **changes: Any) -> "Record":
        plain = {key: row[key] for key in ("id", "name", "kind", "parent", "status", "created", "error")}
        return cls(**{**plain, **{key: json.loads(row[key]) for key in ("spec", "findings", "traces")}, **changes})

    def row(self) -> dict[str, Any]:
        values = self.model_dump()
        return values | {key: json.dumps(values[key]) for key in ("spec", "findings", "traces", "files")}


class Index(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: int = Field(FORMAT, ge=1)
    runs: list[Record] = Field(min_length=1, max_length=MOST_RUNS)  # each after the one that it is inside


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
