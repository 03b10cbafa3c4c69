"""RMU (arXiv 2403.03218): pull one block's output to c u on forgotten text, and to the original's on retained text."""

import torch
from torch import Tensor

from unlearn_core.errors import InputError
from unlearn_core.methods.classifiers import frozen_copy
from unlearn_core.methods.constraint import forget_and_retain
from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.models.devices import CPU
from unlearn_core.models.language.inference import mean_by_example
from unlearn_core.models.language.network import language_model
from unlearn_core.models.modes import only_trainable
from unlearn_core.spec.methods.rmu import Settings

_USUAL_STEERING = 3


def steps(job: Job[Settings], preparation: Preparation) -> Steps:
    settings, model, original = job.settings, language_model(job.model), language_model(frozen_copy(job.model))
    layer = (len(model.blocks) - 1) // 2 if settings.layer is None else settings.layer
    if layer >= len(model.blocks):
        raise InputError(f"method.layer: the model's blocks are numbered 0 to {len(model.blocks) - 1}.")
    sample = next(job.forget.batches(model.micro_batch))
    with torch.no_grad():
        usual = original.activations(sample.inputs, sample.labels, layer)
    direction = torch.rand(usual.shape[1], generator=job.generator, device=CPU).to(usual)
    target = direction / direction.norm() * (settings.steering or _USUAL_STEERING * usual.norm(dim=1).median())

    def from_target(tokens: Tensor, scored: Tensor) -> Tensor:
        return mean_by_example((model.activations(tokens, scored, layer) - target).square().mean(1), scored)

    def from_original(tokens: Tensor, scored: Tensor) -> Tensor:
        with torch.no_grad():
            before = original.activations(tokens, scored, layer)
        return mean_by_example((model.activations(tokens, scored, layer) - before).square().mean(1), scored)

    with only_trainable(model, model.blocks[max(0, layer + 1 - settings.moved_layers) : layer + 1].parameters()):
        yield from forget_and_retain(
            job,
            lambda batch: model.in_passes(from_target, batch).mean(),
            lambda batch: settings.retain_weight * model.in_passes(from_original, batch).mean(),
        )
