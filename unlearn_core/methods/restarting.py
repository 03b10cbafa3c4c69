"""Starting a job's model again, and training it on the retained data."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import torch
from torch import Tensor
from torch.nn import functional

from unlearn_core.methods.job import Job
from unlearn_core.models.devices import CPU, in_precision
from unlearn_core.models.examples import Batch, Examples
from unlearn_core.models.fresh import stored_matrices
from unlearn_core.models.modes import trainable
from unlearn_core.models.pruning import apply_masks
from unlearn_core.models.training import learning_rate, make_optimizer
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.method_settings import MethodSettings
from unlearn_core.spec.sections import RecipeSpec

# A training reports this many times, for the traces.
ROUNDS = 10


def starting_state(job: Job[MethodSettings], purpose: str) -> dict[str, Tensor]:
    """What a new training would start from."""
    fresh = job.training_setup.new_model(job.model, derive_seed(job.seed, purpose))
    statistics = {name: buffer for name, buffer in fresh.named_buffers() if "running_" in name}
    state = dict(fresh.named_parameters()) | statistics | stored_matrices(fresh)
    return {name: value.detach() for name, value in state.items()}


def state_of(job: Job[MethodSettings]) -> dict[str, Tensor]:
    return {name: value.clone() for name, value in job.model.state_dict().items()}


def restart(job: Job[MethodSettings], start: dict[str, Tensor]) -> bool:
    """Gives the layers their values in `start`, and turns training mode on.

    A frozen layer stays as it is, statistics and all. True if nothing of the original is left.
    """
    for prefix, module in job.model.named_modules():
        own = dict(module.named_parameters(prefix, recurse=False))
        module.training = not own or any(weight.requires_grad for weight in own.values())
        if module.training:
            with torch.no_grad():
                for name, value in (*own.items(), *module.named_buffers(prefix, recurse=False)):
                    if name in start and (value.requires_grad if name in own else "running_" in name):
                        value.copy_(start[name])
    apply_masks(job.model)
    now = dict((*job.model.named_parameters(), *job.model.named_buffers()))
    return not job.training_setup.carried_over and all(
        torch.equal(now[name].to(CPU), value.to(CPU, now[name].dtype)) for name, value in start.items()
    )


def batches_of(job: Job[MethodSettings], examples: Examples, size: int) -> Iterator[Batch]:
    # BatchNorm cannot train on one sample, which batches of two may leave.
    return examples.endless(max(3, size), job.generator)


def take_steps(
    job: Job[MethodSettings],
    optimizers: Sequence[torch.optim.Optimizer],
    batches: Iterator[Batch],
    steps: range,
    share_at: Callable[[int], float],
    loss: Callable[[Tensor, Batch], Tensor] = lambda logits, batch: functional.cross_entropy(logits, batch.labels),
) -> None:
    """`share_at` gives a step's rate, as a share of the one that each optimiser was made with."""
    training_setup = job.training_setup
    computing = in_precision(job.model, training_setup.recipe.precision)
    for step, batch in zip(steps, islice(batches, len(steps)), strict=True):
        inputs = (
            training_setup.augment(batch.inputs, training_setup.recipe, job.generator)
            if training_setup.augment
            else batch.inputs
        )
        job.model.zero_grad()
        loss(computing(inputs), batch).backward()
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group.setdefault("initial_lr", group["lr"]) * share_at(step)
            optimizer.step()
        apply_masks(job.model)
        job.monitor.advance(0)


def rounds_of(count: int) -> list[range]:
    return [range(count * number // ROUNDS, count * (number + 1) // ROUNDS) for number in range(ROUNDS)]


def recipe_steps(job: Job[MethodSettings]) -> int:
    recipe = job.training_setup.recipe
    return recipe.epochs * job.retain.batch_count(recipe.batch_size)


def train_by(
    job: Job[MethodSettings], recipe: RecipeSpec, count: int, batches: Iterator[Batch] | None = None
) -> Iterator[int]:
    """The recipe's optimiser, with its schedule fitted into `count` steps. Yields the steps of each round."""
    optimizer = make_optimizer(trainable(job.model).values(), recipe)
    batches = batches or batches_of(job, job.retain, recipe.batch_size)
    epoch_steps = job.retain.batch_count(job.training_setup.recipe.batch_size)

    def share_at(step: int) -> float:
        return learning_rate(recipe, step * recipe.epochs * epoch_steps // count, epoch_steps) / recipe.learning_rate

    for steps in rounds_of(count):
        take_steps(job, [optimizer], batches, steps, share_at)
        yield len(steps)
