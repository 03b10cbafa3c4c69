"""The trainings that a spec calls for, and their cache keys. Free of torch, so that a screen can see what is cached."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from unlearn_core.data.dataset import Rows, SampleSet, digest_of
from unlearn_core.data.request import Request
from unlearn_core.data.tasks import task_classes
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.continual import Course
from unlearn_core.spec.plugins import ARCHITECTURES
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.variants import JOINT, Variant
from unlearn_core.store.cache import stage_key

# Raise this when a change to the architectures, the inputs' scaling or the training loop changes the weights.
VERSION = 2
# And this, when a change to `continual` does, or one to `audit/continual` or the attacks changes a figure.
STREAM_VERSION = 1


@dataclass(frozen=True, eq=False)
class Training:
    label: str
    rows: Rows
    seed: int
    key: str


def original_training(spec: Spec, data: SampleSet, device_type: str) -> Training:
    return training_on(
        spec, data, device_type, "Training the original", data.splits["train"], derive_seed(spec.seed, "original")
    )


def reference_trainings(spec: Spec, data: SampleSet, request: Request, device_type: str) -> list[Training]:
    count = spec.references_to_train()
    return [
        training_on(
            spec,
            data,
            device_type,
            f"Retraining {number} of {count}",
            request.retain,
            derive_seed(spec.seed, f"reference/{number}"),
        )
        for number in range(1, count + 1)
    ]


def retraining(spec: Spec, data: SampleSet, request: Request, device_type: str, seed: int) -> Training:
    """For a method that retrains."""
    return training_on(spec, data, device_type, "Retraining", request.retain, seed)


def stream_training(spec: Spec, data: SampleSet, device_type: str, course: Course) -> Training:
    """Joint training starts from other weights than the rest, whose gradients are compared with its own."""
    variant = course.variant
    changes = {
        "model": spec.model.model_copy(update={"variant": variant.name}),
        "continual": spec.continual.model_copy(update={"memory": course.memory}),
    }
    seed = derive_seed(spec.seed, f"{'joint' if variant.learner == JOINT else 'stream'}/{course.number}")
    return training_on(spec.model_copy(update=changes), data, device_type, variant.name, data.splits["train"], seed)


def course_key(spec: Spec, data: SampleSet, device_type: str, course: Course) -> str:
    """Of a stream together with its tests, whose attack takes what it leaves unset from training."""
    testing = [spec.attack.model_dump(), spec.continual.norm, spec.continual.epsilon, spec.seed]
    training = stream_training(spec, data, device_type, course).key
    return stage_key("stream", {"training": training, "testing": course.tested and testing})


def training_on(spec: Spec, data: SampleSet, device_type: str, label: str, rows: Rows, seed: int) -> Training:
    inputs = {
        "version": VERSION,
        "libraries": library_versions(("torch", "torchvision")),
        "device": device_type,
        "data": data.digest,
        "rows": digest_of(rows),
        "model": model_identity(spec),
        "recipe": spec.recipe.model_dump(),
        "seed": seed,
    }
    if spec.model.variant:
        tasks = task_classes(data, spec.continual, spec.seed)
        inputs["stream"] = [
            STREAM_VERSION,
            spec.model.variant,
            spec.continual.used_by(Variant.named(spec.model.variant)),
            tasks,
        ]
    return Training(label, rows, seed, stage_key("training", inputs))


def model_identity(spec: Spec) -> dict[str, Any]:
    """Whatever, apart from its weights, decides what the model computes from the data."""
    name = spec.model.architecture
    code = ARCHITECTURES[name].version if name in ARCHITECTURES else library_versions(("torchvision", "timm"))
    return {**spec.model.model_dump(include={"architecture", "channels", "inputs", "mean", "std"}), "code": code}


@cache
def library_versions(names: tuple[str, ...]) -> dict[str, str]:
    """Of those that are installed."""
    found = {}
    for name in names:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found
