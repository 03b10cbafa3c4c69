"""A retraining of fewer steps: what any method of that cost has to beat."""

from itertools import accumulate

from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.methods.restarting import recipe_steps, restart, starting_state, train_by
from unlearn_core.spec.methods.short_retrain import Settings


def steps(job: Job[Settings], preparation: Preparation) -> Steps:
    settings, recipe = job.settings, job.training_setup.recipe
    job.notes.exact = restart(job, starting_state(job, "start"))
    faster = recipe.model_copy(
        update={"schedule": "cosine", "learning_rate": settings.rate_factor * recipe.learning_rate}
    )
    for updates in accumulate(train_by(job, faster, max(1, round(settings.share * recipe_steps(job))))):
        yield {"updates": updates}
