"""CT (arXiv 2410.01276): transpose every convolution kernel, and fine-tune."""

import torch

from unlearn_core.methods.descent import cosine, parameters_of, repair
from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.spec.methods.transpose import Settings


def steps(job: Job[Settings], preparation: Preparation) -> Steps:
    kernels = [weight for weight in parameters_of(job) if weight.ndim == 4 and 1 < weight.shape[2] == weight.shape[3]]
    if not kernels:
        job.notes.warnings.append(
            "The network has no square convolution kernels to transpose, so it was only fine-tuned."
        )
    with torch.no_grad():
        for kernel in kernels:
            kernel.copy_(kernel.mT.clone())
    return repair(job, cosine)
