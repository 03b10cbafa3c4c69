"""MSG (arXiv 2410.01276): in each convolution, draw afresh the weights with the smallest |∇L_r − ∇L_f|, and fine-tune
with the gradients of its other weights scaled down. A network without convolutions has its dense layers so treated."""

import torch
from torch import nn

from unlearn_core.methods.descent import combined, mean_gradient, parameters_of, repair
from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.models.devices import CPU
from unlearn_core.models.modes import evaluating
from unlearn_core.spec.methods.msg import Settings


def steps(job: Job[Settings], preparation: Preparation) -> Steps:
    settings, scales = job.settings, {}
    with evaluating(job.model), torch.enable_grad():
        sides = job.retain.sample(len(job.forget), job.generator), job.forget
        retained, forgotten = (mean_gradient(job, side.batches(settings.batch_size)) for side in sides)
    differences = dict(zip(parameters_of(job), combined(retained, -1, forgotten), strict=True))
    for weight in [each for each in differences if each.ndim > 2] or [each for each in differences if each.ndim == 2]:
        order = differences[weight].abs().flatten().argsort(stable=True).argsort().view(weight.shape)
        chosen = order < round(settings.reset_share * weight.numel())
        drawn = torch.empty(weight.shape, dtype=weight.dtype, device=CPU)
        nn.init.kaiming_normal_(drawn, mode="fan_out", nonlinearity="relu", generator=job.generator)
        with torch.no_grad():
            weight.copy_(torch.where(chosen, drawn.to(weight.device), weight))
        scales[weight] = torch.full_like(weight, settings.kept_gradient).masked_fill(chosen, 1)
    return repair(job, _up_and_down, scales)


def _up_and_down(progress: float) -> float:
    """The authors' five epochs have 1/3, 2/3, 1, 2/3 and 1/3 of the rate."""
    return 1 - abs(int(5 * progress) - 2) / 3
