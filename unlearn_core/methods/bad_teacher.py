"""Bad teacher (arXiv 2205.08096): KL to an untrained network on forget data, and to the original on retain data."""

from torch import nn

from unlearn_core.methods.classifiers import divergence, frozen_copy
from unlearn_core.methods.constraint import forget_and_retain
from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.methods.watch import WATCHED_SAMPLES
from unlearn_core.models.fresh import reinitialised
from unlearn_core.models.task import score
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.methods.bad_teacher import Settings

_CANDIDATES = 5


def steps(job: Job[Settings], preparation: Preparation) -> Steps:
    original, watched = frozen_copy(job.model), job.forget.sample(WATCHED_SAMPLES, job.generator)
    # An untrained network gives nearly every input the same answer, which may happen to be the forgotten class.
    candidates = (_untrained(job.model, derive_seed(job.seed, f"teacher/{n}")) for n in range(_CANDIDATES))
    untrained = max(candidates, key=lambda candidate: score(job.task, candidate, watched).loss)
    return forget_and_retain(
        job,
        lambda batch: divergence(untrained(batch.inputs), job.model(batch.inputs)).mean(),
        lambda batch: divergence(original(batch.inputs), job.model(batch.inputs)).mean(),
    )


def _untrained(model: nn.Module, seed: int) -> nn.Module:
    return reinitialised(model, seed).eval().requires_grad_(False).to(next(model.parameters()).device)
