"""Every variant learns the stream on every seed. Each table is written as it grows, for the screen to follow."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd
from torch import Tensor

from unlearn_core.audit.continual.scores import ACCURACIES, Scores, final_scores
from unlearn_core.experiments.continual.admission import stream_caveats
from unlearn_core.experiments.continual.bench import Learnt, Matrix, StreamBench
from unlearn_core.experiments.continual.cost import stream_work
from unlearn_core.experiments.continual.findings import bound_warnings, masking_warnings, memory_warnings
from unlearn_core.experiments.continual.helpers import helped
from unlearn_core.experiments.continual.standings import summary_of, with_relatives
from unlearn_core.experiments.cost import speed_note
from unlearn_core.experiments.provenance import about_data, setting_of
from unlearn_core.models.architectures import weights_of
from unlearn_core.models.devices import clock
from unlearn_core.spec.continual import Course
from unlearn_core.spec.variants import Variant

_PICTURES = 10


def conduct(bench: StreamBench) -> None:
    spec, data, recorder = bench.spec, bench.data, bench.recorder
    recorder.add(
        provenance={**setting_of(bench.device), **about_data(spec, data, bench.store), "forgotten_classes": []},
        summary={
            "tasks": [np.flatnonzero(head).tolist() for head in bench.stream.heads],
            "attack": asdict(bench.threat),
        },
    )
    recorder.warn([*([spec.note] if spec.note else []), *stream_caveats(spec, data)])
    recorder.warn(data.warnings, about="samples")
    recorder.files.write_table("splits", pd.DataFrame({"id": data.ids, "split": data.split_names()}))
    recorder.files.write_table("forgotten", pd.DataFrame({"id": data.ids[:0]}))
    study = _Study(bench)
    seeds: list[dict[Variant, Scores]] = []
    left, start = bench.left(), clock(bench.device)
    with helped(bench), study.warning_at_the_end():
        for number in range(spec.continual.seeds):
            seeds.append(study.seed(number))
            recorder.add(summary=summary_of(seeds, spec.continual.listed()))
        study.sweep()
    if left == spec.continual.courses():
        per_unit = (clock(bench.device) - start) / sum(stream_work(spec, data, left).values())
        bench.store.set_note(speed_note(spec, data, bench.device.type), per_unit)


class _Study:
    def __init__(self, bench: StreamBench) -> None:
        self._bench, self._settings, self._files = bench, bench.spec.continual, bench.recorder.files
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
                bench, read = self._bench, self._files.read_table
                bench.recorder.warn(memory_warnings(bench.spec, read("classes")))
                bench.recorder.warn(bound_warnings(read("seeds")))
                bench.recorder.warn(masking_warnings(read("strengths"), bench.threat.norm, bench.threat.radius))

    def seed(self, number: int) -> dict[Variant, Scores]:
        bench, scores, directions = self._bench, {}, {}
        for course in self._settings.on_seed(number):
            variant, learnt = course.variant, bench.learnt(course, partial(self._show, course))
            record = learnt.record
            scores[variant] = {**final_scores(record["accuracy"]), "seconds": float(record["seconds"])}
            directions[variant] = bench.tester.gradient_directions(learnt.model, bench.probes)
            stored = pd.DataFrame({"stored": bench.stream.counts(record["memory"])}).reset_index(names="label")
            self._add("accuracy", _of(course, _cells(record["accuracy"])))
            self._add("classes", _of(course, stored))
            if variant in self._settings.listed():
                threats = [(it.name, it.norm, it.radius) for curve in bench.curves for it in curve]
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
        bench = self._bench
        for course in self._settings.swept():
            directions = bench.tester.gradient_directions(bench.learnt(course).model, bench.probes)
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

    def _show(self, course: Course, matrix: Matrix) -> None:
        self._files.write_table("latest", _of(course, _cells(matrix)))

    def _keep(self, variant: Variant, learnt: Learnt) -> None:
        """What is kept of the first seed only: the model, its memory and its modules' traces."""
        bench, data, record, name = self._bench, self._bench.data, learnt.record, variant.name
        about = {"architecture": bench.spec.model.architecture, "classes": json.dumps(data.classes)}
        self._files.write_arrays(name, weights_of(learnt.model), {"format": "pt", **about, **bench.inputs.notes})
        shown = np.concatenate(bench.tester.some(_PICTURES))[:_PICTURES]
        self._files.write_arrays(f"attacked-{name}", bench.tester.pictures(learnt.model, shown, bench.threat))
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
