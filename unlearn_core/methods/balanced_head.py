"""Deep feature reweighting (arXiv 2204.02937), on training data: logistic regression on the frozen features."""

import torch
from torch import Tensor
from torch.nn import functional

from unlearn_core.evaluation.representations import embeddings
from unlearn_core.methods import balancing
from unlearn_core.methods.classifiers import output_layer
from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.models.devices import CPU
from unlearn_core.models.task import labels_of
from unlearn_core.spec.methods.balanced_head import Settings

prepare = balancing.prepare
_ITERATIONS = 200


def steps(job: Job[Settings], preparation: Preparation) -> Steps:
    layer, breaks = output_layer(job), preparation.arrays["breaks"]
    features, labels, shares = (
        torch.as_tensor(each, device=CPU)
        for each in (embeddings(job.model, job.retain), labels_of(job.retain), preparation.arrays["weights"])
    )
    mean, deviation = features.mean(0), features.std(0)
    deviation = deviation.where(deviation > 1e-6 * deviation.max(), torch.inf)
    features, shares = (features - mean) / deviation, shares.float()
    weight, bias = (torch.zeros(each.shape, device=CPU, requires_grad=True) for each in (layer.weight, layer.bias))
    optimizer = torch.optim.LBFGS([weight, bias], max_iter=_ITERATIONS, line_search_fn="strong_wolfe")
    penalty = job.settings.penalty / (2 * int(breaks.sum()))  # as on a balanced subset, which is what DFR fits

    def objective() -> Tensor:
        optimizer.zero_grad()
        losses = functional.cross_entropy(functional.linear(features, weight, bias), labels, reduction="none")
        (value := losses @ shares + penalty * weight.square().sum() / 2).backward()
        job.monitor.advance(0)
        return value.detach()

    optimizer.step(objective)
    with torch.no_grad():
        layer.weight.copy_(weight / deviation)
        layer.bias.copy_(bias - (weight / deviation) @ mean)
    job.notes.account = f"It fitted the last layer again, with more weight on {balancing.basis_of(job, preparation)}."
    yield {}
