"""Every variant learns the stream on every seed. Each table is written as it grows, for the screen to follow."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from unlearn_core.evaluation.continual.scores import ACCURACIES, Scores, final_scores
from unlearn_core.executors.executor import WorkerContext, WorkItem
from unlearn_core.executors.processes import ProcessPool
from unlearn_core.models.architectures import weights_of
from unlearn_core.models.devices import clock
from unlearn_core.problems.classification.validation import about_data
from unlearn_core.problems.recorder import Recorder
from unlearn_core.runs.context import RunContext
from unlearn_core.runs.continual.kind import course_key, stream_speed_note, stream_work
from unlearn_core.runs.continual.streams import Learnt, Matrix, Streams
from unlearn_core.runs.continual.summary import (
    bound_warnings,
    masking_warnings,
    memory_warnings,
    stream_warnings,
    summary_of,
    with_relatives,
)
from unlearn_core.spec.continual import Course
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.variants import Variant

_PICTURES = 10
# Each further process holds a copy of PyTorch, and takes seconds to start.
_MOST_HELPERS, LEAST_IMAGES_EACH = 3, 50_000


def run_continual(spec: Spec, context: RunContext) -> None:
    data, recorder = context.dataset(spec), context.recorder

    def show(course: Course, matrix: Matrix) -> None:
        recorder.files.write_table("latest", _of(course, _cells(matrix)))

    streams = Streams(spec, data, WorkerContext(context.device, context.workspace, recorder), show)
    context.record_setting(spec)
    recorder.add(
        provenance={**about_data(spec, data), "forgotten_classes": []},
        summary={
            "tasks": [np.flatnonzero(head).tolist() for head in streams.stream.heads],
            "attack": asdict(streams.threat),
        },
    )
    recorder.warn(stream_warnings(spec, data))
    recorder.warn(data.warnings, about="samples")
    recorder.files.write_table("splits", pd.DataFrame({"id": data.ids, "split": data.split_names()}))
    recorder.files.write_table("forgotten", pd.DataFrame({"id": data.ids[:0]}))
    seeds: list[dict[Variant, Scores]] = []
    queue, start = _Queue(streams, context), clock(context.device)
    tables = _Tables(streams, recorder, queue.learnt)
    with closing(queue.results), streams.threads(), tables.warning_at_the_end():
        for number in range(spec.continual.seeds):
            seeds.append(tables.seed(number))
            recorder.add(summary=summary_of(seeds, spec.continual.listed()))
        tables.sweep()
    if queue.courses == spec.continual.courses() and not context.executor.is_remote:
        per_unit = (clock(context.device) - start) / sum(stream_work(spec, data, queue.courses).values())
        context.workspace.set_note(stream_speed_note(spec, data, context.device.type), per_unit)


class _Queue:
    """The streams that are not in the cache, as an executor learns them."""

    def __init__(self, streams: Streams, context: RunContext) -> None:
        spec, data, executor = streams.spec, streams.data, context.executor
        self._streams, self._device_type = streams, executor.device_type
        self._key = partial(course_key, spec, data, executor.device_type)
        self.courses = [course for course in spec.continual.courses() if not streams.cache.has(self._key(course))]
        self._waiting = list(self.courses)
        if streams.is_single_threaded and not executor.is_remote:
            images = len(self.courses) * len(data.splits["train"]) * spec.recipe.epochs
            helpers = min(
                torch.get_num_threads() - 1, len(self.courses) - 1, images // LEAST_IMAGES_EACH, _MOST_HELPERS
            )
            executor = ProcessPool(context.workspace, helpers)
        items = [
            WorkItem(number, Streams.staged, (course, self._device_type)) for number, course in enumerate(self.courses)
        ]
        self.results = executor.results(partial(Streams, spec, data), items, context.recorder, here=streams)

    def learnt(self, course: Course) -> Learnt:
        """Waits until it is."""
        while course in self._waiting:
            number, staged = next(self.results)
            self._streams.cache.put(self._key(self.courses[number]), staged.value, staged.seconds)
            self._waiting.remove(self.courses[number])
        return self._streams.learnt(course, self._device_type)


class _Tables:
    def __init__(self, streams: Streams, recorder: Recorder, learnt: Callable[[Course], Learnt]) -> None:
        self._streams, self._recorder, self._learnt = streams, recorder, learnt
        self._settings, self._files = streams.spec.continual, recorder.files
        self._parts: dict[str, list[pd.DataFrame]] = defaultdict(list)
        self._joint: dict[tuple[Variant, int], Tensor] = {}

    def _table(self, name: str) -> pd.DataFrame:
        return pd.concat(self._parts[name], ignore_index=True)

    @contextmanager
    def warning_at_the_end(self) -> Iterator[None]:
        """Also of a run that is cut short, whose finished seeds are shown and can be built on."""
        try:
            yield
        finally:
            if "seeds" in self._parts:
                streams, read = self._streams, self._files.read_table
                self._recorder.warn(memory_warnings(streams.spec, read("classes")))
                self._recorder.warn(bound_warnings(read("seeds")))
                self._recorder.warn(masking_warnings(read("strengths"), streams.threat.norm, streams.threat.radius))

    def seed(self, number: int) -> dict[Variant, Scores]:
        streams, scores, directions = self._streams, {}, {}
        for course in self._settings.on_seed(number):
            variant, learnt = course.variant, self._learnt(course)
            record = learnt.record
            scores[variant] = {**final_scores(record["accuracy"]), "seconds": float(record["seconds"])}
            directions[variant] = streams.tester.gradient_directions(learnt.model, streams.probes)
            stored = pd.DataFrame({"stored": streams.stream.counts(record["memory"])}).reset_index(names="label")
            self._add("accuracy", _of(course, _cells(record["accuracy"])))
            self._add("classes", _of(course, stored))
            if variant in self._settings.listed():
                threats = [(it.name, it.norm, it.radius) for curve in streams.curves for it in curve]
                curves = pd.DataFrame(threats, columns=["attack", "norm", "radius"])
                self._add("strengths", _of(course, curves.assign(accuracy=record["strengths"])))
            if not number:
                self._keep(variant, learnt)
        self._joint |= {(each, number): found for each, found in directions.items() if each == each.joint}
        for variant, found in directions.items():
            if variant != variant.joint and variant.joint in directions:
                scores[variant]["gradient_cosine"] = self._cosine(variant, number, found, self._settings.memory)
        complete = with_relatives(scores)
        rows = [{"variant": variant.name, "seed": number, **own} for variant, own in complete.items()]
        self._add("seeds", pd.DataFrame(rows))
        for name in self._parts:
            self._files.write_table(name, self._table(name))
        return dict(complete)

    def sweep(self) -> None:
        streams = self._streams
        for course in self._settings.swept():
            directions = streams.tester.gradient_directions(self._learnt(course).model, streams.probes)
            self._cosine(course.variant, course.number, directions, course.memory)
            self._files.write_table("cosines", self._table("cosines"))

    def _cosine(self, variant: Variant, number: int, directions: Tensor, memory: int) -> float:
        cosine = float((directions * self._joint[variant.joint, number]).sum(1).mean())
        if variant.replays:
            row = {"variant": variant.name, "seed": number, "memory": memory, "cosine": cosine}
            self._add("cosines", pd.DataFrame([row]))
        return cosine

    def _add(self, name: str, part: pd.DataFrame) -> None:
        self._parts[name].append(part)

    def _keep(self, variant: Variant, learnt: Learnt) -> None:
        """What is kept of the first seed only: the model, its memory and its modules' traces."""
        streams, data, record, name = self._streams, self._streams.data, learnt.record, variant.name
        about = {"architecture": streams.spec.model.architecture, "classes": json.dumps(data.classes)}
        self._files.write_arrays(name, weights_of(learnt.model), {"format": "pt", **about, **streams.inputs.notes})
        shown = np.concatenate(streams.tester.some(_PICTURES))[:_PICTURES]
        self._files.write_arrays(f"attacked-{name}", streams.tester.pictures(learnt.model, shown, streams.threat))
        self._add("memory", pd.DataFrame({"id": data.ids[record["memory"]]}).assign(variant=name))
        if variant.calibration:
            self._files.write_arrays(f"offsets-{name}", {"offsets": record["offsets"]})
        if variant.selection:
            rows = data.splits["train"]
            judged = {"id": data.ids[rows], "label": data.labels[rows], "k": record["fooled"][rows]}
            self._files.write_table(
                f"judged-{name}", pd.DataFrame({**judged, "stored": np.isin(rows, record["memory"])})
            )


def _of(course: Course, table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(variant=course.variant.name, seed=course.number)


def _cells(matrix: Matrix) -> pd.DataFrame:
    after, task = np.nonzero(~np.isnan(matrix[..., 0]))
    return pd.DataFrame(matrix[after, task], columns=list(ACCURACIES)).assign(after=after, task=task)
