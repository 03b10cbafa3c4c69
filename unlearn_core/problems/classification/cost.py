"""What unlearning a classifier will cost, before it starts. Free of torch."""

import math
from dataclasses import replace

import numpy as np

from unlearn_core.data.dataset import SampleSet
from unlearn_core.data.request import Request
from unlearn_core.problems.classification.plans import original_training, reference_trainings
from unlearn_core.problems.classification.validation import outline, request_of
from unlearn_core.problems.modality import FORGETTING, DeviceSpeed, Estimate, TrainingPlan, Workspace
from unlearn_core.spec.method_settings import ConstraintSettings, DescentSettings, MethodSettings, StoppingSettings
from unlearn_core.spec.methods import auto, cupid, reweighted, short_retrain
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.variants import JOINT, Variant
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
_WORK_PER_TOKEN = 2e7  # between MiniLM and DistilBERT
# What the overhead of a step comes to.
_LEAST_WORK = 50_000
# In units of training on one example.
_SHARPNESS_OF_A_SAMPLE, _CURVATURE_OF_A_SAMPLE = 2.0, 15.0
_EVALUATING_A_SAMPLE = 0.4
_WATCHING_A_STEP = 200.0
_STEP_PER_BATCH_EXAMPLE = 3.0
_ROUNDS, _USUAL_SEARCH = 10, 100
_AUDITING_A_MODEL = 2_000.0
_USUAL_STEPS = {"forgotten": 50, "settled": 100}
# One class among many is soon lost to its neighbours.
_STEPS_OF_A_PUBLISHED_MODEL = 4


def speed_note(spec: Spec, data: SampleSet, device_type: str) -> str:
    """The name of the note of the seconds that training took for each example."""
    size = _tokens(spec, data) if data.noun == "text" else data.inputs.shape[1]
    return f"speed/{spec.model.architecture}/{size}/{device_type}"


def work_note(spec: Spec, data: SampleSet) -> str:
    """The store's note of the multiply-adds that were counted for one example."""
    return f"work/{spec.model.architecture}/{spec.data.image_size if data.features is None else len(data.features)}"


def estimate_classification(spec: Spec, workspace: Workspace, device: DeviceSpeed) -> Estimate:
    """Counts work in units of training on one example, and leaves out the trainings that are cached."""
    data, device_type = outline(spec, workspace, "if cheap").data, device.type
    measured = workspace.note(speed_note(spec, data, device_type))
    epochs = spec.recipe.epochs * (stream_passes(spec, Variant.named(spec.model.variant)) if spec.model.variant else 1)
    request = request_of(spec, data, workspace.earlier_run(spec))
    seeds, runs = spec.base_schema.seed_count(spec), spec.base_schema.method_runs(spec, len(request.forget))
    evaluation = _EVALUATING_A_SAMPLE * len(data.labels)

    originals = seeds if spec.varied() == "everything" else 1
    requests = seeds if spec.varied() == "request" and spec.forget.fraction else originals

    def training(trainings: list[TrainingPlan], times: int) -> float:
        """Later seeds have other data, so they are taken to be uncached."""
        counts = (times - workspace.cache.has(one.key) for one in trainings)
        return sum(n * (len(one.subset) * epochs + evaluation) for n, one in zip(counts, trainings, strict=True))

    work = {}
    if not spec.model.run and not spec.model.is_from_elsewhere:
        label = "Train the original" if originals == 1 else f"Train {originals} originals"
        work[label] = training([original_training(spec, data, device_type)], originals)
    if not spec.base_schema.forgets:
        work["Check the labels"] = 2 * _EVALUATING_A_SAMPLE * len(request.retain)
    elif not runs:
        work["Look inside"] = _looking_inside(spec.method, request)
    else:
        work[FORGETTING] = seeds * sum(_work(each, spec, request) + evaluation for each in runs)
        if references := reference_trainings(spec, data, request, device_type):
            each = f" for each of {requests} {'seeds' if originals > 1 else 'forget sets'}" if requests > 1 else ""
            work[f"Retrain {counted(len(references), 'model')}{each}"] = training(references, requests)
        if spec.is_fully_audited:
            models = len(references) + len(spec.reference.checkpoints)
            work["Audit"] = _AUDITING_A_MODEL * (requests * (1 + models) + seeds * len(runs))
            if shadows := spec.audit.shadows:
                training_one = len(data.splits["train"]) * epochs + evaluation
                unlearning = sum(_work(each, spec, request) for each in runs)
                work[f"Train and unlearn {shadows} shadow models"] = shadows * (
                    requests * training_one + seeds * unlearning
                )
    unit = measured or seconds_per_example(spec, data, workspace, device)
    least, usual, most = (
        unit * seeds * sum(_work(each, spec, request, steps) for each in runs) for steps in (1, None, math.inf)
    )
    return replace(Estimate.of(work, unit, measured=measured is not None), less=usual - least, more=most - usual)


def seconds_per_example(spec: Spec, data: SampleSet, workspace: Workspace, device: DeviceSpeed) -> float:
    """Estimate the training time from the device's raw speed. The backward pass costs two forward ones."""
    return 3 * forward_work(spec, data, workspace) / device.multiply_adds_per_second


def forward_work(spec: Spec, data: SampleSet, workspace: Workspace) -> float:
    """The multiply-adds of a forward pass on one example."""
    if data.noun == "text":
        return _WORK_PER_TOKEN * _tokens(spec, data)
    usual = _WORK_PER_VALUE.get(spec.model.architecture, _WORK_PER_VALUE["resnet18"]) * data.inputs[0].size
    return float(max(workspace.note(work_note(spec, data)) or usual, _LEAST_WORK))


def _tokens(spec: Spec, data: SampleSet) -> int:
    """About how long a batch's longest text is, at four characters a token."""
    return min(spec.data.max_tokens or 512, 2 + int(np.quantile(list(map(len, data.inputs[:2000])), 0.95)) // 4)


def _work(settings: MethodSettings, spec: Spec, request: Request, stop_at: float | None = None) -> float:
    """`stop_at` is the step at which a stop rule is met, if not the usual one."""
    watching = min(_WATCHING_A_STEP, _EVALUATING_A_SAMPLE * (len(request.forget) + len(request.retain_validation)))
    if isinstance(settings, auto.Settings | short_retrain.Settings):
        share = (
            _share_of_auto(settings, spec, request, stop_at) if isinstance(settings, auto.Settings) else settings.share
        )
        looking = 0 if request.reason == "erasure" else len(request.retain)
        return share * len(request.retain) * spec.recipe.epochs + _ROUNDS * 2 * _WATCHING_A_STEP + looking
    if "recipe" in settings.needs or isinstance(settings, reweighted.Settings):
        return len(request.retain) * spec.recipe.epochs
    if isinstance(settings, DescentSettings):
        budget = settings.budget(len(request.forget), len(request.retain))
        batch = min(settings.batch_size, len(request.forget) + len(request.retain) * ("retain" in settings.needs))
        is_controlled = isinstance(settings, ConstraintSettings) and settings.controlled
        steps: float = _USUAL_STEPS.get(
            "forgotten" if settings.stop == "settled" and not is_controlled else settings.stop, budget
        )
        if spec.model.pretrained and request.classes and settings.stop == "forgotten":
            steps = _STEPS_OF_A_PUBLISHED_MODEL
        steps = min(budget, stop_at if stop_at and settings.stop != "budget" else steps)
        return _looking_inside(settings, request) + steps * (watching + _STEP_PER_BATCH_EXAMPLE * batch)
    # The others look at all the data once, and then search.
    return (
        len(request.retain) + min(settings.steps, stop_at or _USUAL_SEARCH) * watching
        if isinstance(settings, StoppingSettings)
        else 0
    )


def _share_of_auto(settings: auto.Settings, spec: Spec, request: Request, stop_at: float | None) -> float:
    """Its first try is often enough, and sometimes it needs a second. A very short recipe it follows to the end.

    From pretrained weights it tries a linear probe before all that, and at best it stops there.
    """
    retained, epochs = max(1, len(request.retain)), spec.recipe.epochs
    measuring = 2 * auto.measuring_work(len(request.retain_validation), retained, epochs)
    steps = (settings.budget - measuring) * epochs * retained / spec.recipe.batch_size
    is_followed = steps < auto.LEAST_STEPS and not spec.reference.assumed_recipe
    training = 1.0 if is_followed else min(1.0, 1.5 * settings.budget)
    if spec.recipe.start == "random" or not len(request.retain_validation):
        return training
    probing = measuring + auto.FORWARD * min(1, auto.MOST_PROBED / retained) / epochs
    return probing if stop_at == 1 else probing + training


def _looking_inside(settings: MethodSettings, request: Request) -> float:
    """Before the first step."""
    if not isinstance(settings, cupid.Settings):
        return len(request.forget)
    causal = len(request.forget) if settings.ablation == "no-partition" else settings.causal_share * len(request.forget)
    return _SHARPNESS_OF_A_SAMPLE * len(request.forget) + _CURVATURE_OF_A_SAMPLE * max(1, causal)


ATTACK_STEP = 2 / 3  # it needs no gradient of the weights

_REPLAYED_BATCHES = {"er": 1, "der": 1, "der++": 2, "xder": 3}


def stream_passes(spec: Spec, variant: Variant) -> float:
    """What a continual learner spends on each training image and epoch, in units of plain training."""
    settings = spec.continual
    batches = _REPLAYED_BATCHES.get(variant.learner, 0) * bool(settings.memory)
    images = 1 + batches * (settings.replay_size or spec.recipe.batch_size) / spec.recipe.batch_size
    attack = settings.attack_steps * ATTACK_STEP * bool(variant.defence or variant.selection)
    epochs = settings.joint_factor if variant.learner == JOINT else 1
    return epochs * images * (1 + attack + (variant.defence == "trades"))
