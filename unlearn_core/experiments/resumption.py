"""Keeping a long training's state between epochs, so that a run that was cut short goes on from there."""

import time
from contextlib import suppress

import numpy as np

from unlearn_core.models.architectures import Weights
from unlearn_core.store.cache import StageCache
from unlearn_core.store.disk import remove
from unlearn_core.store.files import Folder

# Saving may take a twentieth of the time, and a training of a moment is not worth any.
_PAUSE_FACTOR, LEAST_PAUSE_SECONDS = 20, 1.0


class Resumption:
    def __init__(self, cache: StageCache, key: str) -> None:
        self._folder, self._origin = Folder(cache.unfinished(key)), cache.origin
        self._start = self._saved_at = time.perf_counter()
        self._pause = LEAST_PAUSE_SECONDS
        # What the training's cost differs by from the clock: earlier attempts count, and saving does not.
        self.correction = 0.0
        self.resumed_at: int | None = None

    def recall(self) -> Weights | None:
        with suppress(Exception):  # whatever is wrong with it, the remedy is to start again
            state = self._folder.read_arrays("state")
            self.correction, self.resumed_at = float(state.pop("seconds")), int(state["epoch"])
            return state
        return None

    def is_due(self) -> bool:
        return time.perf_counter() - self._saved_at >= self._pause

    def keep(self, state: Weights) -> None:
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
