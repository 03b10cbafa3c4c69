"""Trials on a linear head or a stream of tasks: each is a whole run, with the validation split as its test split."""

import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from unlearn_core.data.dataset import SampleSet
from unlearn_core.experiments.conductors import conductor
from unlearn_core.experiments.continual.bench import StreamBench
from unlearn_core.experiments.datasets import open_dataset
from unlearn_core.experiments.executor import InProcess, Site, Station
from unlearn_core.experiments.head_bench import HeadBench
from unlearn_core.experiments.provenance import classes_are_people
from unlearn_core.experiments.recorder import Recorder
from unlearn_core.experiments.tuning.planning import lean
from unlearn_core.experiments.tuning.readings import reading_of
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.tuning.table import TuneSpec
from unlearn_core.store.home import Store
from unlearn_core.store.trials import Reading


@dataclass(frozen=True, eq=False)
class WholeRunCase:
    spec: Spec
    data: SampleSet | None
    checkpoint: bytes | None

    @property
    def ground(self) -> str:
        return self.data.digest if self.data else ""

    @property
    def models(self) -> str:
        return ""

    def open(self, site: Site) -> "_Arena":
        return _Arena(self, site)


def case_of(spec: Spec, store: Store, recorder: Recorder) -> WholeRunCase:
    data = open_dataset(spec.data, spec.seed, store, recorder, spec.forget) if spec.reads_a_dataset() else None
    if data:
        recorder.add(provenance={"classes": data.classes, "classes_are_people": classes_are_people(spec, data, store)})
        recorder.warn(data.warnings, about="samples")
        data = replace(data, splits={**data.splits, "test": data.splits["val"]})
    return WholeRunCase(spec, data, Path(path).read_bytes() if (path := spec.model.checkpoint) else None)


@dataclass(frozen=True)
class _Arena:
    case: WholeRunCase
    site: Site

    def attempt(self, spec: Spec, tune: TuneSpec) -> tuple[Reading, str]:
        site, spec = self.site, lean(spec)
        with tempfile.TemporaryDirectory() as folder:
            if self.case.checkpoint and spec.model.checkpoint:
                (copy := Path(folder) / Path(spec.model.checkpoint).name).write_bytes(self.case.checkpoint)
                spec = spec.model_copy(update={"model": spec.model.model_copy(update={"checkpoint": str(copy)})})
            runs = Store(Path(folder) / "trial").runs
            bench = StreamBench if spec.kind == "continual" else HeadBench
            with runs.start(spec.to_dict(), "Trial") as run_id:
                recorder, executor = Recorder(runs, run_id, site.monitor), InProcess(site.device, site.store)
                start = time.perf_counter()
                conductor(spec)(bench(spec, Station(site.device, site.store, recorder, executor), self.case.data))
                reading = reading_of(runs.get(run_id), runs.files(run_id))
        reading.metrics.setdefault("seconds", time.perf_counter() - start)  # for a kind that times nothing of its own
        return reading, ""
