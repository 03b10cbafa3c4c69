"""Batches, gradients and optimiser steps for methods, on lists of tensors that follow the trainable weights."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import torch
from torch import Tensor, nn

from unlearn_core.methods.job import Job, Steps
from unlearn_core.models.examples import Batch, Examples
from unlearn_core.models.modes import trainable
from unlearn_core.models.training import make_optimizer
from unlearn_core.spec.method_settings import DescentSettings, MethodSettings, RepairSettings
from unlearn_core.spec.sections import RecipeSpec

Gradient = list[Tensor]
# A batch's part of an objective: one number, to be lowered.
Term = Callable[[Batch], Tensor]


def endless(job: Job[DescentSettings], examples: Examples) -> Iterator[Batch]:
    """The shared loop decides when there have been enough."""
    return (augmented(job, batch) for batch in examples.endless(job.settings.batch_size, job.generator))


def augmented(job: Job[DescentSettings], batch: Batch) -> Batch:
    if not (job.settings.augment and job.training_setup.augment):
        return batch
    return batch._replace(inputs=job.training_setup.augment(batch.inputs, job.training_setup.recipe, job.generator))


def parameters_of(job: Job[MethodSettings]) -> list[nn.Parameter]:
    return list(trainable(job.model).values())


def mean_loss(job: Job[MethodSettings], batch: Batch) -> Tensor:
    return job.task.losses(job.model, batch).mean()


def gradient_of(job: Job[MethodSettings], value: Tensor) -> Gradient:
    return list(torch.autograd.grad(value, parameters_of(job), materialize_grads=True))


def mean_gradient(job: Job[MethodSettings], batches: Iterable[Batch]) -> Gradient:
    """Return the gradient of the task's loss, averaged over all the examples in `batches`."""
    total, count = [torch.zeros_like(weight) for weight in parameters_of(job)], 0
    for batch in batches:
        for part, gradient in zip(total, gradient_of(job, job.task.losses(job.model, batch).sum()), strict=True):
            part += gradient
        count += len(batch.labels)
    return [part / count for part in total]


def dot(a: Gradient, b: Gradient) -> Tensor:
    return torch.stack([(x * y).sum() for x, y in zip(a, b, strict=True)]).sum()


def combined(a: Gradient, factor: Tensor | float, b: Gradient) -> Gradient:
    """a + factor · b"""
    return [x + factor * y for x, y in zip(a, b, strict=True)]


def assign(job: Job[MethodSettings], values: Iterable[Tensor]) -> None:
    with torch.no_grad():
        for weight, value in zip(parameters_of(job), values, strict=True):
            weight.copy_(value)


def current(job: Job[MethodSettings]) -> list[Tensor]:
    return [weight.detach().clone() for weight in parameters_of(job)]


class Stepper:
    """Steps along gradients that the method supplies. Weights outside `movable` keep their exact values."""

    def __init__(self, job: Job[DescentSettings], movable: Sequence[Tensor] | None = None) -> None:
        self._weights, self._movable = parameters_of(job), movable
        settings = job.settings
        recipe = RecipeSpec(**settings.model_dump(include={"optimizer", "learning_rate", "weight_decay"}))
        self._optimizer = make_optimizer(self._weights, recipe)
        # A zero gradient is not enough to hold a weight: decay and momentum would still move it.
        self._start = current(job) if movable else []

    def descend(self, gradient: Gradient, rate_share: float = 1) -> None:
        self._optimizer.param_groups[0]["lr"] = rate_share * self._optimizer.defaults["lr"]
        with torch.no_grad():
            for weight, part in zip(self._weights, gradient, strict=True):
                weight.grad = torch.empty_like(weight).copy_(part)  # the fused step needs the weight's own layout
            self._optimizer.step()
            for weight, movable, start in zip(self._weights, self._movable or (), self._start, strict=False):
                weight.copy_(torch.where(movable, weight, start))


def lower(job: Job[DescentSettings], examples: Examples, term: Term) -> Steps:
    """The steps of a method that is one term."""
    stepper = Stepper(job)
    for batch in endless(job, examples):
        stepper.descend(gradient_of(job, term(batch)))
        yield {}


def cosine(progress: float) -> float:
    return (1 + math.cos(math.pi * progress)) / 2


def repair(
    job: Job[RepairSettings], schedule: Callable[[float], float], scales: Mapping[nn.Parameter, Tensor] | None = None
) -> Steps:
    """`schedule` gives the share of the rate, from the share of the budget that is spent. `scales` act on gradients."""
    stepper, budget = Stepper(job), job.settings.budget(len(job.forget), len(job.retain))
    factors = [(scales or {}).get(weight, 1) for weight in parameters_of(job)]
    for step, batch in enumerate(endless(job, job.retain)):
        gradient = [
            part * factor for part, factor in zip(gradient_of(job, mean_loss(job, batch)), factors, strict=True)
        ]
        stepper.descend(gradient, schedule((step + 0.5) / budget))
        yield {}
