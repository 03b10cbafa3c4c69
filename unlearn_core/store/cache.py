"""Results of stages, each kept under a hash of everything that it depends on, and the checkpoints of long ones."""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from filelock import FileLock, Timeout

from unlearn_core.monitor import SILENT, Monitor
from unlearn_core.stages import Arrays, Cache, Checkpointer, Staged
from unlearn_core.store.disk import disk_full, flush, if_free, is_full, listing, remove, writing_to
from unlearn_core.store.files import Folder, move
from unlearn_core.store.origins import Origin

# Saving may take a twentieth of the time, and a training of a moment is not worth any.
_PAUSE_FACTOR, LEAST_PAUSE_SECONDS = 20, 1.0


class StoredCheckpointer(Checkpointer):
    def __init__(self, folder: Path, origin: Origin | None) -> None:
        self._folder, self._origin = Folder(folder), origin
        self._start = self._saved_at = time.perf_counter()
        self._pause = LEAST_PAUSE_SECONDS

    def recall(self) -> Arrays | None:
        with suppress(Exception):  # whatever is wrong with it, the remedy is to start again
            state = self._folder.read_arrays("state")
            self.correction, self.resumed_at = float(state.pop("seconds")), int(state["epoch"])
            return state
        return None

    def is_due(self) -> bool:
        return time.perf_counter() - self._saved_at >= self._pause

    def keep(self, state: Arrays) -> None:
        before = time.perf_counter()
        seconds = np.array(before - self._start + self.correction)
        with suppress(OSError):  # the disk is full, or the cache is being cleared: training can do without
            if not self._folder.path.exists():
                self._folder.path.mkdir()
                if self._origin:
                    self._origin.write(self._folder.path)
            self._folder.write_arrays("state", {**state, "seconds": seconds})
        self._saved_at = time.perf_counter()
        self.correction -= self._saved_at - before
        self._pause = max(LEAST_PAUSE_SECONDS, _PAUSE_FACTOR * (self._saved_at - before))

    def discard(self) -> None:
        remove(self._folder.path)


if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")

_RECORD = "stage.json"


class StageCache(Cache):
    def __init__(self, folder: Path, origin: Origin | None = None) -> None:
        self.folder, self.origin = folder, origin

    def of_data(self, source: str, digest: str = "") -> "StageCache":
        return StageCache(self.folder, Origin(source, digest))

    def of_model(self, trained_on: Iterable[str]) -> "StageCache":
        return StageCache(self.folder, self.origin and replace(self.origin, trained_on=trained_on))

    def has(self, key: str) -> bool:
        return self._seconds_if_whole(key) is not None

    def checkpointer(self, key: str) -> Checkpointer:
        return StoredCheckpointer(self.folder / f"{key}.unfinished", self.origin)

    def entries(self) -> list[Path]:
        """List all entries, also the unfinished ones."""
        return [path for path in listing(self.folder) if path.is_dir()]

    def discard(self, entry: Path, unless_used_since: float | None = None) -> bool:
        """Remove an entry. Return False if it stays because it is in use."""
        with if_free(self._lock(entry.name.partition(".")[0])) as is_free, suppress(FileNotFoundError):
            if not is_free or (unless_used_since is not None and entry.stat().st_mtime >= unless_used_since):
                return False
            return remove(entry)
        return True

    def fetch(
        self, key: str, write: Callable[[Path], float], read: Callable[[Path], T], monitor: Monitor = SILENT
    ) -> Staged[T]:
        """Read the entry, first calling `write` if it is missing or damaged. `write` returns its cost in seconds."""
        if not os.access(self.folder, os.W_OK) and (found := self._reused(key, read)):
            return found
        with self._locked(key, monitor):
            if found := self._reused(key, read):
                return found
            seconds = self._compute(key, write)
            return Staged(read(self.folder / key), seconds, reused=False)

    def table(self, key: str, name: str, compute: Callable[[], "pd.DataFrame"], monitor: Monitor) -> "pd.DataFrame":
        def write(folder: Path) -> float:
            start = time.perf_counter()
            Folder(folder).write_table(name, compute())
            return time.perf_counter() - start

        return self.fetch(key, write, lambda folder: Folder(folder).read_table(name), monitor).value

    def arrays_if_whole(self, key: str) -> Arrays:
        """Return the entry's arrays, or none if it is missing or damaged."""
        found = self._reused(key, lambda folder: Folder(folder).read_arrays("arrays"))
        return found.value if found else {}

    def costed_arrays(
        self, key: str, compute: Callable[[], tuple[Arrays, float]], monitor: Monitor = SILENT
    ) -> Staged[Arrays]:

        def write(folder: Path) -> float:
            arrays, seconds = compute()
            Folder(folder).write_arrays("arrays", arrays)
            return seconds

        return self.fetch(key, write, lambda folder: Folder(folder).read_arrays("arrays"), monitor)

    def _reused(self, key: str, read: Callable[[Path], T]) -> Staged[T] | None:
        with suppress(OSError):
            os.utime(self.folder / key)  # so that clearing spares what a running run relies on
        with suppress(Exception):  # whatever is wrong with an entry, the remedy is to compute it again
            if (seconds := self._seconds_if_whole(key)) is not None:
                return Staged(read(self.folder / key), seconds, reused=True)
        return None

    def _seconds_if_whole(self, key: str) -> float | None:
        with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
            record = json.loads((self.folder / key / _RECORD).read_bytes())
            if all((self.folder / key / name).stat().st_size == size for name, size in record["sizes"].items()):
                return float(record["seconds"])
        return None

    def _compute(self, key: str, write: Callable[[Path], float]) -> float:
        entry, partial, home = self.folder / key, self.folder / f"{key}.partial", self.folder.parent
        remove(entry)
        remove(partial)
        try:
            with writing_to(home):
                partial.mkdir()
                if self.origin:
                    self.origin.write(partial)
            seconds = write(partial)
            with writing_to(home):
                sizes = {path.name: path.stat().st_size for path in partial.iterdir()}
                for name in sizes:  # after a power cut, a file can have its size and hold zeros
                    flush(partial / name)
                (partial / _RECORD).write_text(json.dumps({"seconds": seconds, "sizes": sizes}), encoding="utf-8")
                move(partial, entry)
        except OSError as error:
            if is_full(error):
                raise disk_full(home) from error
            raise
        finally:
            remove(partial)
        return seconds

    def _lock(self, key: str) -> FileLock:
        return FileLock(self.folder / f"{key}.lock")

    @contextmanager
    def _locked(self, key: str, monitor: Monitor) -> Iterator[None]:
        """Two processes that need one stage compute it once. The one that waits can still be cancelled."""
        lock = self._lock(key)
        while not lock.is_locked:
            try:
                with writing_to(self.folder.parent):
                    lock.acquire(timeout=1)
            except Timeout:
                monitor.begin("Waiting for another process to finish the same stage", 1)
        try:
            yield
        finally:
            lock.release()
