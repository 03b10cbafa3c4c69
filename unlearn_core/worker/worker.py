"""Runs each run whose id arrives on standard input, and stays warm between them."""

import gc
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import torch

from unlearn_core.errors import LabError
from unlearn_core.models.devices import (
    device_name,
    multiply_adds_per_second,
    resolve_device,
    unusable_card_warning,
    warm_up,
)
from unlearn_core.runs.execution import execute
from unlearn_core.store.home import Store
from unlearn_core.worker.client import DeviceReport, outlive_supervisor
from unlearn_core.worker.processes import device_note, job_variables


def serve(store: Store, environment: str, device_setting: str) -> None:
    """Touches no card but its own. Whether that one exists is for each run to report."""
    if device_setting == "auto":
        device = resolve_device("auto")
        report = DeviceReport(
            device.type, device_name(device), multiply_adds_per_second(device), unusable_card_warning()
        )
        store.set_note(device_note(environment, job_variables()), asdict(report))
        warm_up(device)
    for line in sys.stdin:
        # A failure is recorded with its run.
        with store.runs.claim(line.strip()) as claimed, suppress(LabError):
            if claimed:
                launch = store.runs.launch_of(line.strip())
                execute(store, line.strip(), plugins=launch.plugins, ray=launch.ray)
        gc.collect()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()  # raises, and so ends this worker, if a run left CUDA unusable
            torch.cuda.empty_cache()
    outlive_supervisor(store, environment)


if __name__ == "__main__":
    serve(Store(Path(sys.argv[1])), *sys.argv[2:])
