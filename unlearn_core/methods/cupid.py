"""CUPID (arXiv 2602.21773): ascend along ω g_proj on the causal pathway, and along g_bias on the rest."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from unlearn_core.data.dataset import digest_of
from unlearn_core.geometry.curvature import hessian_diagonal_of
from unlearn_core.geometry.partition import knee_count, pathway_mask, top_count, top_mask
from unlearn_core.geometry.sample_sharpness import sharpness_of
from unlearn_core.methods.classifiers import divergence, frozen_copy, without_true_class
from unlearn_core.methods.descent import Gradient, Stepper, dot, endless, mean_gradient
from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Batch
from unlearn_core.models.modes import trainable
from unlearn_core.models.task import Classification
from unlearn_core.spec.methods.cupid import Settings
from unlearn_core.stages import Arrays

_CHECKED = 32


def prepare(job: Job[Settings]) -> Preparation:
    settings = job.settings
    how = {"version": 1, "eta": settings.eta, "estimator": settings.sharpness}
    measured = job.stage("sharpness", how, lambda: _sharpness(job))
    omega = measured["sharpness"]
    if settings.ablation == "no-partition":
        count = len(omega)
    else:
        count = knee_count(omega) if settings.partition == "knee" else top_count(settings.causal_share, len(omega))
    causal = top_mask(omega, count)
    parts = {"causal": np.flatnonzero(causal), "bias": np.flatnonzero(~causal)}

    def curvature() -> Arrays:
        examples = job.forget.subset(parts["causal"])
        diagonal = hessian_diagonal_of(job.model, examples, settings.curvature, job.seed, job.monitor)
        return {name: value.to(CPU).numpy() for name, value in diagonal.items()}

    inputs = {"version": 1, "samples": digest_of(causal), "estimator": settings.curvature, "seed": job.seed}
    diagonal = job.stage("curvature", inputs, curvature)
    saliency = {
        name: weight.detach().to(CPU).float().numpy() ** 2 * diagonal[name] / 2
        for name, weight in trainable(job.model).items()
    }
    return Preparation(parts if settings.watch == "parts" else {}, {**measured, "causal": causal}, saliency)


def _sharpness(job: Job[Settings]) -> Arrays:
    """A first-order estimate comes with the exact value of some samples, spread evenly from flat to sharp."""
    eta, estimator = job.settings.eta, job.settings.sharpness
    omega = sharpness_of(job.model, job.forget, eta, job.monitor, estimator).numpy()
    if estimator == "exact":
        return {"sharpness": omega}
    checked = np.argsort(omega)[np.unique(np.linspace(0, len(omega) - 1, _CHECKED).round().astype(int))]
    exact = np.full(len(omega), np.nan)
    exact[checked] = sharpness_of(job.model, job.forget.subset(checked), eta, job.monitor).numpy()
    return {"sharpness": omega, "exact_sharpness": exact}


def climbed_task(loss: str, original: nn.Module) -> Classification:
    return _Distillation(original) if loss == "distillation" else Classification()


class _Distillation(Classification):
    """DELETE's loss, negated.

    The cross-entropy pushes hardest on the samples that are already forgotten, and the causal set soon consists of
    those. This has an end, and keeps the order of the other classes.
    """

    def __init__(self, original: nn.Module) -> None:
        self._original = frozen_copy(original)

    def losses(self, model: nn.Module, batch: Batch) -> Tensor:
        return -divergence(without_true_class(self._original(batch.inputs), batch.labels), model(batch.inputs))


def steps(job: Job[Settings], preparation: Preparation) -> Steps:
    settings, omega = job.settings, preparation.samples["sharpness"]
    causal = job.forget.subset(np.flatnonzero(preparation.samples["causal"]))
    device = next(job.model.parameters()).device
    masks = pathway_mask(preparation.saliency, settings.mask_share, settings.mask_scope)
    inside = [torch.as_tensor(mask, device=device) for mask in masks.values()]
    movable = {"projection-only": inside, "bias-only": [~mask for mask in inside]}.get(settings.ablation)
    stepper, climbing = Stepper(job, movable), replace(job, task=climbed_task(settings.loss, job.model))

    for batch in endless(job, job.forget):
        forget_gradient = mean_gradient(climbing, [batch])
        causal_batches = causal.sample(settings.causal_batch, job.generator).batches(2 * settings.batch_size)
        projected, rest = _split_along(forget_gradient, mean_gradient(climbing, causal_batches))
        weight = float(omega[batch.positions.numpy()].mean())
        if settings.ablation == "no-weighting":
            weight = 1.0
        elif settings.weighting == "relative":
            weight = weight / omega.mean() if omega.mean() > 0 else 1.0
        if settings.ablation == "no-mask":
            ascent = [weight * p + r for p, r in zip(projected, rest, strict=True)]
        else:
            ascent = [torch.where(m, weight * p, r) for m, p, r in zip(inside, projected, rest, strict=True)]
        stepper.descend([-part for part in ascent])
        yield {"sharpness_weight": weight}


def _split_along(gradient: Gradient, direction: Gradient) -> tuple[Gradient, Gradient]:
    """g_proj and g_bias: the parts of `gradient` along `direction` and across it."""
    squared_length = dot(direction, direction)
    factor: Tensor = torch.where(squared_length > 0, dot(gradient, direction) / squared_length, 0)
    projected = [factor * part for part in direction]
    return projected, [whole - part for whole, part in zip(gradient, projected, strict=True)]
