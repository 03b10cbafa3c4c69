"""Results of stages, each kept under a hash of everything that it depends on."""

import hashlib
import json
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from filelock import FileLock, Timeout

from unlearn_core.monitor import SILENT, Monitor
from unlearn_core.store.files import Folder

if TYPE_CHECKING:
    from numpy.typing import NDArray

T = TypeVar("T")


def stage_key(name: str, inputs: Mapping[str, Any]) -> str:
    return f"{name}-{hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:32]}"


@dataclass(frozen=True)
class Staged(Generic[T]):
    value: T
    seconds: float  # what it cost when it was computed
    reused: bool


class StageCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def has(self, key: str) -> bool:
        return (self._folder / key / "stage.json").exists()

    def unfinished(self, key: str) -> Path:
        """Where a stage may keep what it would need to go on after an interruption."""
        return self._folder / f"{key}.unfinished"

    def fetch(
        self, key: str, write: Callable[[Path], float], read: Callable[[Path], T], monitor: Monitor = SILENT
    ) -> Staged[T]:
        """Read the entry, first calling `write` if it is missing or damaged. `write` returns its cost in seconds."""
        entry = self._folder / key
        with self._locked(key, monitor):
            with suppress(Exception):  # whatever is wrong with an entry, the remedy is to compute it again
                seconds = json.loads((entry / "stage.json").read_text(encoding="utf-8"))["seconds"]
                return Staged(read(entry), seconds, reused=True)
            partial = self._folder / f"{key}.partial"
            for stale in (entry, partial):
                shutil.rmtree(stale, ignore_errors=True)
            partial.mkdir()
            try:
                seconds = write(partial)
                (partial / "stage.json").write_text(json.dumps({"seconds": seconds}), encoding="utf-8")
                partial.rename(entry)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
            return Staged(read(entry), seconds, reused=False)

    def arrays(
        self,
        key: str,
        compute: Callable[[], Mapping[str, "NDArray[Any]"]],
        monitor: Monitor = SILENT,
        correction: Callable[[], float] = lambda: 0.0,
    ) -> Staged[dict[str, "NDArray[Any]"]]:
        """`correction` is asked afterwards what the cost differs by from the clock, as when work was resumed."""

        def timed() -> tuple[Mapping[str, "NDArray[Any]"], float]:
            start = time.perf_counter()
            arrays = compute()
            return arrays, time.perf_counter() - start + correction()

        return self.costed_arrays(key, timed, monitor)

    def costed_arrays(
        self, key: str, compute: Callable[[], tuple[Mapping[str, "NDArray[Any]"], float]], monitor: Monitor = SILENT
    ) -> Staged[dict[str, "NDArray[Any]"]]:
        """For a stage that tells its own cost in seconds."""

        def write(folder: Path) -> float:
            arrays, seconds = compute()
            Folder(folder).write_arrays("arrays", arrays)
            return seconds

        return self.fetch(key, write, lambda folder: Folder(folder).read_arrays("arrays"), monitor)

    @contextmanager
    def _locked(self, key: str, monitor: Monitor) -> Iterator[None]:
        """Two processes that need one stage compute it once. The one that waits can still be cancelled."""
        lock = FileLock(self._folder / f"{key}.lock")
        while not lock.is_locked:
            try:
                lock.acquire(timeout=1)
            except Timeout:
                monitor.begin("Waiting for another process to finish the same stage", 1)
        try:
            yield
        finally:
            lock.release()
