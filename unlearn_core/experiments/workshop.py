"""Training a classifier and starting a method on it, given the data. It reads no run, so it works on any machine."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import nn

from unlearn_core.audit.case import like_the_retained
from unlearn_core.audit.measures import Outputs, likeness_of
from unlearn_core.continual.training import StreamTraining
from unlearn_core.data.dataset import Rows, SampleSet, digest_of
from unlearn_core.data.request import Request
from unlearn_core.experiments.continual.streams import stream_of
from unlearn_core.experiments.executor import Site
from unlearn_core.experiments.networks import Network, as_arrays
from unlearn_core.experiments.origins import cache_for
from unlearn_core.experiments.resumption import Resumption
from unlearn_core.experiments.trainings import Training, retraining
from unlearn_core.methods.goal import Goal
from unlearn_core.methods.job import Arrays, Job, Preparation, Schooling
from unlearn_core.methods.loop import make_job, prepare
from unlearn_core.models.architectures import Weights, weights_of
from unlearn_core.models.devices import CPU, clock
from unlearn_core.models.inputs import Inputs, inputs_of
from unlearn_core.models.pruning import attach_masks
from unlearn_core.models.task import Classification, predict, score
from unlearn_core.models.training import train
from unlearn_core.monitor import SILENT, Monitor
from unlearn_core.spec.method_settings import MethodSettings
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.variants import Variant
from unlearn_core.store.cache import StageCache, stage_key


@dataclass(frozen=True)
class Prepared:
    job: Job[MethodSettings]
    preparation: Preparation
    seconds: float


@dataclass(frozen=True, eq=False)
class WorkshopKit:
    spec: Spec
    data: SampleSet

    def open(self, site: Site) -> "Workshop":
        return Workshop(self.spec, self.data, inputs_of(self.data, self.spec, site.device), site)


class Workshop:
    def __init__(self, spec: Spec, data: SampleSet, inputs: Inputs, site: Site) -> None:
        self.spec, self.data, self.inputs, self.site = spec, data, inputs, site
        self.kit = WorkshopKit(spec, data)
        self.network = Network(spec.model, len(data.classes), inputs.shape, spec.recipe.start)
        self.cache = cache_for(site.store, spec, data.inputs_digest)
        self.reused: list[str] = []
        self.resumed_at: int | None = None
        self._correction = 0.0

    def cache_of(self, training: Training) -> StageCache:
        return self.cache.of_model(self.data.ids[training.rows])

    def load(self, weights: Weights, masks: Weights | None = None) -> nn.Module:
        model = self.network.holding(weights, self.site.device)
        attach_masks(model, masks or {})
        return model

    def outputs(self, model: nn.Module, rows: Rows, monitor: Monitor = SILENT) -> Outputs:
        return Outputs.of_rows(self.data, rows, predict(model, self.inputs.examples.subset(rows), monitor).numpy())

    def timed_training(self, training: Training) -> tuple[Weights, float]:
        # Importing a library and downloading weights are not training time.
        self.network.new(training.seed, self.site.device)
        start = clock(self.site.device)
        weights = self._train(training)
        return weights, clock(self.site.device) - start + self._take_correction()

    def prepared(
        self, original: nn.Module, key: str, request: Request, settings: MethodSettings, seed: int, monitor: Monitor
    ) -> Prepared:
        """The method's look at the original, whose weights have this `key`. A cached stage counts at its first cost."""
        spec, device, examples, correction = self.spec, self.site.device, self.inputs.examples, 0.0
        given = {"weights": key, "forget": digest_of(request.forget), "retain": digest_of(request.retain)}
        given["recipe"] = spec.recipe.model_dump_json()  # a checkpoint's weights say nothing of it

        def stage(name: str, inputs: Mapping[str, Any], compute: Callable[[], Arrays]) -> Arrays:
            nonlocal correction
            before = clock(device)
            staged = self.cache.arrays(
                stage_key(name, {**given, **inputs}), compute, self.site.monitor, self._take_correction
            )
            correction += staged.seconds - (clock(device) - before)
            if staged.reused:
                self.reused.append(name)
            return staged.value

        start = clock(device)
        job = make_job(
            original,
            Classification(),
            settings,
            examples.subset(request.forget),
            examples.subset(request.retain),
            goal=self._goal(original, request),
            seed=seed,
            validation=examples.subset(like_the_retained(self.data, request, request.retain_validation)),
            schooling=Schooling(
                spec.recipe,
                self.inputs.augment,
                lambda _, seed: self.network.new(seed, CPU),
                is_known=not spec.reference.assumed_recipe,
            ),
            retrain=lambda seed: self._train(retraining(spec, self.data, request, device.type, seed)),
            read_checkpoint=lambda path: as_arrays(self.network.fitted(path, "method.checkpoint").weights),
            stage=stage,
            monitor=monitor,
        )
        return Prepared(job, prepare(job), clock(device) - start + correction)

    def _goal(self, original: nn.Module, request: Request) -> Goal:
        """Validation data is weighted to the forget set's mix of class and group: its own mix may be far harder."""
        likeness = np.empty(0) if request.classes else likeness_of(self.data, request)
        if not (alike := likeness > 0).any():
            return Goal(of_samples=not request.classes)
        losses = score(Classification(), original, self.inputs.examples.subset(request.unseen_validation[alike])).losses
        return Goal(of_samples=True, unseen_loss=float(np.average(losses.numpy(), weights=likeness[alike])))

    def _train(self, training: Training) -> Weights:
        recipe, inputs, monitor = self.spec.recipe, self.inputs, self.site.monitor
        model = self.network.new(training.seed, self.site.device)
        if self.spec.model.variant:
            return self._learn_stream(model, training, Variant.named(self.spec.model.variant))
        keeper = Resumption(self.cache_of(training), training.key)
        examples = inputs.examples.subset(training.rows)
        train(model, Classification(), examples, recipe, training.seed, inputs.augment, monitor, training.label, keeper)
        keeper.discard()
        self._correction += keeper.correction
        self.resumed_at = keeper.resumed_at or self.resumed_at
        return weights_of(model)

    def _learn_stream(self, model: nn.Module, training: Training, variant: Variant) -> Weights:
        spec, stream = self.spec, stream_of(self.spec, self.data, self.inputs, training.rows)
        course = StreamTraining(model, stream, variant, spec.continual, spec.recipe, training.seed)
        self.site.monitor.begin(training.label, course.steps)
        list(course.tasks(self.site.monitor))
        return weights_of(model)

    def _take_correction(self) -> float:
        """What the latest training's cost differs by from the clock."""
        seconds, self._correction = self._correction, 0.0
        return seconds
