"""Our own method: the later layers start afresh, and learn from retained data and the original's answers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlearn_core.methods.job import Job, Preparation, Steps
from unlearn_core.models.cuts import Cut, cut_of
from unlearn_core.models.devices import CPU
from unlearn_core.models.modes import evaluating, only_trainable
from unlearn_core.models.pruning import apply_masks
from unlearn_core.models.task import EVALUATION_BATCH, score
from unlearn_core.models.training import make_optimizer
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.methods.auto import Settings

_HARD_SHARE = 1 / 16
# Of a training step's work: a forward pass, and what even the smallest step costs.
_FORWARD, _LEAST_WORK = 1 / 3, 0.2
# Fresh layers learn nothing in fewer steps, whatever the budget. A shorter recipe lowers it to its own.
_LEAST_STEPS = 40
_MOST_KEPT_BYTES = 2**30
_MOST_JUDGED = 1024
# Of the loss on unseen data. Any model fits its training samples somewhat better, and down to here that does no harm.
_MEMORISED = 0.25


@dataclass(frozen=True)
class _Lesson:
    """What one pass of the original over the retained data leaves."""

    kept_classes: Tensor
    answers: Tensor  # probabilities among those, at the temperature
    weight: float  # of those answers, against the labels
    labels: Tensor
    losses: Tensor  # on the CPU
    features: Tensor | None  # at the cut, where the earlier layers need not run again


def steps(job: Job[Settings], preparation: Preparation) -> Steps:
    settings, recipe, model = job.settings, job.schooling.recipe, job.model
    example = job.retain.fetch(job.retain.rows[:2])[0]
    cut = cut_of(model, example, settings.depth)
    sides = cut.sides if _features_can_be_kept(job, cut, example) else None
    lesson = _look(job, sides) if sides or settings.teacher_weight or settings.hard_repeats else None
    count = _step_count(job, cut, lesson)
    weights = _start_afresh(job, cut)
    optimizer = make_optimizer(weights, recipe)
    batches = _batches(job, _showings(job, lesson))
    with only_trainable(model, weights):
        for number in range(settings.rounds):
            for step in range(count * number // settings.rounds, count * (number + 1) // settings.rounds):
                rate = settings.rate_factor * recipe.learning_rate * (1 + math.cos(math.pi * step / count)) / 2
                optimizer.param_groups[0]["lr"] = rate
                optimizer.zero_grad()
                _loss(job, sides, lesson, next(batches)).backward()
                optimizer.step()
                apply_masks(model)
            yield {"updates": count * (number + 1) // settings.rounds}


def _features_can_be_kept(job: Job[Settings], cut: Cut, example: Tensor) -> bool:
    recipe = job.schooling.recipe
    if cut.sides is None or recipe.flip or recipe.crop_padding:
        return False
    with evaluating(job.model):
        features = cut.sides[0](example)
    return isinstance(features, Tensor) and features[0].nbytes * len(job.retain) <= _MOST_KEPT_BYTES


def _look(job: Job[Settings], sides: tuple[nn.Module, nn.Module] | None) -> _Lesson:
    front, back = sides or (nn.Identity(), job.model)
    kept, outputs, classes = [], [], []
    with evaluating(job.model):
        for batch in job.retain.batches(EVALUATION_BATCH):
            features = front(batch.inputs)
            kept += [features] if sides else []
            outputs.append(back(features))
            classes.append(batch.labels)
            job.monitor.advance(0)
    logits, labels = torch.cat(outputs), torch.cat(classes)
    # A class without retained samples must not come back by way of the original's answers.
    kept_classes, places = labels.unique(return_inverse=True)
    logits = logits[:, kept_classes]
    losses = functional.cross_entropy(logits, places, reduction="none").to(CPU)
    answers, weight = (logits / job.settings.temperature).softmax(1), job.settings.teacher_weight * _trust(job)
    return _Lesson(kept_classes, answers, weight, labels, losses, torch.cat(kept) if kept else None)


def _trust(job: Job[Settings]) -> float:
    """Samples that the original knows by heart come back through its answers on their neighbours.

    So the answers fade as the samples' loss falls far below that of unseen data, and without such data they are unused.
    """
    if not job.goal.of_samples:
        return 1.0
    if not job.goal.unseen_loss:
        return 0.0
    some = job.forget.sample(_MOST_JUDGED, job.generator)
    return min(1.0, score(job.task, job.model, some).loss / (_MEMORISED * job.goal.unseen_loss))


def _step_count(job: Job[Settings], cut: Cut, lesson: _Lesson | None) -> int:
    """As many as the budget leaves room for after the look, and no more than the recipe's own."""
    recipe = job.schooling.recipe
    whole = recipe.epochs * job.retain.batch_count(recipe.batch_size)
    left = job.settings.budget - (_FORWARD / recipe.epochs if lesson else 0)
    earlier = 0 if lesson and lesson.features is not None else _FORWARD * (1 - cut.share)
    return min(whole, max(_LEAST_STEPS, int(whole * left / max(_LEAST_WORK, earlier + cut.share))))


def _start_afresh(job: Job[Settings], cut: Cut) -> list[nn.Parameter]:
    """Gives the weights to be learnt. A module that the owner has frozen stays as it is, statistics and all."""
    fresh = job.schooling.new_model(job.model, derive_seed(job.seed, "fresh layers")).state_dict()
    names, weights = {module: name for name, module in job.model.named_modules()}, []
    for module in cut.later:
        own = dict(module.named_parameters(names[module], recurse=False))
        if own and not any(weight.requires_grad for weight in own.values()):
            continue
        module.training = True
        weights += [weight for weight in own.values() if weight.requires_grad]
        with torch.no_grad():
            for name, value in (*own.items(), *module.named_buffers(names[module], recurse=False)):
                if name in fresh and (value.requires_grad or "running_" in name):
                    value.copy_(fresh[name])
    return list(dict.fromkeys(weights))


def _showings(job: Job[Settings], lesson: _Lesson | None) -> Tensor:
    """The retained samples' positions, with the hard ones several times.

    Where a few samples hold most of the loss, they are a rare kind that a short training would miss. Where the loss is
    spread out, the hardest are mostly noise, and repeating them does harm.
    """
    every = torch.arange(len(job.retain), device=CPU)
    if lesson is None:
        return every
    hardest = lesson.losses.topk(math.ceil(_HARD_SHARE * len(every)))
    held = float(hardest.values.sum() / lesson.losses.sum().clamp(min=1e-30))
    return torch.cat([every, hardest.indices.repeat(round(job.settings.hard_repeats * held**2))])


def _batches(job: Job[Settings], showings: Tensor) -> Iterator[Tensor]:
    size = min(job.schooling.recipe.batch_size, len(showings))
    while True:
        shuffled = showings[torch.randperm(len(showings), generator=job.generator, device=CPU)]
        yield from shuffled[: len(showings) // size * size].split(size)


def _loss(
    job: Job[Settings], sides: tuple[nn.Module, nn.Module] | None, lesson: _Lesson | None, positions: Tensor
) -> Tensor:
    settings, schooling = job.settings, job.schooling
    if sides and lesson and lesson.features is not None:
        index = positions.to(lesson.labels.device)
        logits, labels = sides[1](lesson.features[index]), lesson.labels[index]
    else:
        inputs, labels = job.retain.fetch(job.retain.rows[positions])
        logits = job.model(schooling.augment(inputs, schooling.recipe, job.generator) if schooling.augment else inputs)
    loss = functional.cross_entropy(logits, labels)
    if lesson is None:
        return loss
    # Only the labels act on a forgotten output, as in retraining. Pushed harder, it learns to find its class again.
    taught = functional.cross_entropy(
        logits[:, lesson.kept_classes] / settings.temperature, lesson.answers[positions.to(logits.device)]
    )
    return torch.lerp(loss, settings.temperature * taught, lesson.weight)
