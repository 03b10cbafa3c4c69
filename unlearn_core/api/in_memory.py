"""Measuring a program's own models as a run does, with nothing written anywhere."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

import pandas as pd
from torch import nn

from unlearn_core.evaluation.measures import ORIGINAL, UNLEARNED, by_role
from unlearn_core.methods.job import Preparation
from unlearn_core.methods.loop import Stepped
from unlearn_core.models.architectures import weights_of
from unlearn_core.monitor import Monitor
from unlearn_core.plots.figures.scene import Scene
from unlearn_core.problems.classification.modality import LIBRARIES
from unlearn_core.problems.classification.problem import ClassificationProblem
from unlearn_core.problems.classification.validation import about_data
from unlearn_core.problems.problem import TrainedModel, software_of
from unlearn_core.problems.recorder import Recorder
from unlearn_core.runs.compare.leaderboard import method_summary
from unlearn_core.runs.inspections.reopening import ReopenedRun
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.memory import MemoryFolder
from unlearn_core.store.result import Result


def spec_in_memory(**tables: Any) -> Spec:
    """The lab trained none of these models, and is to train none."""
    return Spec.parse(
        {"data": {"source": "given"}, "model": {"checkpoint": "given"}, "reference": {"seeds": 0}, **tables}
    )


class _ShownRecorder(Recorder):
    def __init__(self, files: MemoryFolder, display: Monitor) -> None:
        super().__init__(files)
        self._display = display

    def begin(self, label: str, total: int) -> None:
        self._display.begin(label, total)

    def advance(self, units: int = 1) -> None:
        self._display.advance(units)


def evaluated(
    problem: ClassificationProblem,
    original: nn.Module,
    stepped: Stepped,
    references: Sequence[nn.Module],
    preparation: Preparation,
    name: str,
) -> ReopenedRun:
    """The findings on these models, with all that their figures need."""
    files, data, started = MemoryFolder(), problem.data, datetime.now(UTC)
    recorder, problem.reference_count = _ShownRecorder(files, problem.monitor), len(references)
    models = {ORIGINAL: original, UNLEARNED: stepped.model}
    models |= {("retrained", number): each for number, each in enumerate(references, 1)}
    splits, forgotten = problem.splits()
    files.write_table("splits", splits)
    files.write_table("forgotten", pd.DataFrame({"id": forgotten}))
    evaluation = problem.evaluation(recorder)
    for key, model in models.items():
        if key == UNLEARNED:
            evaluation.add_steps(stepped)
        evaluation.add(key, TrainedModel(model))
        evaluation.audit(key, TrainedModel(model))
        if key[1] <= 1:
            files.offer_arrays(key[0], partial(weights_of, model))
    evaluation.record_samples(preparation)
    metrics, of_references = by_role(evaluation.metrics())
    evaluation.publish(metrics)
    evaluation.conclude(metrics, None)
    recorder.add(
        metrics=metrics,
        references=of_references,
        summary={"method": method_summary(problem.spec.method)},
        provenance={
            **software_of(problem.device, LIBRARIES[:1]),
            **about_data(problem.spec, data),
            "plugins": {},
            "setting": {"Model": type(original).__name__},
            "looks_like": {1: "row", 3: "image"}.get(len(problem.inputs.shape), "sample"),
        },
        warnings=stepped.warnings,
    )
    head = {"id": "in memory", "name": name, "kind": "unlearn", "parent": None, "status": "done", "error": None}
    values = {**head, "created": started, "spec": problem.spec.to_dict(), "traces": stepped.traces, **recorder.findings}
    return ReopenedRun(Result.model_validate(values), files, files, data, problem.inputs, problem.device, models.get)


def scene_of(opened: ReopenedRun) -> Scene:
    assert isinstance(opened.files, MemoryFolder)
    return Scene(opened.result, opened.files)
