"""ℓ₁-sparse unlearning (arXiv 2304.04934): lower L_r + γ‖θ‖₁, with γ falling linearly to 0."""

from torch import Tensor

from unlearn_core.methods.descent import lower, mean_loss, parameters_of
from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.models.examples import Batch
from unlearn_core.spec.methods.l1_sparse import Settings


def steps(job: Job[Settings], preparation: Preparation) -> Steps:
    budget = job.settings.budget(len(job.forget), len(job.retain))
    penalties = (job.settings.penalty * (1 - step / budget) for step in range(budget))

    def term(batch: Batch) -> Tensor:
        return mean_loss(job, batch) + next(penalties) * sum(weight.abs().sum() for weight in parameters_of(job))

    return lower(job, job.retain, term)
