"""Boundary expanding (arXiv 2303.11570): add an output, train the forget samples toward it, remove it."""

import torch

from unlearn_core.methods.classifiers import output_layer
from unlearn_core.methods.descent import Stepper, endless, parameters_of
from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.models.layers import dense_calls
from unlearn_core.spec.methods.boundary_expand import Settings


def steps(job: Job[Settings], preparation: Preparation) -> Steps:
    # The new output lives outside the model, so there is nothing to remove.
    head = output_layer(job)
    shadow = [torch.zeros_like(part[0]).requires_grad_() for part in (head.weight, head.bias)]
    stepper, shadow_optimizer = Stepper(job), torch.optim.Adam(shadow, job.settings.learning_rate, fused=True)
    for batch in endless(job, job.forget):
        with dense_calls(job.model) as calls:
            job.model(batch.inputs)
        _, features, logits = calls[-1]
        widened = torch.column_stack([logits, features @ shadow[0] + shadow[1]])
        loss = -widened.log_softmax(1)[:, -1].mean()
        *gradient, shadow[0].grad, shadow[1].grad = torch.autograd.grad(
            loss, [*parameters_of(job), *shadow], materialize_grads=True
        )
        stepper.descend(gradient)
        shadow_optimizer.step()
        yield {}
