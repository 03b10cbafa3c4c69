"""The inputs that an attacker may choose from, and projected gradient ascent among them (arXiv 1706.06083)."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from unlearn_core.models.devices import CPU, sent
from unlearn_core.spec.continual import Norm

Limits = tuple[Tensor, Tensor]  # black and white
Path = Iterator[tuple[Tensor, Tensor]]  # points, and the outputs at them


class Ball:
    """Around each input. With `limits`, the radius is for pixels of 0 to 1, however the model's inputs are scaled."""

    def __init__(self, centre: Tensor, radius: float, limits: Limits | None, norm: Norm = "linf") -> None:
        self.centre, self._norm = centre, norm
        self._reach = radius * (limits[1] - limits[0] if limits else centre.new_ones(()))
        self._low, self._high = centre - self._reach, centre + self._reach
        if limits:
            self._low, self._high = self._low.maximum(limits[0]), self._high.minimum(limits[1])

    def moved(self, point: Tensor, gradient: Tensor, share: float = 1.0) -> Tensor:
        """By a share of the radius, in the direction that gains most in this norm, and then back inside."""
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
) -> Path:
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
