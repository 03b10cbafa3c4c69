"""Adversarial inputs: the sets that an attacker may choose from, PGD (arXiv 1706.06083), and the attacks of a test."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from unlearn_core.models.devices import CPU, sent
from unlearn_core.models.modes import differentiable_in_eval_mode, evaluating
from unlearn_core.models.task import margins
from unlearn_core.monitor import SILENT, Monitor
from unlearn_core.spec.continual import Attack, Norm

Limits = tuple[Tensor, Tensor]  # black and white
Trajectory = Iterator[tuple[Tensor, Tensor]]  # points, and the outputs at them


class Ball:
    """Around each input. With `limits`, the radius is for pixels of 0 to 1, however the model's inputs are scaled."""

    def __init__(self, centre: Tensor, radius: float, limits: Limits | None, norm: Norm = "linf") -> None:
        self.centre, self._norm = centre, norm
        self._reach = radius * (limits[1] - limits[0] if limits else centre.new_ones(()))
        self._low, self._high = centre - self._reach, centre + self._reach
        if limits:
            self._low, self._high = self._low.maximum(limits[0]), self._high.minimum(limits[1])

    def moved(self, point: Tensor, gradient: Tensor, share: float = 1.0) -> Tensor:
        """Step by a share of the radius, in the direction that gains most in this norm, and project back inside."""
        if self._norm == "linf":
            direction = gradient.sign()
        else:
            direction = gradient * self._reach
            direction /= _lengths(direction).clamp(min=1e-30)
        return self._inside(torch.addcmul(point, direction, self._reach, value=share))

    def random_point(self, generator: torch.Generator) -> Tensor:
        noise = sent(torch.rand(self.centre.shape, generator=generator, device=CPU), self.centre.device)
        noise = noise.to(self.centre.dtype)
        return self._inside(torch.addcmul(self.centre, noise.sub_(0.5), self._reach, value=2))

    def _inside(self, point: Tensor) -> Tensor:
        if self._norm == "l2":
            offset = point - self.centre
            point = self.centre + offset / _lengths(offset / self._reach).clamp(min=1)
        return point.clamp_(self._low, self._high)  # it only moves toward the centre, so it stays in the ℓ2 ball


def ascent(
    forward: Callable[[Tensor], Tensor], loss: Callable[[Tensor], Tensor], ball: Ball, start: Tensor, steps: int
) -> Trajectory:
    """The point after each step. One step from the centre is FGSM."""
    point, share = start, min(1.0, 2.5 / steps)
    for step in range(steps):
        with torch.enable_grad():
            outputs = forward(leaf := point.detach().requires_grad_())
            (gradient,) = torch.autograd.grad(loss(outputs), leaf)
        if step:
            yield point, outputs.detach()
        point = ball.moved(point, gradient, share)
    with torch.no_grad():
        outputs = forward(point)
    yield point, outputs


def each(flags: Tensor, like: Tensor) -> Tensor:
    """One value for each input, shaped to broadcast over it."""
    return flags.view(-1, *[1] * (like.ndim - 1))


def _lengths(vectors: Tensor) -> Tensor:
    return vectors.square().sum(tuple(range(1, vectors.ndim)), keepdim=True).sqrt()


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
    """Return for each image the first point that fooled the model, or else the last one, and whether it withstood.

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
) -> Trajectory:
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
) -> Trajectory:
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
