"""The kind `continual`: what a stream of tasks asks of its data, its cost, and its cache keys. Free of torch."""

from typing import TYPE_CHECKING

from unlearn_core.data.dataset import SampleSet
from unlearn_core.data.tasks import task_classes
from unlearn_core.errors import InputError
from unlearn_core.problems.classification.cost import ATTACK_STEP, seconds_per_example, speed_note, stream_passes
from unlearn_core.problems.classification.plans import training_on
from unlearn_core.problems.classification.validation import outline, with_data_defaults
from unlearn_core.problems.modality import DeviceSpeed, Estimate, TrainingPlan, Workspace
from unlearn_core.runs.kind import RunKind
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.continual import Course
from unlearn_core.spec.kinds import KIND_SCHEMAS
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.variants import JOINT
from unlearn_core.stages import stage_key
from unlearn_core.store.files import Folder
from unlearn_core.store.result import Result
from unlearn_core.store.trials import TrialMetrics
from unlearn_core.wording import counted, some_of

if TYPE_CHECKING:
    from unlearn_core.runs.context import RunContext

_STRENGTH_PASSES = 60
# About half of the images are attacked at all, since one that is already wrong is left alone.
_ATTACKED_SHARE = 0.5


class ContinualKind(RunKind):
    schema = KIND_SCHEMAS["continual"]

    def validate(self, spec: Spec, workspace: Workspace) -> Spec:
        spec, source = with_data_defaults(spec, workspace)
        check_stream(spec, source.data)
        return spec

    def estimate(self, spec: Spec, workspace: Workspace, device: DeviceSpeed) -> Estimate:
        data = outline(spec, workspace, "if cheap").data
        measured = workspace.note(stream_speed_note(spec, data, device.type))
        left = [
            it for it in spec.continual.courses() if not workspace.cache.has(course_key(spec, data, device.type, it))
        ]
        each = measured or seconds_per_example(spec, data, workspace, device)
        return Estimate.of(stream_work(spec, data, left), each, measured=measured is not None)

    def run(self, spec: Spec, context: "RunContext") -> None:
        from unlearn_core.runs.continual.run import run_continual

        run_continual(spec, context)

    def trial_metrics(self, run: Result, files: Folder) -> TrialMetrics:
        measures = run.summary["measures"][run.spec["continual"]["variants"][-1]]
        return TrialMetrics(metrics={key: spread["mean"] for key, spread in measures.items()})


def stream_speed_note(spec: Spec, data: SampleSet, device_type: str) -> str:
    """The name of the note of the seconds that one unit of `stream_work` took."""
    return f"stream {speed_note(spec, data, device_type)}"


def check_stream(spec: Spec, data: SampleSet) -> None:
    if not data.are_images:
        raise InputError("data.source: a stream of tasks is made of images, and this is a table.")
    for classes in task_classes(data, spec.continual, spec.seed):
        for split, least in (("train", 2), ("test", 1)):
            if len(data.of_classes(split, classes)) < least:
                names = some_of([data.classes[label] for label in classes])
                raise InputError(
                    f"data.source: the task of {names} has too few images in the {split} split. Give more, or leave "
                    "those classes out of data.classes."
                )


def stream_work(spec: Spec, data: SampleSet, left: list[Course]) -> dict[str, float]:
    """`left` are the courses that are not cached."""
    settings, attack = spec.continual, spec.attack
    images = len(data.splits["train"]) * spec.recipe.epochs
    steps = {"pgd": attack.steps, "fgsm": 1, "square": attack.queries / 2}[attack.name] * attack.restarts
    attacked = min(attack.samples, len(data.splits["test"])) * _ATTACKED_SHARE
    testing = attacked * ATTACK_STEP * (steps * (settings.tasks + 1) + _STRENGTH_PASSES)
    learning = images * sum(stream_passes(spec, course.variant) for course in left)
    return {
        f"Learn {counted(len(left) or len(settings.courses()), 'stream')}": learning,
        "Attack them": testing * sum(course.tested for course in left),
    }


def stream_training(spec: Spec, data: SampleSet, device_type: str, course: Course) -> TrainingPlan:
    """Joint training starts from other weights than the rest, whose gradients are compared with its own."""
    variant = course.variant
    changes = {
        "model": spec.model.model_copy(update={"variant": variant.name}),
        "continual": spec.continual.model_copy(update={"memory": course.memory}),
    }
    seed = derive_seed(spec.seed, f"{'joint' if variant.learner == JOINT else 'stream'}/{course.number}")
    return training_on(spec.model_copy(update=changes), data, device_type, variant.name, data.splits["train"], seed)


def course_key(spec: Spec, data: SampleSet, device_type: str, course: Course) -> str:
    """Return the cache key of a stream with its tests, whose attack takes any unset value from training."""
    testing = [spec.attack.model_dump(), spec.continual.norm, spec.continual.epsilon, spec.seed]
    training = stream_training(spec, data, device_type, course).key
    return stage_key("stream", {"training": training, "testing": course.tested and testing})
