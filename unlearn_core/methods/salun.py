"""SalUn (arXiv 2310.12508): random labels, moving only the weights with the largest |∇L_f|."""

import torch

from unlearn_core.geometry.partition import pathway_mask
from unlearn_core.methods.descent import augmented, mean_gradient
from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.methods.random_labels import relabelling
from unlearn_core.models.devices import CPU
from unlearn_core.models.modes import evaluating
from unlearn_core.spec.methods.salun import Settings


def steps(job: Job[Settings], preparation: Preparation) -> Steps:
    with evaluating(job.model), torch.enable_grad():
        gradient = mean_gradient(job, (augmented(job, each) for each in job.forget.batches(job.settings.batch_size)))
    saliency = {str(number): part.abs().to(CPU).numpy() for number, part in enumerate(gradient)}
    masks = pathway_mask(saliency, job.settings.mask_share, "global").values()
    movable = [torch.as_tensor(mask, device=gradient[0].device) for mask in masks]
    return relabelling(job, movable)
