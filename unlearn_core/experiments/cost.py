"""What a run will cost, before it starts. Free of torch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from unlearn_core.data.class_order import in_output_order
from unlearn_core.data.dataset import SampleSet
from unlearn_core.data.request import Request, resolve_request
from unlearn_core.experiments.admission import forgotten_before
from unlearn_core.experiments.continual.cost import passes, stream_work
from unlearn_core.experiments.datasets import read_corpus
from unlearn_core.experiments.head_cost import head_seconds
from unlearn_core.experiments.language.cost import text_seconds, weights_note
from unlearn_core.experiments.trainings import Training, course_key, original_training, reference_trainings
from unlearn_core.experiments.tuning.admission import studies_of
from unlearn_core.experiments.tuning.planning import lean, planned_count
from unlearn_core.spec.method_settings import DescentSettings, MethodSettings, StoppingSettings
from unlearn_core.spec.methods import auto, short_retrain
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.variants import Variant
from unlearn_core.store.home import Store
from unlearn_core.wording import counted

# Multiply-adds of a forward pass for each value of the input.
_WORK_PER_VALUE = {
    "small-cnn": 300,
    "resnet18": 12_000,
    "resnet18-cifar": 180_000,
    "resnet50": 27_000,
    "mlp": 128,
    "linear": 10,
}
# What the overhead of a step comes to.
_LEAST_WORK = 50_000
# In units of training on one example.
_LOOKING_AT_A_SAMPLE = 3.0
_EVALUATING_A_SAMPLE = 0.4
_WATCHING_A_STEP = 200.0
_STEP_PER_BATCH_EXAMPLE = 3.0
_ROUNDS = 10
_AUDITING_A_MODEL = 2_000.0
_USUAL_STEPS = {"forgotten": 50, "settled": 200}


@dataclass(frozen=True)
class Item:
    label: str
    seconds: float  # 0 if it is cached


@dataclass(frozen=True)
class Estimate:
    items: list[Item]
    measured: bool  # from an earlier training of this network, and not from the device's raw speed

    @property
    def basis(self) -> str:
        return "an earlier training of this network" if self.measured else "the device's raw speed, so it is rough"

    @property
    def seconds(self) -> float:
        return sum(item.seconds for item in self.items)


def speed_note(spec: Spec, data: SampleSet, device_type: str) -> str:
    """The store's note of the seconds that training took for each example."""
    return (
        f"{'stream ' * (spec.kind == 'continual')}speed/{spec.model.architecture}/{data.inputs.shape[1]}/{device_type}"
    )


def work_note(spec: Spec, data: SampleSet) -> str:
    """The store's note of the multiply-adds that were counted for one example."""
    return f"work/{spec.model.architecture}/{spec.data.image_size if data.features is None else len(data.features)}"


def estimate(
    spec: Spec, read: Callable[[], SampleSet], store: Store, device_type: str, multiply_adds_per_second: float
) -> Estimate:
    of_run = partial(
        _of_run, read=read, store=store, device_type=device_type, multiply_adds_per_second=multiply_adds_per_second
    )
    if spec.kind == "tune":
        return _of_study(spec, of_run(lean(spec.subject())))
    own = of_run(spec)
    studies = (_of_study(study, of_run(study.subject())) for study in studies_of(spec, read).values())
    tuning = [Item("Tune the methods", seconds)] if (seconds := sum(each.seconds for each in studies)) else []
    return Estimate([*tuning, *own.items], own.measured)


def _of_study(study: Spec, run: Estimate) -> Estimate:
    """From one run's items. Pruning makes it less."""
    tune, count = study.tune, planned_count(study)
    cases = tune.seeds * max(1, len(tune.classes))
    shared = [item for item in run.items if tune.of == "unlearn" and not item.label.startswith("Forget")]
    shared = [item for item in shared if not item.label.startswith(("Audit", "Train and unlearn"))]
    own = [item for item in run.items if tune.of != "unlearn" or item.label.startswith("Forget")]
    items = [Item(item.label, cases * item.seconds) for item in shared]
    items.append(Item(counted(count, "trial"), count * cases * sum(item.seconds for item in own)))
    confirming = [Item(counted(tune.confirm, "confirming run"), tune.confirm * run.seconds)] * bool(tune.confirm)
    return Estimate([*items, *confirming], run.measured)


def _of_run(
    spec: Spec, read: Callable[[], SampleSet], store: Store, device_type: str, multiply_adds_per_second: float
) -> Estimate:
    if spec.is_on_text():
        weights = store.note(weights_note(spec.language.model))
        seconds = text_seconds(spec, read_corpus(spec, store), weights, multiply_adds_per_second)
        return Estimate([Item(*each) for each in seconds.items()], measured=False)
    if spec.is_on_a_head():
        found = read() if spec.reads_a_dataset() else None
        forward = _forward_work(spec, found, store) if found else 0
        seconds = head_seconds(spec, found, forward, multiply_adds_per_second)
        return Estimate([Item(*each) for each in seconds.items()], measured=False)
    data = in_output_order(read(), spec.model.classes)
    measured = store.note(speed_note(spec, data, device_type))
    # The backward pass costs two forward ones.
    per_example = measured or 3 * _forward_work(spec, data, store) / multiply_adds_per_second
    if spec.kind == "continual":
        left = [it for it in spec.continual.courses() if not store.cache.has(course_key(spec, data, device_type, it))]
        items = [Item(label, units * per_example) for label, units in stream_work(spec, data, left).items()]
        return Estimate(items, measured is not None)
    epochs = spec.recipe.epochs * (passes(spec, Variant.named(spec.model.variant)) if spec.model.variant else 1)
    request = resolve_request(spec.forget, data, spec.seed_for("request_seed"), forgotten_before(spec, data, store))
    seeds = spec.compare.seeds if spec.kind == "compare" else 1
    evaluation = _EVALUATING_A_SAMPLE * len(data.labels)

    originals = seeds if spec.varied() == "everything" else 1
    requests = seeds if spec.varied() == "request" and spec.forget.fraction else originals

    def training(trainings: list[Training], times: int) -> float:
        """Later seeds have other data, so they are taken to be uncached."""
        counts = (times - store.cache.has(one.key) for one in trainings)
        return sum(n * (len(one.rows) * epochs + evaluation) for n, one in zip(counts, trainings, strict=True))

    work = {}
    if not spec.model.run and not spec.model.checkpoint:
        label = "Train the original" if originals == 1 else f"Train {originals} originals"
        work[label] = training([original_training(spec, data, device_type)], originals)
    if spec.kind == "explore":
        work["Look inside"] = _LOOKING_AT_A_SAMPLE * len(request.forget)
    else:
        work["Forget, and evaluate"] = seeds * sum(
            _work(each, spec, request) + evaluation for each in _runs(spec, request)
        )
        if references := reference_trainings(spec, data, request, device_type):
            each = f" for each of {requests} {'seeds' if originals > 1 else 'forget sets'}" if requests > 1 else ""
            work[f"Retrain {counted(len(references), 'model')}{each}"] = training(references, requests)
        if spec.audit.level == "full":
            runs, models = _runs(spec, request), len(references) + len(spec.reference.checkpoints)
            work["Audit"] = _AUDITING_A_MODEL * (requests * (1 + models) + seeds * len(runs))
            if shadows := spec.audit.shadows:
                training_one = len(data.splits["train"]) * epochs + evaluation
                unlearning = sum(_work(each, spec, request) for each in runs)
                work[f"Train and unlearn {shadows} shadow models"] = shadows * (
                    requests * training_one + seeds * unlearning
                )
    return Estimate([Item(label, units * per_example) for label, units in work.items()], measured is not None)


def _forward_work(spec: Spec, data: SampleSet, store: Store) -> float:
    usual = _WORK_PER_VALUE.get(spec.model.architecture, _WORK_PER_VALUE["resnet18"]) * data.inputs[0].size
    return float(max(store.note(work_note(spec, data)) or usual, _LEAST_WORK))


def _runs(spec: Spec, request: Request) -> list[MethodSettings]:
    if spec.kind != "compare":
        return [spec.method]
    compare, count = spec.compare, len(request.forget)
    every = (compare.settings_under(terms, method, count) for method in compare.methods for terms in compare.terms)
    return list({settings.model_dump_json(): settings for settings in every}.values())


def _work(settings: MethodSettings, spec: Spec, request: Request) -> float:
    if isinstance(settings, auto.Settings | short_retrain.Settings):
        # Auto's first try is often enough, and sometimes it needs a second.
        share = min(1.0, 1.5 * settings.budget) if isinstance(settings, auto.Settings) else settings.share
        return share * len(request.retain) * spec.recipe.epochs + _ROUNDS * 2 * _WATCHING_A_STEP
    if "recipe" in settings.needs:
        return len(request.retain) * spec.recipe.epochs
    if isinstance(settings, DescentSettings):
        budget = settings.budget(len(request.forget), len(request.retain))
        each = _WATCHING_A_STEP + _STEP_PER_BATCH_EXAMPLE * settings.batch_size
        return min(budget, _USUAL_STEPS.get(settings.stop, budget)) * each
    # The others look at all the data once, and then search.
    return len(request.retain) + settings.steps * _WATCHING_A_STEP if isinstance(settings, StoppingSettings) else 0
