"""Training with crops and flips, against a DataLoader loop that transforms each image."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader
from torchvision import transforms

from benchmarks.speed.racing import FLOOR, OURS, Row, fastest, race, row
from benchmarks.speed.subjects import Pictures, Subject, plain_copy
from unlearn_core.models.devices import in_precision
from unlearn_core.models.inputs import MEAN, augment
from unlearn_core.models.task import Classification, score
from unlearn_core.models.training import learning_rate, make_optimizer, train
from unlearn_core.spec.sections import RecipeSpec

RECIPE = RecipeSpec(epochs=4, batch_size=64, crop_padding=2, flip=True)
# Of test accuracy, between the means over the seeds.
_MOST_LOST = 0.02
_LOADER = "DataLoader"


def ours(subject: Subject, precision: str, seed: int) -> nn.Module:
    model = subject.untrained(seed)
    train(
        model, Classification(), subject.examples(), RECIPE.model_copy(update={"precision": precision}), seed, augment
    )
    return model


def by_loader(subject: Subject, workers: int, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    crop = transforms.RandomCrop(subject.side, RECIPE.crop_padding, fill=tuple(round(255 * each) for each in MEAN))
    pictures = Pictures(subject.data, subject.data.splits["train"], crop, transforms.RandomHorizontalFlip())
    loader = DataLoader(
        pictures,
        RECIPE.batch_size,
        shuffle=True,
        num_workers=workers,
        persistent_workers=workers > 0,
        pin_memory=subject.device.type == "cuda",
    )
    model = plain_copy(subject.untrained(seed)).train()
    optimizer = make_optimizer(model.parameters(), RECIPE)
    for step, (inputs, labels) in enumerate(batch for _ in range(RECIPE.epochs) for batch in loader):
        optimizer.param_groups[0]["lr"] = learning_rate(RECIPE, step, len(loader))
        optimizer.zero_grad()
        functional.cross_entropy(model(inputs.to(subject.device)), labels.to(subject.device)).backward()
        optimizer.step()
    return model.eval()


def bare_steps(subject: Subject) -> None:
    model, (inputs, labels) = subject.untrained(0).train(), subject.some(RECIPE.batch_size)
    model = in_precision(model, RECIPE.precision)
    for _ in range(RECIPE.epochs * len(subject.examples()) // RECIPE.batch_size):
        model.zero_grad()
        functional.cross_entropy(model(inputs), labels).backward()


def rows(subject: Subject, rounds: int) -> Iterator[Row]:
    """Each round has a seed of its own."""
    workers = fastest((partial(by_loader, subject, number, subject.seed) for number in (0, 1)), subject.device)
    trainers = {name: partial(ours, subject, name) for name in _precisions(subject.device)}
    trainers[_LOADER] = partial(by_loader, subject, workers.args[1])
    models: dict[str, list[nn.Module]] = {name: [] for name in trainers}

    def contender(name: str) -> Callable[[], None]:
        return lambda: models[name].append(trainers[name](subject.seed + len(models[name])))

    contenders = {name: contender(name) for name in trainers}
    timings = race({**contenders, FLOOR: partial(bare_steps, subject)}, rounds, subject.device)
    test = subject.examples("test")
    accuracy = {n: statistics.mean(score(Classification(), m, test).accuracy for m in models[n]) for n in trainers}
    for name in _precisions(subject.device):
        check = f"accuracy {accuracy[name]:.1%} and {accuracy[_LOADER]:.1%}"
        check += ", NOT EQUAL" * (accuracy[name] < accuracy[_LOADER] - _MOST_LOST)
        work = "Training" if name == "auto" else f"Training in {name}"
        pair = {OURS: timings[name], _LOADER: timings[_LOADER]}
        yield row(work, str(subject), timings | pair if name == "auto" else pair, _LOADER, 1.5, check)


def _precisions(device: torch.device) -> list[str]:
    """`auto`, and the other one: float32 on CUDA, and bf16 on a CPU that has instructions for it."""
    if device.type == "cuda":
        return ["auto", "float32"]
    return ["auto", "bf16"] if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16") else ["auto"]
