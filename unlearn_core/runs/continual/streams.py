"""A stream on its device, and the cached stage of learning it once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from unlearn_core.continual.training import StreamTraining
from unlearn_core.data.dataset import SampleSet
from unlearn_core.data.sources import source_name
from unlearn_core.evaluation.continual import testing
from unlearn_core.evaluation.continual.testing import Tester
from unlearn_core.executors.executor import WorkerContext
from unlearn_core.geometry.adversarial import Threat
from unlearn_core.models.architectures import Weights, weights_of
from unlearn_core.models.devices import CPU, clock
from unlearn_core.models.inputs import inputs_of
from unlearn_core.monitor import Relay
from unlearn_core.problems.classification.networks import Network
from unlearn_core.problems.classification.problem import stream_of
from unlearn_core.runs.continual.kind import check_stream, course_key, stream_training
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.continual import Course
from unlearn_core.spec.plugins import ARCHITECTURES
from unlearn_core.spec.run_spec import Spec
from unlearn_core.stages import Staged

Matrix = NDArray[np.float64]

# For the gradients and the curves.
_PROBES = 200
_SMALL_NETWORKS = {"small-cnn", "mlp", "linear"}


@dataclass(frozen=True, eq=False)
class Learnt:
    model: nn.Module
    record: Weights  # accuracy, strengths, memory, fooled, offsets and seconds


class Streams:
    """Learns a spec's streams on one device. `watch` is shown a stream's accuracies after each task."""

    def __init__(
        self,
        spec: Spec,
        data: SampleSet,
        worker: WorkerContext,
        watch: Callable[[Course, Matrix], None] = lambda course, matrix: None,
    ) -> None:
        self.spec, self.data, self.device, self._monitor, self._watch = spec, data, worker.device, worker.monitor, watch
        self.cache = worker.workspace.cache.of_data(source_name(spec.data.source, spec.seed), data.inputs_digest)
        # A small network's steps are too short to share among threads, so each core gets streams of its own.
        self.is_single_threaded = self.device == CPU and spec.model.architecture in _SMALL_NETWORKS - set(ARCHITECTURES)
        check_stream(spec, data)
        self.inputs = inputs_of(data, spec, self.device)
        self._network = Network(spec.model, len(data.classes), self.inputs.shape, spec.recipe.start)
        self.stream = stream = stream_of(spec, data, self.inputs, data.splits["train"])
        seed = derive_seed(spec.seed, "attack")
        tests = np.random.default_rng(seed).permutation(data.splits["test"])
        by_task = [tests[head[data.labels[tests]]] for head in stream.heads]
        self.tester = Tester(
            stream.examples, data.labels, stream.limits, stream.heads, by_task, seed, Relay(self._monitor)
        )
        self.probes = np.concatenate(self.tester.some(min(_PROBES, spec.attack.samples)))
        attack, trained = spec.attack, spec.continual
        norm = attack.norm or trained.norm
        radius = attack.epsilon or testing.in_norm(trained.epsilon, trained.norm, norm, self.inputs.shape)
        self.threat = Threat(attack.name, norm, radius, attack.steps, attack.restarts, attack.queries)
        self.curves = testing.curves_around(self.threat, self.inputs.shape)

    @contextmanager
    def threads(self) -> Iterator[None]:
        """The same number of threads in every process, so that the results do not depend on who computed them."""
        before = torch.get_num_threads()
        torch.set_num_threads(1 if self.is_single_threaded else before)
        try:
            yield
        finally:
            torch.set_num_threads(before)

    def staged(self, course: Course, device_type: str) -> Staged[Weights]:
        """The stream's weights and record, from the cache if they are there under that type of device."""
        with self.threads():
            return self.cache.arrays(
                course_key(self.spec, self.data, device_type, course), partial(self._learn, course), self._monitor
            )

    def learnt(self, course: Course, device_type: str) -> Learnt:
        record = self.staged(course, device_type).value
        weights = {name.removeprefix("model/"): record.pop(name) for name in list(record) if name.startswith("model/")}
        return Learnt(self._network.holding(weights, self.device), record)

    def _learn(self, course: Course) -> Weights:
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
                self._watch(course, matrix)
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
