"""The file is a zip without compression: `runs.json`, and each distinct file of the runs as `files/SHA-256`.

So no member's name is ever a path on the disk, and nothing unpacks to more than the file's own size.
"""

import json
import sqlite3
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from unlearn_core.store.database import FORMAT
from unlearn_core.store.run_files import Seal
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
    """Only a run that has ended. Nothing here says how to start one: no launch, variable or plug-in."""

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
