"""Measuring the forget set between steps: for the traces, and to know when to stop."""

from collections.abc import Mapping

import torch

from unlearn_core.methods.job import Job, Preparation
from unlearn_core.models.devices import CPU
from unlearn_core.models.task import score
from unlearn_core.spec.method_settings import ConstraintSettings, MethodSettings, StoppingSettings

WATCHED_SAMPLES = 256
# A mean loss hangs on a few hard samples, so it needs more of them than an accuracy does.
_WATCHED_FOR_A_LOSS = 1024
_QUANTILES = {"min": 0.0, "p10": 0.1, "p50": 0.5, "p90": 0.9, "max": 1.0}
_EVERY_STEP_UNTIL, _THEN_EVERY = 40, 5


def is_traced(step: int) -> bool:
    """Measuring costs more than a step, and makes a card wait. So what only feeds a curve is measured less often."""
    return step <= _EVERY_STEP_UNTIL or step % _THEN_EVERY == 0


class Watch:
    def __init__(self, job: Job[MethodSettings], preparation: Preparation, target: float | None) -> None:
        self._job, self._target = job, target
        self._rule = job.settings if isinstance(job.settings, StoppingSettings) else None
        most = job.goal.watched or (_WATCHED_FOR_A_LOSS if job.goal.of_samples else WATCHED_SAMPLES)
        parts = {"forget": job.forget, **{name: job.forget.subset(rows) for name, rows in preparation.parts.items()}}
        self._watched = {name: part.sample(most, job.generator) for name, part in parts.items() if len(part)}
        self._quiet_steps = 0
        self.forgotten = self.done = False
        self.stops = self._rule is not None and self._rule.stop != "budget"

    def is_due(self, step: int) -> bool:
        """A stop rule decides after every step, and a method with two terms may choose between them there."""
        return self.stops or isinstance(self._job.settings, ConstraintSettings) or is_traced(step)

    def measure(self, step: Mapping[str, float]) -> dict[str, float]:
        """The traces of the model as it is now, after a step that yielded `step`."""
        row = dict(step)
        for name, examples in self._watched.items():
            scores = score(self._job.task, self._job.model, examples)
            row |= {f"{name}_loss": scores.loss, f"{name}_accuracy": scores.accuracy}
            if name == "forget":
                spread = scores.losses.quantile(torch.tensor([*_QUANTILES.values()], device=CPU).to(scores.losses))
                row |= {f"forget_loss_{key}": float(value) for key, value in zip(_QUANTILES, spread, strict=True)}
        self.latest = row
        if self._rule:
            self.forgotten = self.shortfall() is None
            # With a controller, its target takes the place of the usual meaning of forgotten.
            met = self.forgotten if self._target is None else row["forget_loss"] >= self._target
            quiet = met and not row.get("forgetting") and not row.get("multiplier")
            self._quiet_steps += quiet
            settled = quiet and self._quiet_steps >= self._rule.settle_steps
            self.done = {"forgotten": self.forgotten, "settled": settled, "budget": False}[self._rule.stop]
        return row

    def shortfall(self) -> str | None:
        """Say in what way the data is not yet forgotten, or return None if it is."""
        assert self._rule
        loss, unseen = self.latest["forget_loss"], self._job.goal.unseen_loss
        if self._job.goal.of_samples:
            if unseen is None:
                return "no validation data to judge by"
            return None if loss >= unseen else f"a forget loss of {loss:.3g}, where {unseen:.3g} counts as forgotten"
        worst = max(self.latest[f"{name}_accuracy"] for name in self._watched)
        return None if worst <= self._rule.stop_accuracy else f"{worst:.0%} of the watched samples still recognised"
