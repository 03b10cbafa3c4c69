"""`auto` for a shortcut: fine-tunes on balanced batches, and asks a wide margin of the samples that break it."""

from contextlib import suppress
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlearn_core.errors import InputError
from unlearn_core.evaluation.membership import Array
from unlearn_core.methods.balancing import balanced_batches, basis_of
from unlearn_core.methods.classifiers import Predictions, output_layer
from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.methods.restarting import recipe_steps, rounds_of, state_of, take_steps
from unlearn_core.models.devices import CPU, sent
from unlearn_core.models.examples import Batch, Examples
from unlearn_core.models.modes import trainable
from unlearn_core.spec.methods.auto import Settings
from unlearn_core.wording import counted

# In logits. So few samples are soon classified right, and without a margin they would then teach nothing more.
_MARGIN = 8.0
_LEAST_STEPS, _MOST_STEPS, _MOST_CHECKED = 20, 500, 2000
_RATE, _GENTLER = 2e-3, (1, 0.1, 0.01)
_PRICE = 0.02  # of accuracy, since the shortcut does help wherever it holds


def steps(job: Job[Settings], preparation: Preparation) -> Steps:
    """BatchNorm's statistics stay frozen. A result that costs too much accuracy is undone, and tried more gently."""
    recipe, original = job.training_setup.recipe, state_of(job)
    count = min(max(_LEAST_STEPS, round(1.5 * job.settings.budget * recipe_steps(job))), _MOST_STEPS)
    rate = min(_RATE, 2 * recipe.learning_rate) if recipe.optimizer == "adamw" else _RATE
    # In validation data, gains where the shortcut misleads can hide a loss where it holds.
    following = job.retain.subset(np.flatnonzero(~preparation.arrays["breaks"]))
    checked = [each.sample(_MOST_CHECKED, job.generator) for each in (job.validation, following) if len(each)]

    def accuracies() -> Array:
        return np.array([Predictions.of(job.model, each).right.mean() for each in checked])

    spread = _spread(job, checked[-1])
    least = accuracies() - job.settings.tolerance - _PRICE
    loss = partial(_loss, _MARGIN * torch.as_tensor(preparation.arrays["breaks"], device=CPU))
    batches, updates = balanced_batches(job, preparation), 0
    for factor in _GENTLER:
        optimizer = torch.optim.AdamW(trainable(job.model).values(), factor * rate, fused=True)
        for some in rounds_of(count):
            take_steps(job, [optimizer], batches, some, lambda step: 1 - step / count, loss)
            yield {"updates": (updates := updates + len(some))}
        if (accuracies() >= least).all():
            _scale_logits(job, spread / _spread(job, checked[-1]))
            job.notes.account = (
                f"Auto fine-tuned the network with more weight on {basis_of(job, preparation)}: "
                f"{counted(updates, 'update')}."
            )
            return
        job.model.load_state_dict(original)
    job.notes.account = f"Auto left the model as it was: more weight on {basis_of(job, preparation)} cost accuracy."
    yield {"updates": updates}


def _spread(job: Job[Settings], examples: Examples) -> float:
    return float(Predictions.of(job.model, examples).logits.std(1).mean())


def _scale_logits(job: Job[Settings], factor: float) -> None:
    """The margin inflates the logits. Their former size keeps the probabilities usable, and changes no answer."""
    with suppress(InputError), torch.no_grad():  # a network that ends in another layer stays as it is
        for weight in trainable(output_layer(job)).values():
            weight.mul_(factor)


def _loss(margins: Tensor, logits: Tensor, batch: Batch) -> Tensor:
    own = sent(margins[batch.positions], logits.device).to(logits.dtype)
    return functional.cross_entropy(logits.scatter_add(1, batch.labels[:, None], -own[:, None]), batch.labels)
