"""The trainings that a spec calls for, and their cache keys. Free of torch, so that a screen can see what is cached."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from unlearn_core.data.dataset import Rows, SampleSet, digest_of
from unlearn_core.data.files import folder_tree
from unlearn_core.data.request import Request
from unlearn_core.data.tasks import task_classes
from unlearn_core.problems.modality import TrainingPlan
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.model import hub_name
from unlearn_core.spec.plugins import ARCHITECTURES
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.variants import Variant
from unlearn_core.stages import library_versions, stage_key

# Raise this when a change to the architectures, the inputs' scaling or the training loop changes the weights.
VERSION = 2
# And this, when a change to `continual` does, or one to `evaluation/continual` or the attacks changes a figure.
STREAM_VERSION = 1


def original_training(spec: Spec, data: SampleSet, device_type: str) -> TrainingPlan:
    return training_on(
        spec, data, device_type, "Training the original", data.splits["train"], derive_seed(spec.seed, "original")
    )


def reference_trainings(spec: Spec, data: SampleSet, request: Request, device_type: str) -> list[TrainingPlan]:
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


def retraining(spec: Spec, data: SampleSet, request: Request, device_type: str, seed: int) -> TrainingPlan:
    """Return the training plan for a method that retrains."""
    return training_on(spec, data, device_type, "Retraining", request.retain, seed)


def training_on(spec: Spec, data: SampleSet, device_type: str, label: str, rows: Rows, seed: int) -> TrainingPlan:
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
    return TrainingPlan(label, seed, stage_key("training", inputs), data.ids[rows], rows)


def model_identity(spec: Spec) -> dict[str, Any]:
    """Whatever, apart from its weights, decides what the model computes from the data."""
    name = spec.model.architecture
    code: object = ARCHITECTURES[name].version if name in ARCHITECTURES else library_versions(("torchvision", "timm"))
    if published := hub_name(name):
        code = [library_versions(("transformers",)), hub_version(published), spec.data.max_tokens]
    return {**spec.model.model_dump(include={"architecture", "channels", "inputs", "mean", "std"}), "code": code}


def hub_version(name: str) -> str:
    """Changes with a folder's files, or with the hub's commit once that has been fetched."""
    from huggingface_hub import try_to_load_from_cache

    if Path(name).is_dir():
        tree = folder_tree(Path(name))
        return tree.stamp(sorted(tree.files))
    with suppress(ValueError):  # not a name that the hub allows
        return Path(str(try_to_load_from_cache(name, "config.json"))).parent.name
    return ""
