"""Retraining on data in which the samples that break the shortcut are as common as those that follow it."""

from unlearn_core.methods import balancing
from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.methods.restarting import recipe_steps, restart, starting_state, train_by
from unlearn_core.spec.methods.reweighted import Settings

prepare = balancing.prepare


def steps(job: Job[Settings], preparation: Preparation) -> Steps:
    restart(job, starting_state(job, "start"))
    job.notes.account = f"It trained again, with more weight on {balancing.basis_of(job, preparation)}."
    batches = balancing.balanced_batches(job, preparation)
    for _ in train_by(job, job.training_setup.recipe, recipe_steps(job), batches):
        yield {}
