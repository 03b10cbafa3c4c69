"""Carrying out a run that this process owns."""

from contextlib import AbstractContextManager, nullcontext

import torch

from unlearn_core.experiments.conductors import bench_for, conductor
from unlearn_core.experiments.ending import recording
from unlearn_core.experiments.executor import Executor, InProcess, Site, Station
from unlearn_core.experiments.recorder import Recorder
from unlearn_core.models.devices import resolve_device, unusable_card_warning
from unlearn_core.models.warm_up import warm_up
from unlearn_core.monitor import SILENT, Monitor
from unlearn_core.spec.plugin_loading import load_plugins, loaded_versions
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.home import Store


def execute(
    store: Store, run_id: str, display: Monitor = SILENT, plugins: list[str] | None = None, ray: str | None = None
) -> None:
    """Raises a `LabError` if the run failed. A cancelled run returns. `plugins` are loaded first, if given."""
    with recording(store.runs, run_id, display) as recorder:
        if plugins is not None:
            load_plugins(plugins)
        spec = Spec.parse(store.runs.get(run_id).spec)
        device = resolve_device(spec.device)
        if device.type == "cuda":  # or whatever names no card would go to the first
            torch.cuda.set_device(device)
        if spec.device == "auto" and (warning := unusable_card_warning()):
            recorder.add(warnings=[warning])
        recorder.add(provenance={"plugins": loaded_versions()})
        warm_up(device)
        with _executor(ray, spec, Site(device, store, recorder), recorder) as executor:
            recorder.add(provenance={"on_ray": executor.is_remote and executor.device_type})
            conductor(spec)(bench_for(spec, Station(device, store, recorder, executor)))


def _executor(ray: str | None, spec: Spec, site: Site, recorder: Recorder) -> AbstractContextManager[Executor]:
    if ray is None:
        return nullcontext(InProcess(site.device, site.store))
    from unlearn_core.experiments.cluster.connection import connected

    def count_retry() -> None:
        recorder.add(provenance={"retried_tasks": recorder.found("provenance")["retried_tasks"] + 1})

    recorder.begin("Connecting to Ray", 1)
    recorder.add(provenance={"retried_tasks": 0})
    return connected(ray, spec.device, site.device, count_retry)
