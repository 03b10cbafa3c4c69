"""The three kinds of run on a linear head: their defaults, their checks and their rough cost. Free of torch."""

from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

from unlearn_core.data.dataset import SampleSet
from unlearn_core.data.forget_set import read_forget_set
from unlearn_core.data.request import resolve_request
from unlearn_core.data.sources import Source
from unlearn_core.errors import InputError
from unlearn_core.problems.classification.cost import forward_work
from unlearn_core.problems.classification.validation import outline, suggested_settings
from unlearn_core.problems.modality import DeviceSpeed, Estimate, Workspace
from unlearn_core.runs.heads.dimensions import RANDOM_DIMENSION, check_features, dimension_of, scaling_sizes
from unlearn_core.runs.kind import RunKind
from unlearn_core.spec.convex import BACKBONES, HeadSpec, check_program
from unlearn_core.spec.kinds import KIND_SCHEMAS
from unlearn_core.spec.loading import filled_in
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.store.files import Folder
from unlearn_core.store.result import Result
from unlearn_core.store.trials import TrialMetrics
from unlearn_core.wording import counted

if TYPE_CHECKING:
    from unlearn_core.runs.context import RunContext

_PRETRAINED = {"model.architecture": "resnet18", "data.image_size": 64}
# Float64, in products that are often thin, against the float32 speed that was measured.
_SLOWER = 1.3
# What the many small steps take on any device.
_SPLIT_SECONDS, _REQUEST_SECONDS = 0.3, 0.03
_NOT_MIXED_LINEAR = (
    "head.linearised_layers: a mixed-linear model is for source-free removal by the closed form, with squared "
    "loss, head.features = 'pretrained' or 'trained', and no head.dimension."
)


class HeadKind(RunKind):
    """What the three have in common. Some of their runs have no dataset, and then `data` is None."""

    def validate(self, spec: Spec, workspace: Workspace) -> Spec:
        data = None
        if spec.reads_a_dataset():
            spec, data = self.with_data_defaults(spec, lambda each: outline(each, workspace))
            if not len(data.splits["test"]):
                raise InputError(
                    f"data.source: too few {data.noun}s to set a test split aside. Give more of each class."
                )
        elif (spec := self._with_head_defaults(spec)).head != HeadSpec(loss=spec.head.loss):
            raise InputError(
                "head: these features are given as they are, so only head.loss applies. Leave out the rest."
            )
        self._check(spec, data)
        return spec

    def with_data_defaults(self, spec: Spec, read: Callable[[Spec], Source]) -> tuple[Spec, SampleSet]:
        """The spec with the defaults that the data suggests, and that data, once the features are known to suit it."""
        spec = self._with_head_defaults(spec)
        source = read(spec)
        if source.data.noun == "text":
            raise InputError("data.source: holds texts, and a linear head needs images or a table of features.")
        if spec.head.features == "trained" or source.data.features is None:
            suggested = suggested_settings(source, spec.model, spec.recipe)
            spec = filled_in(spec, suggested | ({} if spec.head.features == "trained" else {"recipe.epochs": None}))
        check_features(spec, source.data)
        return spec, source.data

    def estimate(self, spec: Spec, workspace: Workspace, device: DeviceSpeed) -> Estimate:
        data = outline(spec, workspace, "if cheap").data if spec.reads_a_dataset() else None
        forward, speed = forward_work(spec, data, workspace) if data else 0, device.multiply_adds_per_second
        seconds = {}
        if data and spec.head.features in BACKBONES:
            is_trained_here = spec.head.features == "trained" and not spec.model.checkpoint
            examples = len(data.ids) + 3 * is_trained_here * spec.recipe.epochs * len(data.splits["train"])
            seconds["Features, unless cached"] = examples * forward / speed
        return Estimate.of(seconds | self._seconds(spec, data, forward, _SLOWER / speed))

    def has_own_model(self, spec: Spec) -> bool:
        return spec.reads_a_dataset() and spec.head.features in BACKBONES and super().has_own_model(spec)

    def _with_head_defaults(self, spec: Spec) -> Spec:
        if spec.model.run:
            raise InputError("model.run: export that run's weights, and give them as model.checkpoint.")
        return self._with_own_defaults(filled_in(spec, _PRETRAINED if spec.head.features == "pretrained" else {}))

    def _with_own_defaults(self, spec: Spec) -> Spec:
        if spec.head.linearised_layers:
            raise InputError(_NOT_MIXED_LINEAR)
        return filled_in(spec, {"head.loss": "logistic"})

    @abstractmethod
    def _check(self, spec: Spec, data: SampleSet | None) -> None: ...

    @abstractmethod
    def _seconds(self, spec: Spec, data: SampleSet | None, forward: float, each: float) -> dict[str, float]:
        """By step. `forward` is the backbone's multiply-adds for one sample, and one multiply-add takes `each`."""


class SourceFreeKind(HeadKind):
    schema = KIND_SCHEMAS["source-free"]

    def run(self, spec: Spec, context: "RunContext") -> None:
        from unlearn_core.runs.heads.source_free import run_source_free

        run_source_free(spec, context)

    def _with_own_defaults(self, spec: Spec) -> Spec:
        if not spec.head.linearised_layers:
            return spec
        if spec.head.features not in BACKBONES or (spec.head.loss, spec.source_free.estimator, spec.head.dimension) != (
            "squared",
            "closed-form",
            None,
        ):
            raise InputError(_NOT_MIXED_LINEAR)
        return filled_in(spec, {"source_free.splits": 1})  # one costs more than a hundred splits of a head

    def _check(self, spec: Spec, data: SampleSet | None) -> None:
        if data:
            _check_source_free(spec, data)
            return
        if spec.forget != ForgetSpec():
            raise InputError("forget: with source_free.weights, every labelled row of data.source goes. Leave it out.")
        found = read_forget_set(spec.data, spec.model.classes)
        if len(found.labels) >= (spec.source_free.count or 0):
            raise InputError(
                f"source_free.count: should be more than the {counted(len(found.labels), 'row')} to forget."
            )
        _check_estimator(spec, found.features.shape[1], len(found.public), "Add rows without a label to data.source")

    def _seconds(self, spec: Spec, data: SampleSet | None, forward: float, each: float) -> dict[str, float]:
        if data is None:
            return {"Forget": 1.0}
        settings, dimension, (outputs, passes) = (
            spec.source_free,
            dimension_of(spec, data) or RANDOM_DIMENSION,
            _outputs_and_passes(spec, data),
        )
        rows = min(len(data.splits["train"]), settings.train_size or len(data.ids))
        work = dimension**2 * (4 * rows + 200 * settings.probes) + 10 * passes * rows * dimension * outputs
        if spec.head.linearised_layers:
            work = 1000 * rows * round(forward / 8)
        splits = settings.splits + 15 * (settings.sweeps and not spec.head.linearised_layers)
        return {"Fit, forget and retrain": splits * (_SPLIT_SECONDS + work * each)}


class ScalingKind(HeadKind):
    schema = KIND_SCHEMAS["certified-scaling"]

    def run(self, spec: Spec, context: "RunContext") -> None:
        from unlearn_core.runs.heads.certified_scaling import run_scaling

        run_scaling(spec, context)

    def trial_metrics(self, run: Result, files: Folder) -> TrialMetrics:
        table = files.read_table("divergences")
        rows = table[(table["mechanism"] == "gaussian") & (table["size"] == table["size"].max())]
        rows = rows[rows["epsilon"] == run.spec["scaling"]["epsilon"]]
        return TrialMetrics(metrics={key: float(rows[key].mean()) for key in ("ged", "ued")})

    def _with_own_defaults(self, spec: Spec) -> Spec:
        spec = super()._with_own_defaults(spec)
        if spec.head.loss == "squared":
            raise InputError(
                "head.loss: one Newton step is exact for squared loss, so it needs no noise. Use 'logistic'."
            )
        if spec.head.dimension:
            raise InputError("head.dimension: is what this study varies. Leave it out, and set scaling.sizes.")
        return spec

    def _check(self, spec: Spec, data: SampleSet | None) -> None:
        scaling_sizes(spec, data)

    def _seconds(self, spec: Spec, data: SampleSet | None, forward: float, each: float) -> dict[str, float]:
        study, (outputs, passes) = spec.scaling, _outputs_and_passes(spec, data)
        requests = passes * (study.calibration + 20) * len(study.removed) * outputs
        work = study.repeats * sum(size**2 * (requests + 3 * size) for size in scaling_sizes(spec, data))
        return {"Calibrate and compare": 2 + work * each}


class StreamKind(HeadKind):
    schema = KIND_SCHEMAS["certified-stream"]

    def run(self, spec: Spec, context: "RunContext") -> None:
        from unlearn_core.runs.heads.certified_stream import run_stream

        run_stream(spec, context)

    def _check(self, spec: Spec, data: SampleSet | None) -> None:
        if data and 2 * spec.stream.requests * spec.stream.request_size > (rows := len(data.splits["train"])):
            raise InputError(
                f"stream.requests: would delete more than half of the {rows:,} training {data.noun}s. "
                "Set it to at most "
                f"{rows // 2 // spec.stream.request_size:,}, or lower stream.request_size."
            )

    def _seconds(self, spec: Spec, data: SampleSet | None, forward: float, each: float) -> dict[str, float]:
        assert data
        size, (outputs, passes) = (
            len(data.splits["train"]) * (dimension_of(spec, data) or RANDOM_DIMENSION),
            _outputs_and_passes(spec, data),
        )
        each_request = _REQUEST_SECONDS + 3 * passes * size * max(outputs, 10) * each
        return {"Delete, and retrain to check": spec.stream.requests * each_request}


def _outputs_and_passes(spec: Spec, data: SampleSet | None) -> tuple[int, int]:
    """The head's outputs, and about how many passes over the rows it takes to fit."""
    outputs = len(data.classes) if data and len(data.classes) > 2 else 1
    return outputs, 200 if outputs > 1 and spec.head.loss == "logistic" else 60


def _check_source_free(spec: Spec, data: SampleSet) -> None:
    resolve_request(spec.forget, data, spec.seed_for("request_seed"))
    if (size := spec.source_free.train_size) and size < 2 * len(data.classes):
        raise InputError(f"source_free.train_size: would leave a class empty. Use {2 * len(data.classes):,} or more.")
    dimension = dimension_of(spec, data)
    _check_estimator(spec, (dimension or 0) + 1, len(data.splits["val"]), "Set data.validation_share above 0")


def _check_estimator(spec: Spec, dimension: int, public_rows: int, remedy: str) -> None:
    check_program(spec.source_free.estimator, dimension, spec.source_free.probes)
    if spec.source_free.estimator == "public" and not public_rows:
        raise InputError(f"source_free.estimator: there is no public data. {remedy}, or use 'closed-form'.")
