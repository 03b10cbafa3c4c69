"""Writes a run's progress and findings to the store as they come, and notices a request to cancel."""

import time
from collections.abc import Mapping
from typing import Any

from unlearn_core.errors import Cancelled
from unlearn_core.monitor import Monitor
from unlearn_core.store.result import Progress, Topic
from unlearn_core.store.runs import Runs

_REPORT_EVERY_SECONDS = 0.3


class Recorder(Monitor):
    def __init__(self, runs: Runs, run_id: str, display: Monitor) -> None:
        self._runs, self.run_id, self._display = runs, run_id, display
        self.files = runs.files(run_id)
        self._findings = runs.findings(run_id)  # a study that goes on has some
        self._traces: Mapping[str, list[float | None]] = {}
        self._traces_changed = False
        self._topics: dict[Topic, list[str]] = {}
        self._progress = Progress(label="Starting", done=0, total=1)
        self._reported = 0.0

    def begin(self, label: str, total: int, done: int = 0) -> None:
        self._progress = Progress(label=label, done=done, total=total)
        self._display.begin(label, total)
        self._display.advance(done)
        self._report()

    def advance(self, units: int = 1) -> None:
        self._progress.done += units
        self._display.advance(units)
        if time.monotonic() - self._reported > _REPORT_EVERY_SECONDS:
            self._report()

    def trace(self, traces: Mapping[str, list[float | None]]) -> None:
        self._traces, self._traces_changed = traces, True

    def warn(self, warnings: list[str], about: Topic | None = None) -> None:
        """Each once."""
        new = [warning for warning in warnings if warning not in self._findings.get("warnings", [])]
        if about:
            self._topics.setdefault(about, []).extend(new)
        self.add(warnings=new, provenance={"warnings_about": self._topics})

    def add(self, **findings: Mapping[str, Any] | list[Any]) -> None:
        """Extend fields of the result, so that screens can show each part as soon as it exists."""
        for field, value in findings.items():
            if isinstance(value, list):
                self._findings.setdefault(field, []).extend(value)
            else:
                self._findings.setdefault(field, {}).update(value)
        self.flush()

    def found(self, field: str) -> dict[str, Any]:
        return dict(self._findings.get(field, {}))

    def check(self) -> None:
        """Raises `Cancelled` if the run is to stop."""
        self._report()

    def flush(self) -> None:
        self._runs.record(self.run_id, self._findings, self._traces)

    def _report(self) -> None:
        wanted = self._runs.report(self.run_id, self._progress, self._traces if self._traces_changed else None)
        self._reported, self._traces_changed = time.monotonic(), False
        if not wanted:
            raise Cancelled
