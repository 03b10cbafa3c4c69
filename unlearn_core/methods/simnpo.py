"""SimNPO (arXiv 2410.07163): lower w_f (2/β) softplus(β log p / length + γ) on forgotten answers, plus w L_r."""

from torch import Tensor
from torch.nn import functional

from unlearn_core.methods.constraint import forget_and_retain
from unlearn_core.methods.descent import mean_loss
from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.models.examples import Batch
from unlearn_core.spec.methods.simnpo import Settings


def steps(job: Job[Settings], preparation: Preparation) -> Steps:
    beta, margin, weight = job.settings.beta, job.settings.margin, job.settings.retain_weight
    scale = job.settings.forget_weight * 2 / beta

    def forget_term(batch: Batch) -> Tensor:
        return scale * functional.softplus(margin - beta * job.task.losses(job.model, batch)).mean()

    return forget_and_retain(job, forget_term, lambda batch: weight * mean_loss(job, batch))
