"""Trials that are each a whole run, with the validation split as its test split."""

import tempfile
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from unlearn_core.data.dataset import SampleSet
from unlearn_core.executors.executor import InProcess, WorkerContext
from unlearn_core.problems.classification.validation import classes_are_people
from unlearn_core.runs.context import RunContext
from unlearn_core.runs.recorder import StoreRecorder
from unlearn_core.runs.registry import kind_named
from unlearn_core.runs.tune.planning import as_trial
from unlearn_core.runs.tune.trials import TrialCase
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.tuning.table import TuneSpec
from unlearn_core.store.home import Store
from unlearn_core.store.trials import TrialMetrics


def whole_run_case(spec: Spec, context: RunContext) -> TrialCase:
    data = (
        context.workspace.source(spec.data, spec.seed, spec.forget, "always").data if spec.reads_a_dataset() else None
    )
    if data:
        context.recorder.add(provenance={"classes": data.classes, "classes_are_people": classes_are_people(spec, data)})
        context.recorder.warn(data.warnings, about="samples")
        data = replace(data, splits={**data.splits, "test": data.splits["val"]})
    checkpoint = Path(path).read_bytes() if (path := spec.model.checkpoint) else None
    return TrialCase(spec, partial(_WholeRuns, data, checkpoint), data.digest if data else "")


@dataclass(frozen=True, eq=False)
class _WholeRuns:
    data: SampleSet | None
    checkpoint: bytes | None
    worker: WorkerContext

    def __call__(self, spec: Spec, tune: TuneSpec) -> tuple[TrialMetrics, str]:
        worker, spec, kind = self.worker, as_trial(spec), kind_named(spec.kind)
        with tempfile.TemporaryDirectory() as folder:
            if self.checkpoint and spec.model.checkpoint:
                (copy := Path(folder) / Path(spec.model.checkpoint).name).write_bytes(self.checkpoint)
                spec = spec.model_copy(update={"model": spec.model.model_copy(update={"checkpoint": str(copy)})})
            runs = Store(Path(folder) / "trial").runs
            with runs.start(spec.to_dict(), "Trial") as run_id:
                recorder, executor = (
                    StoreRecorder(runs, run_id, worker.monitor),
                    InProcess(worker.device, worker.workspace),
                )
                start = time.perf_counter()
                kind.run(spec, RunContext(worker.device, worker.workspace, recorder, executor, self.data))
                found = kind.trial_metrics(runs.get(run_id), runs.files(run_id))
        found.metrics.setdefault("seconds", time.perf_counter() - start)  # for a kind that times nothing of its own
        return found, ""
