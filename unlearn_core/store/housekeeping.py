"""What takes the store's room, and clearing what can be had again. Safe beside running work."""

import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from unlearn_core.store.disk import bytes_text, if_free, listing, remove, size_of, writing_to
from unlearn_core.store.home import Store
from unlearn_core.store.run_folders import DERIVED
from unlearn_core.wording import counted

PARTS = {
    "results": "Results and weights of runs",
    "cache": "Cached stages",
    "derived": "Landscapes, attributions and audit views",
    "uploads": "Uploads that runs name",
    "unused_uploads": "Uploads that no run names",
    "downloads": "Downloaded datasets",
    "ledgers": "Ledgers",
    "other": "Database and log",
}
# Some file systems keep times only to two seconds.
_CLOCK_SLACK = 2.0
_LONGEST_WRITE = 600.0


@dataclass(frozen=True)
class Usage:
    parts: dict[str, int]  # bytes, by the keys of `PARTS`
    free: int

    @property
    def total(self) -> int:
        return sum(self.parts.values())

    @property
    def clearable(self) -> int:
        return self.parts["cache"] + self.parts["derived"]


@dataclass
class Cleared:
    freed: int = 0  # bytes
    in_use: list[str] = field(default_factory=list)  # what stayed

    def sentence(self) -> str:
        stayed = f" Left {counted(len(self.in_use), 'item')} in use." * bool(self.in_use)
        return f"Freed {bytes_text(self.freed)}.{stayed} No result was touched."

    def remove(self, paths: Iterable[Path], how: Callable[[Path], bool] = remove) -> None:
        for path in paths:
            size = size_of(path)
            if how(path):
                self.freed += size
            else:
                self.in_use.append(path.name)


def usage(store: Store) -> Usage:
    derived, unused = size_of(*_derived_folders(store)), size_of(*_unused_uploads(store))
    parts = {
        "results": max(0, size_of(store.runs.folders.root) - derived),
        "cache": size_of(store.cache.folder),
        "derived": derived,
        "uploads": max(0, size_of(store.uploads) - unused),
        "unused_uploads": unused,
        "downloads": size_of(store.downloads),
        "ledgers": size_of(store.ledgers),
        "other": size_of(*(path for path in listing(store.home) if path.is_file())),
    }
    with writing_to(store.home):
        return Usage(parts, shutil.disk_usage(store.home).free)


def _derived_folders(store: Store) -> list[Path]:
    return [store.runs.folders.path(run_id) / DERIVED for run_id in store.runs.folders.ids()]


def _unused_uploads(store: Store) -> list[Path]:
    """Each upload's folder is named by its content, and a spec that uses it holds that name."""
    return [path for path in listing(store.uploads) if not store.runs.mention(path.name)]


def clear_caches(store: Store, *, uploads: bool = False) -> Cleared:
    """Cached stages, derived files and what kills left over. What a running run has used stays."""
    store.require_writable()
    since, cleared = store.runs.running_since(), Cleared(_clear_leftovers(store))
    cleared.remove(
        store.cache.entries(), partial(store.cache.discard, unless_used_since=since and since - _CLOCK_SLACK)
    )
    cleared.remove(
        path for folder in _derived_folders(store) for path in listing(folder) if not _is_being_written(path)
    )
    cleared.remove(_unused_uploads(store) if uploads else [])
    return cleared


def clear_uploads(store: Store) -> Cleared:
    """Those that no run names."""
    store.require_writable()
    cleared = Cleared()
    cleared.remove(_unused_uploads(store))
    return cleared


def _is_being_written(path: Path) -> bool:
    """Its writer would fail without it."""
    with suppress(OSError):
        return path.suffix == ".partial" and time.time() - path.stat().st_mtime < _LONGEST_WRITE
    return False


def _clear_leftovers(store: Store) -> int:
    """Folders of runs that were being made, imported or deleted. Gives the bytes."""
    folders, freed = store.runs.folders, 0
    for run_id in set(folders.ids()) - set(store.runs.ids()):
        with if_free(folders.import_lock()) as is_not_imported, if_free(folders.lock(run_id)) as is_free:
            if is_not_imported and is_free and run_id not in store.runs.ids() and folders.is_disposable(run_id):
                freed += size_of(folders.path(run_id))
                folders.remove(run_id)
    return freed
