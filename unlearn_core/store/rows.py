"""From a row of the database to a run or its headline. A row may be damaged, and then only that run is."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from unlearn_core.errors import DamagedRun
from unlearn_core.spec.modalities import modality_schema
from unlearn_core.store.result import Progress, Result, Status
from unlearn_core.store.run_files import SEALS, Seals

WITHOUT_TRACES = "id, name, kind, parent, status, created, error, spec, progress, findings, '{}' AS traces"
UNREADABLE = "its record cannot be read"
LOST_TRACES = "The stored curves of this run are damaged, and are left out."
_TRACES = TypeAdapter(dict[str, list[int | float | None]])

Row = sqlite3.Row | Mapping[str, Any]


def of_spec(*paths: str) -> str:
    """SQL that gives NULL for a damaged spec, where `json_extract` alone would fail the whole query."""
    return f"CASE WHEN json_valid(spec) THEN json_extract(spec, {', '.join(repr(f'$.{path}') for path in paths)}) END"


def result_of(row: Row) -> Result:
    try:
        result = Result(
            **{column: row[column] for column in ("id", "name", "kind", "parent", "status", "error")},
            created=datetime.fromtimestamp(int(row["created"]), UTC),
            spec=json.loads(row["spec"]),
            **json.loads(row["findings"]),
        )
    except (ValueError, TypeError, OverflowError, OSError, RecursionError):
        raise DamagedRun(row["id"], UNREADABLE) from None
    if result.spec.get("kind") != result.kind:
        raise DamagedRun(row["id"], UNREADABLE)
    with suppress(ValueError):
        result.progress = Progress.model_validate_json(row["progress"]) if row["progress"] else None
    # Lists do not read the traces, and a run that they offer has to open.
    try:
        result.traces = _TRACES.validate_json(row["traces"])
    except ValueError:
        result.warnings.append(LOST_TRACES)
    return result


def seals_of(run_id: str, listed: str | None) -> Seals:
    try:
        return {} if listed is None else SEALS.validate_json(listed)
    except ValueError:
        raise DamagedRun(run_id, UNREADABLE) from None


def readable(rows: Iterable[Row]) -> Iterator[Result]:
    for row in rows:
        with suppress(DamagedRun):
            yield result_of(row)


_PATHS = ("forget", "data.source", "method.name", "compare.methods", "tune.of", "model.run", "language.model")
COLUMNS = f"id, name, kind, parent, status, {of_spec(*_PATHS)}"


class Headline(NamedTuple):
    id: str
    kind: str
    parent: str | None
    status: Status
    methods: frozenset[str]  # or the kind, for a run without one
    builds_on: str | None
    modality: str
    words: str  # its name, id, request and data, case-folded


@lru_cache(maxsize=4096)  # a list of runs asks for all of them at each click
def headline(row: sqlite3.Row) -> Headline | None:
    """Return a row's headline, or None if its spec is damaged."""
    run_id, name, kind, parent, status, extracted = row
    try:
        forget, source, method, compared, tuned, builds_on, language_model = json.loads(extracted)
        methods = {str(each["name"]) for each in compared} if compared else {str(method or tuned or kind)}
    except (TypeError, KeyError):
        return None
    forget = forget if isinstance(forget, dict) else {}
    lists = (value if isinstance(value, list) else [value] for value in forget.values())
    named = (each for listed in lists for each in listed if isinstance(each, str))
    words = " ".join([name, run_id, *named, str(source)]).casefold()
    modality = modality_schema({"data": {"source": source}, "language": {"model": language_model}}).name
    return Headline(run_id, kind, parent, status, frozenset(methods), builds_on, modality, words)
