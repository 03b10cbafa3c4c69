"""Exact and first-order sharpness, against the definition in a loop and under `vmap`."""

import copy
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn
from torch.func import functional_call, grad_and_value, vmap
from torch.nn import functional

from benchmarks.speed.racing import FLOOR, OURS, Row, fastest, race, require_agreement, row
from benchmarks.speed.subjects import Subject, bare_passes, plain_copy
from unlearn_core import sharpness
from unlearn_core.models.task import margins

ETA = 1e-3


def loop(model: nn.Module, inputs: Tensor, labels: Tensor) -> Tensor:
    weights, values = dict(model.named_parameters()), []
    for x, y in zip(inputs.split(1), labels.split(1), strict=True):
        loss = functional.softplus(margins(model(x), y))[0]
        gradient = torch.autograd.grad(loss, list(weights.values()))
        with torch.no_grad():
            step = ETA / torch.stack([part.norm() for part in gradient]).norm()
            pairs = zip(weights.items(), gradient, strict=True)
            if x.is_cpu:  # a plain number is faster here, and would make a GPU wait
                length = float(step)
                moved = {name: w.add(g, alpha=length) for (name, w), g in pairs}
            else:
                moved = {name: w.addcmul(g, step) for (name, w), g in pairs}
            values.append(functional.softplus(margins(functional_call(model, moved, (x,)), y))[0] - loss)
    return torch.stack(values).cpu()


def mapped(model: nn.Module, inputs: Tensor, labels: Tensor, chunk: int) -> Tensor:
    weights = {name: weight.detach() for name, weight in model.named_parameters()}

    def loss(at: dict[str, Tensor], x: Tensor, y: Tensor) -> Tensor:
        return functional.softplus(margins(functional_call(model, at, (x[None],)), y[None]))[0]

    def rise(x: Tensor, y: Tensor) -> Tensor:
        gradient, before = grad_and_value(loss)(weights, x, y)
        step = ETA / torch.stack([part.norm() for part in gradient.values()]).norm()
        after = loss({name: torch.addcmul(w, gradient[name], step) for name, w in weights.items()}, x, y)
        return after.sub(before)

    values: Tensor = vmap(rise, chunk_size=chunk)(inputs, labels)
    return values.cpu()


def rows(subject: Subject, rounds: int) -> Iterator[Row]:
    model, plain = subject.model, plain_copy(subject.model)
    inputs, labels = subject.some(128 * subject.lightness)
    plain_inputs, chunks = inputs.contiguous(), (1, 4) if subject.lightness == 1 else (32, 128)
    maps = [partial(mapped, plain, plain_inputs, labels, size) for size in subject.batch_sizes(*chunks)]
    loops = partial(loop, model, inputs, labels), partial(loop, plain, plain_inputs, labels)
    timings = race(
        {
            OURS: lambda: sharpness(model, inputs, labels, eta=ETA),
            "first-order": lambda: sharpness(model, inputs, labels, eta=ETA, estimator="first-order"),
            "loop": fastest(loops, subject.device),
            "vmap": fastest(maps, subject.device),
            FLOOR: lambda: bare_passes(model, inputs, forwards=2, backwards=1),
            "first-order floor": lambda: bare_passes(model, inputs, forwards=1, backwards=1),
        },
        rounds,
        subject.device,
    )
    truth = loop(copy.deepcopy(plain).double(), inputs.double(), labels)
    errors = {name: (timings[name].answer / truth - 1).abs() for name in (OURS, "first-order", "loop", "vmap")}
    for baseline in ("loop", "vmap"):  # float32 fails them on single samples
        require_agreement(baseline, float(errors[baseline].median()), 1e-2)
    check = require_agreement("Exact sharpness", float(errors[OURS].max()), 2e-3)
    yield row("Exact sharpness", str(subject), timings, "loop", 6, check)
    yield row("Exact sharpness", str(subject), timings, "vmap", 3, check)
    timings |= {OURS: timings["first-order"], FLOOR: timings["first-order floor"]}
    check = f"off by {errors['first-order'].median():.1%}, at worst {errors['first-order'].max():.1%}"
    yield row("First-order sharpness", str(subject), timings, "loop", 10, check)
