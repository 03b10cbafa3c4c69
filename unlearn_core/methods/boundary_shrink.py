"""Boundary shrink (arXiv 2303.11570): train each forget sample toward the label of its FGSM copy."""

import torch
from torch import Tensor

from unlearn_core.errors import InputError
from unlearn_core.methods.classifiers import frozen_copy, without_true_class
from unlearn_core.methods.descent import lower, mean_loss
from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.models.examples import Batch
from unlearn_core.models.task import margins
from unlearn_core.spec.methods.boundary_shrink import Settings


def steps(job: Job[Settings], preparation: Preparation) -> Steps:
    original = frozen_copy(job.model)

    def term(batch: Batch) -> Tensor:
        if not batch.inputs.is_floating_point():
            raise InputError("method.name: boundary-shrink nudges the inputs, so they must be real numbers.")
        inputs = batch.inputs.detach().requires_grad_()
        # The margin's gradient has the loss's signs, and does not vanish for a confident sample.
        (gradient,) = torch.autograd.grad(margins(original(inputs.clone()), batch.labels).sum(), inputs)
        step = job.settings.attack_step * (batch.inputs.max() - batch.inputs.min())
        across = without_true_class(original(batch.inputs + step * gradient.sign()), batch.labels).argmax(1)
        return mean_loss(job, batch._replace(labels=across))

    return lower(job, job.forget, term)
