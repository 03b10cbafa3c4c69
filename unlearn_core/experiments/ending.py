"""Recording how a run ends, in words for the user."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from unlearn_core.errors import Cancelled, LabError, RunError
from unlearn_core.experiments.recorder import Recorder
from unlearn_core.models.devices import is_out_of_memory
from unlearn_core.monitor import Monitor
from unlearn_core.spec.plugin_loading import failure_in
from unlearn_core.store.disk import disk_full, is_full
from unlearn_core.store.runs import Runs


@contextmanager
def recording(runs: Runs, run_id: str, display: Monitor) -> Iterator[Recorder]:
    """Raises a `LabError` if the block failed. A cancelled block just ends."""
    recorder = Recorder(runs, run_id, display)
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


def _explained(cause: Exception, recorder: Recorder) -> RunError:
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
