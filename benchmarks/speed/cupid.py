"""All three stages of CUPID on ResNet-50 at 224 px, with two classes as in Waterbirds, against ten seconds."""

import statistics
from collections.abc import Iterator

import torch

from benchmarks.speed.racing import OURS, Row, race
from unlearn_core import unlearn
from unlearn_core.data.fashion import load_fashion
from unlearn_core.models.architectures import build_model
from unlearn_core.models.inputs import image_examples
from unlearn_core.models.task import Classification
from unlearn_core.models.training import train
from unlearn_core.spec.data import DataSpec
from unlearn_core.spec.sections import RecipeSpec

_IMAGES, _SECONDS = 1000, 10.0


def rows(device: torch.device, rounds: int) -> Iterator[Row]:
    """A CPU gets a fiftieth of the images, which shows no more than that the benchmark runs."""
    count = _IMAGES // 50 if device.type == "cpu" else _IMAGES
    data = load_fashion(DataSpec(image_size=224, train_per_class=count), ["Coat", "Shirt"], 0)
    examples, rows = image_examples(data, device), data.splits["train"]
    model = build_model("resnet50", 2, (3, 224, 224), seed=0, device=device)
    train(model, Classification(), examples.subset(rows), RecipeSpec(epochs=2, batch_size=32), 0)
    forget = examples.fetch(torch.as_tensor(rows[data.labels[rows] == 0]))
    timing = race(
        {OURS: lambda: unlearn(model, forget, method="cupid", settings={"variant": "paper"})}, rounds, device
    )[OURS]
    seconds, steps = statistics.median(timing.seconds), len(timing.answer.traces["step"]) - 1
    ratio = (_SECONDS / seconds, _SECONDS / max(timing.seconds), _SECONDS / min(timing.seconds))
    work, against = f"CUPID, {len(forget[1]):,} images", f"{_SECONDS:g} s for {_IMAGES:,}"
    yield Row(work, "resnet50, 224 px", against, seconds, _SECONDS, ratio, 1, f"{steps} steps", timing.peak_bytes)
