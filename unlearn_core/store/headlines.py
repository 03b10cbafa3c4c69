"""What it takes to find a run among thousands, read without parsing their results."""

import json
import sqlite3
from typing import NamedTuple

from unlearn_core.store.result import Status
from unlearn_core.store.rows import of_spec

_PATHS = ("forget", "data.source", "method.name", "compare.methods", "tune.of", "model.run", "language.model")
COLUMNS = f"id, name, kind, parent, status, {of_spec(*_PATHS)}"


class Headline(NamedTuple):
    id: str
    kind: str
    parent: str | None
    status: Status
    methods: set[str]  # or the kind, for a run without one
    builds_on: str | None
    is_on_text: bool
    words: str  # its name, id, request and data, case-folded


def headline(row: sqlite3.Row) -> Headline | None:
    """None if the spec is damaged."""
    run_id, name, kind, parent, status, extracted = row
    try:
        forget, source, method, compared, tuned, builds_on, language_model = json.loads(extracted)
        methods = {str(each["name"]) for each in compared} if compared else {str(method or tuned or kind)}
    except (TypeError, KeyError):
        return None
    words = f"{name} {run_id} {forget or ''} {source}".casefold()
    return Headline(run_id, kind, parent, status, methods, builds_on, language_model is not None, words)
