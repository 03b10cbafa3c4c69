"""KL minimisation (arXiv 2401.06121): lower w KL(original ‖ model) on retained answers, minus L_f."""

import torch
from torch import Tensor

from unlearn_core.methods.classifiers import divergence, frozen_copy
from unlearn_core.methods.constraint import forget_and_retain
from unlearn_core.methods.descent import mean_loss
from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.models.examples import Batch
from unlearn_core.models.language.inference import mean_by_example
from unlearn_core.models.language.network import language_model
from unlearn_core.spec.methods.kl import Settings


def steps(job: Job[Settings], preparation: Preparation) -> Steps:
    model, original = language_model(job.model), frozen_copy(job.model)

    def disagreement(tokens: Tensor, scored: Tensor) -> Tensor:
        with torch.no_grad():
            taught = original(tokens, scored)
        return mean_by_example(divergence(taught, model(tokens, scored)), scored)

    def retain_term(batch: Batch) -> Tensor:
        return job.settings.retain_weight * model.in_passes(disagreement, batch).mean()

    return forget_and_retain(job, lambda batch: -mean_loss(job, batch), retain_term)
