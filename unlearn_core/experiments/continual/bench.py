"""A stream on its device, and the cached stage of learning it once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from unlearn_core.audit.continual import strengths
from unlearn_core.audit.continual.testing import Tester
from unlearn_core.continual.training import StreamTraining
from unlearn_core.data.class_order import in_output_order
from unlearn_core.data.dataset import SampleSet
from unlearn_core.experiments.continual.admission import check_stream
from unlearn_core.experiments.continual.streams import stream_of
from unlearn_core.experiments.datasets import open_dataset
from unlearn_core.experiments.executor import Station
from unlearn_core.experiments.networks import Network
from unlearn_core.experiments.origins import cache_for
from unlearn_core.experiments.trainings import course_key, stream_training
from unlearn_core.geometry.evasion import Threat
from unlearn_core.models.architectures import Weights, weights_of
from unlearn_core.models.devices import clock
from unlearn_core.models.inputs import inputs_of
from unlearn_core.monitor import Monitor, Relay
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.continual import Course
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.home import Store

Matrix = NDArray[np.float64]

# For the gradients and the curves.
_PROBES = 200


@dataclass(frozen=True, eq=False)
class Learnt:
    model: nn.Module
    record: Weights  # accuracy, strengths, memory, fooled, offsets and seconds


class Courses:
    def __init__(
        self, spec: Spec, device: torch.device, store: Store, monitor: Monitor, data: SampleSet | None = None
    ) -> None:
        """`data` takes the place of the spec's own."""
        self.spec, self.device, self.store, self._monitor = spec, device, store, monitor
        self.data = data = in_output_order(
            data or open_dataset(spec.data, spec.seed, store, monitor), spec.model.classes
        )
        check_stream(spec, data)
        self.inputs = inputs_of(data, spec, device)
        self._network = Network(spec.model, len(data.classes), self.inputs.shape, spec.recipe.start)
        self.stream = stream = stream_of(spec, data, self.inputs, data.splits["train"])
        seed = derive_seed(spec.seed, "attack")
        tests = np.random.default_rng(seed).permutation(data.splits["test"])
        by_task = [tests[head[data.labels[tests]]] for head in stream.heads]
        self.tester = Tester(stream.examples, data.labels, stream.limits, stream.heads, by_task, seed, Relay(monitor))
        self.probes = np.concatenate(self.tester.some(min(_PROBES, spec.attack.samples)))
        attack, trained = spec.attack, spec.continual
        norm = attack.norm or trained.norm
        radius = attack.epsilon or strengths.in_norm(trained.epsilon, trained.norm, norm, self.inputs.shape)
        self.threat = Threat(attack.name, norm, radius, attack.steps, attack.restarts, attack.queries)
        self.curves = strengths.curves_around(self.threat, self.inputs.shape)

    def key(self, course: Course) -> str:
        return course_key(self.spec, self.data, self.device.type, course)

    def left(self) -> list[Course]:
        """Those of the run that are not in the cache."""
        return [course for course in self.spec.continual.courses() if not self.store.cache.has(self.key(course))]

    def learnt(self, course: Course, watch: Callable[[Matrix], None] = lambda matrix: None) -> Learnt:
        """`watch` is shown the accuracies after each task."""
        cache = cache_for(self.store, self.spec, self.data.inputs_digest)
        record = cache.arrays(self.key(course), lambda: self._learn(course, watch), self._monitor).value
        weights = {name.removeprefix("model/"): record.pop(name) for name in list(record) if name.startswith("model/")}
        return Learnt(self._network.holding(weights, self.device), record)

    def _learn(self, course: Course, watch: Callable[[Matrix], None]) -> Weights:
        spec, count = self.spec, len(self.stream.tasks)
        seed = stream_training(spec, self.data, self.device.type, course).seed
        model = self._network.new(seed, self.device)
        settings = spec.continual.learning().model_copy(update={"memory": course.memory})
        training = StreamTraining(model, self.stream, course.variant, settings, spec.recipe, seed)
        matrix, seconds, start = np.full((count, count, 4), np.nan), 0.0, clock(self.device)
        which = f"seed {course.number + 1} of {spec.continual.seeds}" if course.tested else f"memory {course.memory:,}"
        self._monitor.begin(f"{course.variant.name}, {which}", training.steps)
        for task in training.tasks(self._monitor):
            seconds += clock(self.device) - start
            if course.tested:
                matrix[task] = self.tester.after(model, task, self.threat, spec.attack.samples)
                watch(matrix)
            start = clock(self.device)
        curves = (self.tester.by_strength(model, self.probes, curve) for curve in self.curves if course.tested)
        return {
            "accuracy": matrix,
            "strengths": np.array([accuracy for curve in curves for accuracy in curve]),
            "memory": training.memory.rows,
            "fooled": training.fooled,
            "offsets": training.offsets,
            "seconds": np.array(seconds),
            **{f"model/{name}": value for name, value in weights_of(model).items()},
        }


class StreamBench(Courses):
    def __init__(self, spec: Spec, station: Station, data: SampleSet | None = None) -> None:
        device, store, recorder, executor = station
        super().__init__(spec, device, store, recorder, data)
        if executor.is_remote and spec.continual.seeds > 1:
            recorder.warn(["Ray takes a study's trials, and not the streams of a single run. These were learnt here."])
        self.recorder = recorder
