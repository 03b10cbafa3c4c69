"""Feeds queued runs to a worker for each device, and replaces workers when it must. Free of torch."""

import os
import sys
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

from filelock import Timeout

from unlearn_core.store.home import Store
from unlearn_core.store.runs import Work
from unlearn_core.worker.lane import Lane, lane_of
from unlearn_core.worker.processes import supervisor_lock

POLL_SECONDS = 0.2


class Supervisor:
    def __init__(self, store: Store, environment: str) -> None:
        self._store, self._environment = store, environment
        self._lanes: dict[str, Lane] = defaultdict(partial(Lane, store, environment))

    def serve(self) -> None:
        lock = supervisor_lock(self._store.home)
        while self._wanted():
            try:
                lock.acquire(timeout=1)
            except Timeout:
                if (self._store.note("supervisor") or {}).get("environment") == self._environment:
                    return
                continue  # an outdated supervisor is finishing its run
            try:
                self._store.set_note("supervisor", {"pid": os.getpid(), "environment": self._environment})
                self._feed()
            finally:
                while self._lanes:
                    self._lanes.popitem()[1].dismiss()
                lock.release()
            # Whoever submitted while the lock was still held started no supervisor of their own.
            if not self._store.runs.work() and self._store.note("warm worker") is None:
                return

    def _wanted(self) -> bool:
        return bool(self._store.note("wanted environment") == self._environment)

    def _feed(self) -> None:
        while True:
            queues: dict[str, list[Work]] = defaultdict(list)
            for work in self._store.runs.work():
                queues[lane_of(work.device, self._store.runs.launch_of(work.id).variables)].append(work)
            # The app asks for a worker beforehand, so that it is warm by the time the user launches.
            wish = self._store.note("warm worker")
            wanted = self._wanted()  # read last: whoever added to the above has already said whom it is for
            busy = [name for name in {*self._lanes, *queues} if self._lanes[name].tend(queues[name], take_more=wanted)]
            if wanted and wish is not None and (name := lane_of("auto", wish)) not in busy:
                self._store.set_note("warm worker", None)
                self._lanes[name].warm("auto", wish)
            for name in [name for name, lane in self._lanes.items() if lane.is_idle]:
                self._lanes.pop(name).dismiss()
            if not busy and not (wanted and self._lanes):
                return
            time.sleep(POLL_SECONDS)


if __name__ == "__main__":
    Supervisor(Store(Path(sys.argv[1])), sys.argv[2]).serve()
