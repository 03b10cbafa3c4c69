"""Cutting short a trial that is hopeless.

Methods stop by their own rules, so step 20 of one trial says nothing about step 20 of another. Each is judged by its
own course alone, which also makes its fate the same on any number of workers.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from torch import nn

from unlearn_core.methods.job import Job, Preparation
from unlearn_core.methods.loop import run_steps
from unlearn_core.runs.tune.judging import limit_of
from unlearn_core.spec.method_settings import DescentSettings, MethodSettings
from unlearn_core.spec.tuning.table import TuneSpec
from unlearn_core.store.trials import TrialMetrics

_LOOKS, _PATIENCE = 25, 3
# Below this mean loss, the right answer still gets more than half.
_LEAST_FORGOTTEN_LOSS = math.log(2)


@dataclass(frozen=True)
class Ending:
    seconds: float
    pruned: str = ""  # the reason


class _Hopeless(Exception):
    def __init__(self, ending: Ending) -> None:
        self.ending = ending


def run_or_prune(
    job: Job[MethodSettings],
    preparation: Preparation,
    tune: TuneSpec,
    baselines: TrialMetrics,
    retained: Callable[[nn.Module], float],
) -> Ending:
    """Leaves `job.model` where it ended. `retained` gives a model's accuracy on retained validation data."""
    settings = job.settings
    budget = settings.budget(len(job.forget), len(job.retain)) if isinstance(settings, DescentSettings) else 0
    if not tune.prunes() or budget < _LOOKS:
        return Ending(run_steps(job, preparation).seconds)
    limits = (limit_of(each, baselines) for each in tune.requirements() if each.key == "seconds" and each.at_most)
    pruner = Pruner(
        budget,
        (job.goal.unseen_loss or _LEAST_FORGOTTEN_LOSS) if _must_raise_the_loss(job, tune) else None,
        retained,
        min(filter(None, limits), default=math.inf),
    )
    try:
        return Ending(run_steps(job, preparation, pruner).seconds)
    except _Hopeless as hopeless:
        return hopeless.ending


def _must_raise_the_loss(job: Job[MethodSettings], tune: TuneSpec) -> bool:
    """A method that reads retained data alone has no pace to go by, and a front also wants its gentle end."""
    if not isinstance(job.settings, DescentSettings) or job.settings.epoch_of != "forget":
        return False
    if any(each.key.startswith("forget") for each in tune.requirements()):
        return True
    return tune.search != "front" and not job.goal.of_samples


class Pruner:
    def __init__(
        self, budget: int, forgotten_loss: float | None, retained: Callable[[nn.Module], float], most_seconds: float
    ) -> None:
        self._most_seconds = most_seconds
        self._budget, self._forgotten_loss, self._retained = budget, forgotten_loss, retained
        self._losses: list[float] = []
        self._accuracies: list[float] = []

    def __call__(self, model: nn.Module, row: Mapping[str, float]) -> dict[str, float]:
        step = int(row["step"])
        if row["seconds"] > 2 * self._most_seconds and not row["last"]:
            raise _Hopeless(
                Ending(row["seconds"], f"At step {step}, it had taken twice the time that the goal allows.")
            )
        if step >= len(self._losses) * max(5, self._budget // _LOOKS) and not row["last"]:
            self._losses.append(max(row["forget_loss"], 1e-12))
            self._accuracies.append(self._retained(model))
            if reason := self._ruin() or self._crawl(step):
                raise _Hopeless(Ending(row["seconds"], f"At step {step}, {reason}."))
        return {}

    def _ruin(self) -> str | None:
        first, latest = self._accuracies[0], self._accuracies[1:][-_PATIENCE:]
        if len(latest) == _PATIENCE and max(latest) < first / 2 and latest[-1] <= latest[0]:
            return f"retained accuracy had fallen from {first:.0%} to {latest[-1]:.0%}, and was not recovering"
        return None

    def _crawl(self, step: int) -> str | None:
        """A loss that is driven up grows about exponentially. It is allowed twice the pace that it has shown."""
        if self._forgotten_loss is None or step < self._budget / 4:
            return None
        grown, needed = (math.log(loss / self._losses[0]) for loss in (max(self._losses), self._forgotten_loss))
        if 2 * grown * self._budget / step < needed:
            return "the forget loss was rising too slowly to get anywhere within the budget"
        return None
