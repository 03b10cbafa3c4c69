"""Finding the runs that are damaged."""

from collections.abc import Iterator

from unlearn_core.errors import DamagedRun, InputError
from unlearn_core.monitor import SILENT, Monitor
from unlearn_core.store.home import Store
from unlearn_core.store.rows import LOST_TRACES


def check_run(store: Store, run_id: str, *, contents: bool) -> None:
    """Raises `DamagedRun`. Without `contents`, files are judged by their sizes, and none is read."""
    if LOST_TRACES in store.runs.get(run_id).warnings:
        raise DamagedRun(run_id, "its curves cannot be read")
    store.runs.files(run_id).check(contents=contents)


def damaged_runs(store: Store, *, contents: bool, monitor: Monitor = SILENT) -> Iterator[DamagedRun]:
    run_ids = store.runs.ids()
    monitor.begin("Checking the runs", len(run_ids))
    for run_id in run_ids:
        try:
            check_run(store, run_id, contents=contents)
        except InputError:
            pass  # it was deleted meanwhile
        except DamagedRun as damage:
            if run_id in store.runs.ids():
                yield damage
        monitor.advance()


def unlisted_folders(store: Store) -> list[str]:
    """With results that the database does not know, as when an older one was put back. Nothing removes them."""
    folders = store.runs.folders
    unknown = set(folders.ids()) - set(store.runs.ids())
    return sorted(run_id for run_id in unknown if not folders.is_disposable(run_id))
