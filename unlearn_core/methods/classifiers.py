"""What the methods that work on a classifier's outputs share."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlearn_core.errors import InputError
from unlearn_core.methods.job import Job
from unlearn_core.models.layers import dense_calls
from unlearn_core.models.modes import evaluating, working_copy
from unlearn_core.spec.method_settings import MethodSettings


def frozen_copy(model: nn.Module) -> nn.Module:
    return working_copy(model).eval().requires_grad_(False)


def divergence(teacher_logits: Tensor, student_logits: Tensor, temperature: float = 1.0) -> Tensor:
    """Each sample's KL(teacher ‖ student), times the squared temperature so that its gradient keeps its size."""
    teacher, student = (teacher_logits / temperature).softmax(1), (student_logits / temperature).log_softmax(1)
    return functional.kl_div(student, teacher, reduction="none").sum(1) * temperature**2


def without_true_class(logits: Tensor, labels: Tensor) -> Tensor:
    return logits.scatter(1, labels[:, None], -torch.inf)


def output_layer(job: Job[MethodSettings]) -> nn.Linear:
    with evaluating(job.model), dense_calls(job.model) as calls:
        logits = job.model(next(job.forget.batches(2)).inputs)
    if calls and calls[-1][0].bias is not None and calls[-1][2].shape == logits.shape:
        layer, _, output = calls[-1]
        if torch.allclose(output.softmax(1), logits.softmax(1), atol=1e-5):  # a final log-softmax changes nothing
            return layer
    raise InputError(f"method.name: {job.settings.name} needs a model whose logits come from an nn.Linear with a bias.")
