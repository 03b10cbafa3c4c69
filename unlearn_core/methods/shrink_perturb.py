"""Shrink and perturb (Ash and Adams, arXiv 1910.08475): θ ← λθ + σθ₀, with θ₀ a fresh network's, and fine-tune."""

import torch

from unlearn_core.methods.descent import cosine, repair
from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.methods.restarting import starting_state
from unlearn_core.models.modes import trainable
from unlearn_core.spec.methods.shrink_perturb import Settings


def steps(job: Job[Settings], preparation: Preparation) -> Steps:
    fresh = starting_state(job, "perturbation")
    with torch.no_grad():
        for name, weight in trainable(job.model).items():
            weight.mul_(job.settings.shrink).add_(fresh[name].to(weight), alpha=job.settings.perturb)
    return repair(job, cosine)
