"""What a batch is trained on: itself, its PGD examples (arXiv 1706.06083), or both, as in TRADES (arXiv 1901.08573)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlearn_core.continual.stream import StreamPosition
from unlearn_core.geometry.adversarial import Ball, Limits, ascent
from unlearn_core.models.modes import evaluating
from unlearn_core.spec.continual import Learning


class Defended(NamedTuple):
    logits: Tensor  # without calibration
    penalties: Tensor  # to add to each example's loss
    fooled: Tensor | None  # RAER's k: at how many steps the attack succeeded


@dataclass(frozen=True)
class Defence:
    name: str | None
    settings: Learning
    limits: Limits
    generator: torch.Generator

    def __call__(self, model: nn.Module, step: StreamPosition, *, count: bool) -> Defended:
        """The attack meets the model as testing will, uncalibrated. Without a defence, it is made only to `count`."""
        if self.name == "trades":
            return self._trades(model, step, count)
        inputs, fooled = step.inputs, None
        if self.name or count:
            attacked, fooled = self._attack(
                model, step, lambda logits: functional.cross_entropy(logits, step.labels), count
            )
            inputs = attacked if self.name else inputs
        return Defended(model(inputs), inputs.new_zeros(len(inputs)), fooled)

    def _trades(self, model: nn.Module, step: StreamPosition, count: bool) -> Defended:
        def divergences(clean: Tensor, attacked: Tensor) -> Tensor:
            target, given = (logits.log_softmax(1) for logits in (clean, attacked))
            return functional.kl_div(given, target, reduction="none", log_target=True).sum(1)

        with evaluating(model):
            before = model(step.inputs)
        attacked, fooled = self._attack(model, step, lambda logits: divergences(before, logits).sum(), count)
        clean = model(step.inputs)
        return Defended(clean, self.settings.trades_weight * divergences(clean, model(attacked)), fooled)

    def _attack(
        self, model: nn.Module, step: StreamPosition, loss: Callable[[Tensor], Tensor], count: bool
    ) -> tuple[Tensor, Tensor | None]:
        ball, visited = Ball(step.inputs, self.settings.epsilon, self.limits, self.settings.norm), []
        with evaluating(model):  # so that BatchNorm learns nothing from the attack's own passes
            for point, logits in ascent(
                model, loss, ball, ball.random_point(self.generator), self.settings.attack_steps
            ):
                last = point
                visited.append(logits)
        return last, (torch.stack(visited).argmax(2) != step.labels).sum(0) if count else None
