"""Selective synaptic dampening (arXiv 2308.07707): where I_f > α I_all, multiply the weight by min(λ I_all/I_f, 1)."""

import numpy as np
import torch
from torch import Tensor

from unlearn_core.geometry.curvature import hessian_diagonal_of
from unlearn_core.methods.descent import assign, current, mean_gradient
from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.models.examples import Examples
from unlearn_core.spec.method_settings import MethodSettings
from unlearn_core.spec.methods.ssd import Settings

_BATCH = 64


def steps(job: Job[Settings], preparation: Preparation) -> Steps:
    settings, start = job.settings, current(job)
    ratios = importance_ratios(job, _importance(job, job.forget), _importance(job, job.retain))
    highest = max(float(ratio.max()) for ratio in ratios)
    thresholds = [settings.selection] if settings.selection else np.linspace(highest, 1, settings.steps + 1)[1:]
    for threshold in thresholds:
        factors = [torch.where(ratio > threshold, (settings.dampening / ratio).clamp(max=1), 1) for ratio in ratios]
        assign(job, (weight * factor for weight, factor in zip(start, factors, strict=True)))
        yield {"selection": threshold}


def importance_ratios(job: Job[MethodSettings], of_forget: list[Tensor], of_retain: list[Tensor]) -> list[Tensor]:
    """I_f / I_all for each weight."""
    share = len(job.forget) / (len(job.forget) + len(job.retain))
    return [(f / (share * f + (1 - share) * r)).nan_to_num(0) for f, r in zip(of_forget, of_retain, strict=True)]


def _importance(job: Job[Settings], examples: Examples) -> list[Tensor]:
    if job.settings.importance == "sample":
        return list(hessian_diagonal_of(job.model, examples, "empirical-fisher", job.seed).values())
    total = [torch.zeros_like(weight) for weight in current(job)]
    for batch in examples.batches(_BATCH, job.generator):
        for part, gradient in zip(total, mean_gradient(job, [batch]), strict=True):
            part += gradient.square() / examples.batch_count(_BATCH)
        job.monitor.advance(0)
    return total
