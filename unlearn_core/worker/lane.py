"""One device's worker, as the supervisor sees it."""

import subprocess
import time
from collections import Counter
from contextlib import suppress

import psutil

from unlearn_core.store.home import Store
from unlearn_core.store.runs import Work
from unlearn_core.worker.processes import IDLE_SECONDS, log_path, spawn

_CANCEL_GRACE_SECONDS = 5.0
# A worker may be killed as it starts. On a broken install every one dies, and trying for ever would hide that.
MOST_STARTS = 3


def lane_of(device: str, variables: dict[str, str]) -> str:
    """The card that a job would use, so that jobs for one card queue and jobs for two run side by side."""
    kind, _, number = device.partition(":")
    if kind not in ("auto", "cuda"):
        return kind
    index, visible = int(number or 0), variables.get("CUDA_VISIBLE_DEVICES")
    cards = [card.strip() for card in visible.split(",")] if visible is not None else None
    card = str(index) if cards is None else cards[index] if index < len(cards) else ""
    return f"card {card}" if card not in ("", "-1") else "cpu"


class Lane:
    def __init__(self, store: Store, environment: str) -> None:
        self._store, self._environment = store, environment
        self._worker: subprocess.Popen[bytes] | None = None
        self._started_with: tuple[str, dict[str, str]] | None = None
        self._handed: str | None = None
        self._failed_starts = Counter[str]()  # by run
        self._seen_running = ("", 0.0)  # which run, and since when
        self._last_busy = time.monotonic()

    @property
    def is_idle(self) -> bool:
        return time.monotonic() - self._last_busy > IDLE_SECONDS

    def tend(self, work: list[Work], *, take_more: bool) -> bool:
        """`work` is this lane's, in the order of the queue. Returns whether a run is under way."""
        if self._handed not in [item.id for item in work]:
            self._handed = None
        if work:
            self._last_busy = time.monotonic()
        # This may be the run of a worker that outlived its supervisor.
        if running := [item for item in work if item.status == "running"]:
            self._handed = None  # a study may come back to the queue
            self._enforce_limit(running[0])
            _enforce_cancel(running[0])
        elif self._handed:
            self._check_start(self._handed)
        elif work and take_more:
            self._hand_over(work[0])
        return bool(running or self._handed)

    def warm(self, device: str, variables: dict[str, str]) -> subprocess.Popen[bytes]:
        """A process cannot change which cards it sees, so a job that sees others gets a new one."""
        if self._worker is None or self._worker.poll() is not None or self._started_with != (device, variables):
            self.dismiss()
            home, self._started_with = self._store.home, (device, variables)
            self._worker = spawn("worker", home, self._environment, device, stdin=subprocess.PIPE, variables=variables)
        return self._worker

    def dismiss(self) -> None:
        """The worker ends when its input does, after finishing any run."""
        if self._worker and self._worker.stdin:
            with suppress(OSError):
                self._worker.stdin.close()
        self._worker = None

    def _hand_over(self, work: Work) -> None:
        pipe = self.warm(work.device, self._store.runs.launch_of(work.id).variables).stdin
        assert pipe is not None
        self._handed = work.id
        with suppress(OSError):  # a worker that just died is noticed by `_check_start`
            pipe.write(f"{work.id}\n".encode())
            pipe.flush()

    def _enforce_limit(self, work: Work) -> None:
        if self._seen_running[0] != work.id:
            self._seen_running = (work.id, time.monotonic())
        most = self._store.runs.launch_of(work.id).most_seconds
        if most is not None and time.monotonic() - self._seen_running[1] > most:
            self._store.runs.cancel(work.id)

    def _check_start(self, run_id: str) -> None:
        """A run whose worker died before taking it is handed to another."""
        if self._worker is None:
            self._handed = None
        elif (code := self._worker.poll()) is not None:
            self._handed = None
            self._failed_starts[run_id] += 1
            if self._failed_starts[run_id] >= MOST_STARTS:
                log = log_path(self._store.home)
                message = f"The worker ended with code {code} before it could start. See {log}."
                self._store.runs.finish(run_id, "failed", message)


def _enforce_cancel(work: Work) -> None:
    if work.process and work.cancel_requested and time.time() - work.cancel_requested > _CANCEL_GRACE_SECONDS:
        pid, started = work.process
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            if abs(process.create_time() - started) < 2:  # process ids are reused
                process.kill()
