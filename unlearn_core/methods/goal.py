"""What counts as forgotten, and what a method needs before it may start."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

from unlearn_core.data.dataset import Strings
from unlearn_core.errors import InputError
from unlearn_core.spec.method_settings import NEEDS, ConstraintSettings, MethodSettings, Need, StoppingSettings
from unlearn_core.spec.sections import Reason

UNLIKELY_LOSS = -math.log(1 / 500)


@dataclass(frozen=True)
class Goal:
    """A forgotten class, or a bad label, should be got wrong. Erased samples should fare as unseen ones do."""

    of_samples: bool = False
    # The original's mean loss on validation data that resembles the forget set.
    unseen_loss: float | None = None
    # How many forget samples are measured after each step, if not as many as usual.
    watched: int | None = None
    reason: Reason = "erasure"
    corrected: int = 0  # so many at the end of the retained data are forgotten samples with a new label
    groups: Strings | None = field(default=None, compare=False)  # of the retained data, for a shortcut


def target_loss(settings: ConstraintSettings, goal: Goal, choices: int) -> float:
    """The controller's α, for a model that chooses among `choices` answers."""
    if settings.target is not None:
        return settings.target
    if settings.goal == "chance":
        return math.log(choices)
    if settings.goal == "unlikely" or goal.unseen_loss is None:
        return UNLIKELY_LOSS
    return goal.unseen_loss


def check_method(
    settings: MethodSettings,
    available: Collection[Need],
    *,
    has_validation: bool,
    remedy: str = "Provide some, or choose auto.",
) -> None:
    """Refuse a request that the method cannot serve. `classes` is available unless the request is for samples."""
    if missing := [NEEDS[need] for need in sorted(settings.needs) if need not in available]:
        raise InputError(f"method.name: {settings.name} needs {' and '.join(missing)}. Choose another method.")
    if "checkpoint" in settings.needs and not dict(settings)["checkpoint"]:
        raise InputError(f"method.checkpoint: {settings.name} needs the file of the model to score.")
    of_samples = "classes" not in available
    wanted = settings.goal if isinstance(settings, ConstraintSettings) and settings.controlled else None
    if getattr(settings, "target", None) is not None:
        wanted = None
    if wanted == "unseen" and not of_samples:
        raise InputError("method.goal: 'unseen' is for samples. The original knows a class's unseen samples as well.")
    stops = isinstance(settings, StoppingSettings) and settings.stop != "budget"
    if of_samples and not has_validation and (stops or wanted in ("auto", "unseen")):
        raise InputError(
            f"method.name: to forget samples, {settings.name} aims at the loss of validation data like them, and there "
            f"is none. {remedy} Or set method.stop = 'budget' and, with a controller, method.target."
        )
