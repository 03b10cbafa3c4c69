"""Stages: slow steps, such as a training, whose results can be cached under a hash of all that they depend on.

The classes here keep nothing, so code that is handed them works without a store. `store.cache` has those that do.
"""

import hashlib
import json
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from unlearn_core.monitor import SILENT, Monitor

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

T = TypeVar("T")
Arrays = dict[str, "NDArray[Any]"]


def stage_key(name: str, inputs: Mapping[str, Any]) -> str:
    """The name of a stage's result. `inputs` must be JSON, and hold everything that the result depends on."""
    return f"{name}-{hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:32]}"


@dataclass(frozen=True)
class Staged(Generic[T]):
    value: T
    seconds: float  # what it cost when it was computed
    reused: bool


class Checkpointer:
    """Keeps a training's state between epochs, so that an interrupted training can go on from there."""

    # Seconds to add to the clock to get the training's cost: earlier attempts count, and saving does not.
    correction = 0.0
    resumed_at: int | None = None

    def recall(self) -> Arrays | None:
        return None

    def is_due(self) -> bool:
        return False

    def keep(self, state: Arrays) -> None: ...

    def discard(self) -> None: ...


class Cache:
    """Gives a stage's result by its key, and computes it if it is not kept."""

    def of_data(self, source: str, digest: str = "") -> "Cache":
        """The same cache, whose new entries note which data they came from. A purge takes every entry that does not."""
        return self

    def of_model(self, trained_on: Iterable[str]) -> "Cache":
        """The same cache, for entries that hold nothing but a model that was trained on these ids."""
        return self

    def has(self, key: str) -> bool:
        return False

    def checkpointer(self, key: str) -> Checkpointer:
        return Checkpointer()

    def table(self, key: str, name: str, compute: Callable[[], "pd.DataFrame"], monitor: Monitor) -> "pd.DataFrame":
        return compute()

    def costed_arrays(
        self, key: str, compute: Callable[[], tuple[Arrays, float]], monitor: Monitor = SILENT
    ) -> Staged[Arrays]:
        """Cache the arrays of a stage that reports its own cost in seconds."""
        return Staged(*compute(), reused=False)

    def put(self, key: str, arrays: Arrays, seconds: float, monitor: Monitor = SILENT) -> None:
        """Keeps a result that was computed elsewhere."""
        self.costed_arrays(key, lambda: (arrays, seconds), monitor)

    def arrays(
        self,
        key: str,
        compute: Callable[[], Arrays],
        monitor: Monitor = SILENT,
        correction: Callable[[], float] = lambda: 0.0,
    ) -> Staged[Arrays]:
        """`correction` gives the seconds to add to the measured time, as when a training was resumed."""

        def timed() -> tuple[Arrays, float]:
            start = time.perf_counter()
            arrays = compute()
            return arrays, time.perf_counter() - start + correction()

        return self.costed_arrays(key, timed, monitor)


NO_CACHE = Cache()


@cache
def library_versions(names: tuple[str, ...]) -> dict[str, str]:
    """Return the versions of those libraries that are installed."""
    found = {}
    for name in names:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found
