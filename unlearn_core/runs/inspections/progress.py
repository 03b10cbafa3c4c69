"""Works on an inspection for a moment at a time, so that a screen can draw what there is, and leave at any point."""

import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from unlearn_core.runs.inspections import attributions, audit_views, surfaces
from unlearn_core.runs.inspections.reopening import ReopenedRun, reopen
from unlearn_core.spec.inspections import Attribution, AuditView, Surface
from unlearn_core.spec.plugin_loading import loaded_versions
from unlearn_core.store.home import Store

_KINDS: dict[str, Any] = {
    "Surface": (Surface, surfaces.fill),
    "Attribution": (Attribution, attributions.fill),
    "AuditView": (AuditView, audit_views.fill),
}
_MOMENT_SECONDS = 0.6
# What is under way, by run and file. Setting one up again can take far longer than a moment.
_unfinished: dict[tuple[str, str], tuple[dict[str, np.ndarray], Iterator[float]]] = {}
_MOST_UNFINISHED = 12  # a classroom has many open at once


def advance(store: Store, run_id: str, kind: str, settings: dict[str, Any]) -> float:
    """Stores what is known so far among the run's `derived` files. Gives the seconds that are left."""
    model, fill = _KINDS[kind]
    asked, folder = model.parse(settings), store.runs.derived(run_id)
    name = asked.file_name()
    if (under_way := _unfinished.pop((run_id, name), None)) is None:
        arrays = folder.read_if_sound(name)
        arrays.pop("done", None)
        under_way = arrays, fill(_reopened(store.home, run_id, repr(loaded_versions())), asked, arrays)
    arrays, work = under_way
    done = first = next(work, 1.0)
    start = time.monotonic()
    while done < 1 and (done == first or time.monotonic() - start < _MOMENT_SECONDS):
        done = next(work, 1.0)
    seconds_left = (1 - done) * (time.monotonic() - start) / (done - first) if done < 1 else 0.0
    folder.write_arrays(name, {**arrays, "done": np.array(done)})
    if done < 1:
        _unfinished[run_id, name] = under_way
        for stale in list(_unfinished)[:-_MOST_UNFINISHED]:
            del _unfinished[stale]
    return seconds_left


@lru_cache(1)
def _reopened(home: Path, run_id: str, plugin_versions: str) -> ReopenedRun:
    return reopen(Store(home), run_id)
