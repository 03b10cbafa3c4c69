"""Boundary shrink (arXiv 2303.11570): train each forget sample toward the label of its FGSM copy."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from unlearn_core.errors import InputError
from unlearn_core.methods.classifiers import frozen_copy, without_true_class
from unlearn_core.methods.descent import lower, mean_loss
from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.models.bundle import mapped, tensors_of
from unlearn_core.models.examples import Batch
from unlearn_core.models.layers import hooked, token_embedding
from unlearn_core.models.task import margins
from unlearn_core.spec.methods.boundary_shrink import Settings


def steps(job: Job[Settings], preparation: Preparation) -> Steps:
    original = frozen_copy(job.model)

    def term(batch: Batch) -> Tensor:
        found: list[Tensor] = []

        def watched(values: Tensor) -> Tensor:
            found.append(values.detach().requires_grad_())
            return found[-1].clone()

        # The margin's gradient has the loss's signs, and does not vanish for a confident sample.
        (gradient,) = torch.autograd.grad(margins(_changed(original, batch, watched), batch.labels).sum(), found[0])
        step = job.settings.attack_step * (found[0].max() - found[0].min()).detach()
        nudged = _changed(original, batch, lambda values: values + step * gradient.sign())
        return mean_loss(job, batch._replace(labels=without_true_class(nudged, batch.labels).argmax(1)))

    return lower(job, job.forget, term)


def _changed(model: nn.Module, batch: Batch, change: Callable[[Tensor], Tensor]) -> Tensor:
    """The logits after a change to the first input that is real numbers, or for tokens, to their embeddings."""
    first = tensors_of(batch.inputs)[0]
    if first.is_floating_point():
        logits: Tensor = model(mapped(batch.inputs, lambda part: change(part) if part is first else part))
    elif table := token_embedding(model):
        with hooked([table], lambda layer, tokens, embedded: change(embedded)):
            logits = model(batch.inputs)
    else:
        raise InputError("method.name: boundary-shrink nudges the inputs, so they must be real numbers or tokens.")
    return logits
