"""Influence unlearning (arXiv 2304.04934): one step α F⁻¹ (n_f/n)(∇L_f − ∇L_r), F the damped empirical Fisher."""

from collections.abc import Callable

import numpy as np
import torch

from unlearn_core.geometry.curvature import twice_differentiable
from unlearn_core.methods.descent import Gradient, assign, combined, current, dot, mean_gradient, parameters_of
from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.models.examples import Examples
from unlearn_core.spec.methods.influence import Settings

_BATCH = 128
# The search's first and last step, as shares of the length of the weights.
_SHORTEST, _LONGEST = 1e-3, 1.0


def steps(job: Job[Settings], preparation: Preparation) -> Steps:
    settings, start = job.settings, current(job)
    share = len(job.forget) / (len(job.forget) + len(job.retain))
    of_forget, of_retain = (mean_gradient(job, examples.batches(_BATCH)) for examples in (job.forget, job.retain))
    sample = job.retain.sample(settings.fisher_samples, job.generator)
    direction = _solve(
        lambda vector: combined(_fisher_product(job, sample, vector), settings.damping, vector),
        [share * part for part in combined(of_forget, -1, of_retain)],
        settings.iterations,
    )
    length = float(dot(direction, direction).sqrt())
    unit = float(dot(start, start).sqrt()) / length if length else 0.0
    for scale in [settings.scale] if settings.scale else unit * np.geomspace(_SHORTEST, _LONGEST, settings.steps):
        assign(job, combined(start, float(scale), direction))
        yield {"scale": scale}


def _fisher_product(job: Job[Settings], examples: Examples, vector: Gradient) -> Gradient:
    """The mean of g gᵀ v over the examples, without forming any g: gᵀv is the slope of (Σ u g)ᵀv in u."""
    weights, total = parameters_of(job), [torch.zeros_like(part) for part in vector]
    for batch in examples.batches(_BATCH):
        with twice_differentiable():
            losses = job.task.losses(job.model, batch)
        u = torch.ones_like(losses, requires_grad=True)
        weighted = torch.autograd.grad(losses, weights, u, create_graph=True, materialize_grads=True)
        (slopes,) = torch.autograd.grad(dot(list(weighted), vector), u, retain_graph=True)
        total = combined(
            total, 1 / len(examples), list(torch.autograd.grad(losses, weights, slopes, materialize_grads=True))
        )
        job.monitor.advance(0)
    return total


def _solve(product: Callable[[Gradient], Gradient], right: Gradient, iterations: int) -> Gradient:
    """Conjugate gradients."""
    solution, residual, direction = [torch.zeros_like(part) for part in right], right, right
    size = first_size = dot(right, right)
    for _ in range(iterations):
        if size <= 1e-12 * first_size:
            break
        moved = product(direction)
        step = size / dot(direction, moved)
        solution, residual = combined(solution, step, direction), combined(residual, -step, moved)
        size, previous = dot(residual, residual), size
        direction = combined(residual, size / previous, direction)
    return solution
