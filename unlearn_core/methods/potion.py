"""Potion (arXiv 2406.09173): SSD with the importance |∂‖logits‖₂/∂θ|, on a share of the weights that grows.

With f the forgotten share of the data, step k takes the ln(1 + 100 · 1.1ᵏ f/25) per cent of the weights whose ratio
I_f/I_all is highest, and divides each by that ratio.
"""

import math

import numpy as np
import torch
from torch import Tensor

from unlearn_core.methods.descent import assign, current
from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.methods.ssd import importance_ratios
from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Examples
from unlearn_core.models.modes import trainable
from unlearn_core.spec.methods.potion import Settings

_BATCH, _START, _GROWTH = 512, 1 / 25, 1.1


def steps(job: Job[Settings], preparation: Preparation) -> Steps:
    start, ratios = current(job), importance_ratios(job, _importance(job, job.forget), _importance(job, job.retain))
    ranked = np.sort(torch.cat([ratio.flatten().to(CPU) for ratio in ratios]).numpy())
    first = math.log(100 * _START * len(job.forget) / (len(job.forget) + len(job.retain)))
    growing = np.logaddexp(0, first + math.log(_GROWTH) * np.arange(job.settings.steps)).clip(max=100) / 100
    for share in [job.settings.share] if job.settings.share else growing:
        threshold = max(1.0, float(ranked[round((1 - share) * (len(ranked) - 1))]))
        pairs = zip(start, ratios, strict=True)
        assign(job, (torch.where(ratio > threshold, weight / ratio, weight) for weight, ratio in pairs))
        yield {"share": share}


def _importance(job: Job[Settings], examples: Examples) -> list[Tensor]:
    """The mean over batches of the absolute gradient. A batch is summed from parts, to bound the memory."""
    weights = list(trainable(job.model).values())
    total = [torch.zeros_like(weight) for weight in weights]
    for positions in examples.positions(_BATCH, job.generator):
        job.model.zero_grad()
        for batch in examples.subset(positions).batches(64):
            (job.model(batch.inputs).norm(dim=1).sum() / len(positions)).backward()
            job.monitor.advance(0)
        for part, weight in zip(total, weights, strict=True):
            if weight.grad is not None:
                part += weight.grad.to_dense().abs() / examples.batch_count(_BATCH)
    return total
