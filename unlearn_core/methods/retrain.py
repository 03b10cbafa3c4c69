"""A control that is exact: one more retraining."""

from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.models.architectures import load_weights
from unlearn_core.spec.methods.retrain import Settings


def prepare(job: Job[Settings]) -> Preparation:
    retrain = job.retrain
    assert retrain
    return Preparation(arrays=job.stage("retraining", {"version": 1, "seed": job.seed}, lambda: retrain(job.seed)))


def steps(job: Job[Settings], preparation: Preparation) -> Steps:
    load_weights(job.model, preparation.arrays)
    job.notes.exact = not job.training_setup.carried_over
    yield {}
