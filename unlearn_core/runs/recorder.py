"""Writes a run's progress and findings to the store as they come, and notices a request to cancel."""

import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from unlearn_core.errors import Cancelled, LabError, RunError
from unlearn_core.models.devices import is_out_of_memory
from unlearn_core.monitor import Monitor
from unlearn_core.problems.recorder import Recorder
from unlearn_core.spec.plugin_loading import failure_in
from unlearn_core.store.disk import disk_full, is_full
from unlearn_core.store.files import Folder
from unlearn_core.store.result import Progress
from unlearn_core.store.runs import Runs

_REPORT_EVERY_SECONDS = 0.3


class StoreRecorder(Recorder):
    """The recorder of a run that this process owns."""

    files: Folder

    def __init__(self, runs: Runs, run_id: str, display: Monitor) -> None:
        self._runs, self.run_id, self._display = runs, run_id, display
        super().__init__(runs.files(run_id))
        self.findings = runs.findings(run_id)  # a study that goes on has some
        self._traces: Mapping[str, list[float | None]] = {}
        self._traces_changed = False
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

    def check(self) -> None:
        """Raises `Cancelled` if the run is to stop."""
        self._report()

    def flush(self) -> None:
        self._runs.record(self.run_id, self.findings, self._traces)

    def _report(self) -> None:
        wanted = self._runs.report(self.run_id, self._progress, self._traces if self._traces_changed else None)
        self._reported, self._traces_changed = time.monotonic(), False
        if not wanted:
            raise Cancelled


@contextmanager
def recording(runs: Runs, run_id: str, display: Monitor) -> Iterator[StoreRecorder]:
    """Raises a `LabError` if the block failed. A cancelled block just ends."""
    recorder = StoreRecorder(runs, run_id, display)
    try:
        yield recorder
        runs.finish(run_id, "done")
    except Cancelled:
        recorder.flush()
        runs.finish(run_id, "cancelled")
    except KeyboardInterrupt:
        runs.finish(run_id, "cancelled")
        raise
    except Exception as cause:
        error = cause if isinstance(cause, LabError) else _explained(cause, recorder)
        # The store may be what failed. Then the run reads `interrupted`, and the first error is the one to tell.
        with suppress(RunError):
            recorder.flush()
        with suppress(RunError):
            runs.finish(run_id, "failed", str(error))
        if error is cause:
            raise
        raise error from cause


def _explained(cause: Exception, recorder: StoreRecorder) -> RunError:
    if is_out_of_memory(cause):
        return RunError(
            "The device ran out of memory. Lower recipe.batch_size, method.batch_size or data.image_size; on text, "
            "lower language.micro_batch, or set language.checkpointing or language.lora_rank."
        )
    if is_full(cause):
        return disk_full(recorder.files.path.parents[1])
    if isinstance(cause, OSError):
        return RunError(f"A file could not be read or written: {cause}")
    log = recorder.files.path / "traceback.txt"
    with suppress(OSError):
        log.write_text("".join(traceback.format_exception(cause)), encoding="utf-8")
    return RunError(f"The run failed unexpectedly, with {failure_in(cause)}. The details are in {log}.")
