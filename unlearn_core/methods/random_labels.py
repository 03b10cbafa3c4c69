"""Random labels (arXiv 2010.10981): cross-entropy with random labels on forget data, plus L_r."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from unlearn_core.methods.constraint import forget_and_retain
from unlearn_core.methods.descent import Stepper, augmented, gradient_of, mean_loss
from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Batch
from unlearn_core.spec.method_settings import RelabellingSettings


def steps(job: Job[RelabellingSettings], preparation: Preparation) -> Steps:
    return relabelling(job)


def relabelling(job: Job[RelabellingSettings], movable: Sequence[Tensor] | None = None) -> Steps:
    if job.settings.batches == "paired":
        return forget_and_retain(job, partial(_random_label_loss, job), partial(mean_loss, job), movable)
    return _in_turn(job, Stepper(job, movable))


def _in_turn(job: Job[RelabellingSettings], stepper: Stepper) -> Steps:
    while True:
        for examples, loss in ((job.forget, _random_label_loss), (job.retain, mean_loss)):
            for batch in examples.batches(job.settings.batch_size, job.generator):
                stepper.descend(gradient_of(job, loss(job, augmented(job, batch))))
                yield {}


def _random_label_loss(job: Job[RelabellingSettings], batch: Batch) -> Tensor:
    """Labels are drawn afresh each time. The published recipe may draw the true one; paired batches never do."""
    logits, least = job.model(batch.inputs), int(job.settings.batches == "paired")
    offsets = torch.randint(least, logits.shape[1], batch.labels.shape, generator=job.generator, device=CPU)
    return functional.cross_entropy(logits, (batch.labels + offsets.to(logits.device)) % logits.shape[1])
