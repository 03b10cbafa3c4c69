"""Fine-tuning on the retained data, after a method has upset the weights."""

import math
from collections.abc import Callable, Mapping

from torch import Tensor, nn

from unlearn_core.methods.descent import Stepper, endless, gradient_of, mean_loss, weights_of
from unlearn_core.methods.job import Job, Steps
from unlearn_core.spec.method_settings import RepairSettings


def cosine(progress: float) -> float:
    return (1 + math.cos(math.pi * progress)) / 2


def repair(
    job: Job[RepairSettings], schedule: Callable[[float], float], scales: Mapping[nn.Parameter, Tensor] | None = None
) -> Steps:
    """`schedule` gives the share of the rate, from the share of the budget that is spent. `scales` act on gradients."""
    stepper, budget = Stepper(job), job.settings.budget(len(job.forget), len(job.retain))
    factors = [(scales or {}).get(weight, 1) for weight in weights_of(job)]
    for step, batch in enumerate(endless(job, job.retain)):
        gradient = [
            part * factor for part, factor in zip(gradient_of(job, mean_loss(job, batch)), factors, strict=True)
        ]
        stepper.descend(gradient, schedule((step + 0.5) / budget))
        yield {}
