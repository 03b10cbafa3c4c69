"""Attacks that test a classifier: FGSM, PGD, and a search that takes no gradient."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from unlearn_core.geometry.adversarial import Ball, Limits, Path, ascent, each
from unlearn_core.models.devices import CPU
from unlearn_core.models.modes import differentiable_in_eval_mode, evaluating
from unlearn_core.models.task import margins
from unlearn_core.monitor import SILENT, Monitor
from unlearn_core.spec.continual import Attack, Norm

# Finite, so that a task of one class still has a gradient.
EXCLUDED = -1e9


@dataclass(frozen=True)
class Threat:
    name: Attack
    norm: Norm
    radius: float
    steps: int = 20
    restarts: int = 1
    queries: int = 300


def among(logits: Tensor, allowed: Tensor | None) -> Tensor:
    return logits if allowed is None else logits.where(allowed, EXCLUDED)


def attack(
    model: nn.Module,
    inputs: Tensor,
    labels: Tensor,
    threat: Threat,
    limits: Limits,
    generator: torch.Generator,
    allowed: Tensor | None = None,
    monitor: Monitor = SILENT,
) -> tuple[Tensor, Tensor]:
    """For each image, the first point that fooled the model or else the last one tried, and whether it withstood all.

    The model chooses among the `allowed` classes, and is attacked through that mask: an attack on all its outputs
    would spend itself on classes that cannot be chosen.
    """

    def classify(points: Tensor) -> Tensor:
        monitor.advance(0)
        return among(model(points), allowed)

    with evaluating(model), differentiable_in_eval_mode(model):
        points, standing = inputs.clone(), classify(inputs).argmax(1) == labels
        for _ in range(1 if threat.name == "fgsm" else threat.restarts):
            if not len(left := standing.nonzero()[:, 0]) or not threat.radius:
                break
            ball, truth = Ball(inputs[left], threat.radius, limits, threat.norm), labels[left]
            found, right = ball.centre, standing[left]
            for point, logits in _path(classify, truth, ball, threat, generator):
                found = torch.where(each(right, point), point, found)
                right &= logits.argmax(1) == truth
            points[left], standing[left] = found, right
    return points, standing


def _path(
    classify: Callable[[Tensor], Tensor], labels: Tensor, ball: Ball, threat: Threat, generator: torch.Generator
) -> Path:
    # The margin points where the cross-entropy does, and keeps a gradient however confident the model is.
    loss = partial(margins, labels=labels)
    if threat.name == "square":
        return _square_search(classify, loss, ball, threat.queries, generator)
    start, steps = (ball.centre, 1) if threat.name == "fgsm" else (ball.random_point(generator), threat.steps)
    return ascent(classify, lambda logits: loss(logits).sum(), ball, start, steps)


def _square_search(
    classify: Callable[[Tensor], Tensor],
    loss: Callable[[Tensor], Tensor],
    ball: Ball,
    queries: int,
    generator: torch.Generator,
) -> Path:
    """After the Square attack (arXiv 1912.00049): from stripes, repaint ever smaller squares, and keep what helps."""
    count, channels, side, _ = ball.centre.shape

    def colours(width: int) -> Tensor:
        return torch.randn(count, channels, 1, width, generator=generator, device=CPU).to(ball.centre)

    pattern, best = colours(side).expand_as(ball.centre), ball.centre.new_full((count,), -torch.inf)
    for query in range(queries):
        tried = pattern.clone()
        if query:
            size = max(1, round(side * 0.6 * 0.1 ** (query / queries)))
            top, left = torch.randint(side - size + 1, (2,), generator=generator, device=CPU).tolist()
            tried[:, :, top : top + size, left : left + size] = colours(1)
        logits = classify(point := ball.moved(ball.centre, tried))
        value = loss(logits)
        pattern, best = torch.where(each(value > best, tried), tried, pattern), value.maximum(best)
        yield point, logits
