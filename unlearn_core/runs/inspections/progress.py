"""Works on an inspection for a moment at a time, so that a screen can draw what there is, and leave at any point."""

import time
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from unlearn_core.models.layers import multiply_adds
from unlearn_core.monitor import Monitor
from unlearn_core.runs.inspections import attributions, audit_views, surfaces, suspects
from unlearn_core.runs.inspections.reopening import ReopenedRun, reopen
from unlearn_core.spec.inspections import Attribution, AuditView, Inspection, Mistakes, Surface, Suspicion
from unlearn_core.spec.plugin_loading import loaded_versions
from unlearn_core.store.home import Store

_KINDS: dict[str, Any] = {
    "Surface": (Surface, surfaces.fill),
    "Attribution": (Attribution, attributions.fill),
    "AuditView": (AuditView, audit_views.fill),
    "Mistakes": (Mistakes, suspects.fill_mistakes),
    "Suspicion": (Suspicion, suspects.fill),
}
_MOMENT_SECONDS, _QUICK_SECONDS, _BAR_STEPS = 0.6, 3.0, 1000
# For one sample. A coarse landscape of such a model takes about a minute on a CPU.
_QUICK_MULTIPLY_ADDS, _GPU_SPEED_UP = 2e7, 100
_COARSE = 0.28  # by this share, a slice has its coarsest grid, and a plane the next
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
        under_way = (
            arrays,
            fill(
                _reopened(store.home, run_id, repr([loaded_versions(), store.runs.files(run_id).seals])), asked, arrays
            ),
        )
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


def complete(opened: ReopenedRun, asked: Inspection, monitor: Monitor, *, if_quick: bool = False) -> None:
    """Works it out now. With `if_quick`, a landscape may stay coarse, and a large model on a CPU is left alone."""
    name, start, done = asked.file_name(), time.monotonic(), 1.0
    arrays, is_optional = opened.derived.read_if_sound(name), if_quick and isinstance(asked, Surface | Attribution)
    if arrays.pop("done", 0) >= 1 or (is_optional and _is_slow(opened)):
        return
    monitor.begin("Working out the figure", shown := _BAR_STEPS)
    for done in chain(_KINDS[type(asked).__name__][1](opened, asked, arrays), [1.0]):
        monitor.advance(shown - (shown := round((1 - done) * _BAR_STEPS)))
        if is_optional and isinstance(asked, Surface) and done > _COARSE and time.monotonic() - start > _QUICK_SECONDS:
            break
    if arrays:
        opened.derived.write_arrays(name, {**arrays, "done": np.array(done)})


def _is_slow(opened: ReopenedRun) -> bool:
    work = multiply_adds(opened.model("original"), opened.inputs.examples.first_inputs())
    return work > _QUICK_MULTIPLY_ADDS * (1 if opened.device.type == "cpu" else _GPU_SPEED_UP)


@lru_cache(1)
def _reopened(home: Path, run_id: str, versions: str) -> ReopenedRun:
    """An audit adds files to a run, and a plug-in may be edited."""
    return reopen(Store(home), run_id)
