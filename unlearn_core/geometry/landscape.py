"""The loss at θ + a·u + b·v, for directions u and v in a model's weights."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import starmap

import torch
from torch import Tensor, nn

from unlearn_core.models.devices import CPU, full_precision
from unlearn_core.models.examples import Examples, in_chunks
from unlearn_core.models.modes import inspected, trainable, working_copy
from unlearn_core.models.task import Task, evaluation_size

# By the name of a weight or a buffer. What it leaves out does not move.
Direction = dict[str, Tensor]

# Variances move in their logarithm, which keeps them positive beyond either model.
_VARIANCE = "running_var"
_RISE_IN_REACH = 3.0


class Landscape:
    """It moves a copy of the model, in eval mode."""

    def __init__(self, model: nn.Module, task: Task, sets: Mapping[str, Examples]) -> None:
        self._model, self._task = working_copy(model).eval(), task
        self._tensors = _tensors(self._model)
        self._origin = {name: value.clone() for name, value in self._tensors.items()}
        self._sets = {name: (examples.held(), evaluation_size(examples)) for name, examples in sets.items()}

    def losses(self, directions: Sequence[Direction], place: Sequence[float]) -> dict[str, float]:
        """The mean loss of each set."""
        with torch.no_grad(), full_precision(next(self._model.parameters()).device):
            for name, tensor in self._tensors.items():
                moves = [(each[name], length) for each, length in zip(directions, place, strict=True) if name in each]
                tensor.copy_(self._origin[name])
                is_variance = name.endswith(_VARIANCE) and bool(moves)
                if is_variance:
                    tensor.copy_(_logarithm(tensor))
                for move, length in moves:
                    tensor.add_(move, alpha=length)
                if is_variance:
                    tensor.exp_()
            return dict(
                zip(self._sets, torch.stack(list(starmap(self._mean_loss, self._sets.values()))).tolist(), strict=True)
            )

    def reach(self, direction: Direction) -> float:
        """How far to go along a unit direction, one way or the other, until a loss has clearly risen."""
        start, size = self.losses([], []), length_of({n: w for n, w in self._origin.items() if w.ndim > 1}) or 1.0
        distance = 1e-3 * size
        while distance < size:
            ends = (self.losses([direction], [sign * distance]) for sign in (1, -1))
            if not all(loss - start[name] < _RISE_IN_REACH for end in ends for name, loss in end.items()):
                break
            distance *= 1.6
        return float(f"{distance:.1g}")

    def _mean_loss(self, examples: Examples, size: int) -> Tensor:
        scores = in_chunks(examples, size, partial(self._task.scores, self._model))
        return torch.cat([part.losses for part in scores]).mean()


def toward(start: nn.Module, end: nn.Module) -> Direction:
    """Return the direction to `end`. It includes BatchNorm's statistics, so a length of 1 arrives at `end` itself."""
    ends = _tensors(end)

    def step(name: str, value: Tensor) -> Tensor:
        if name.endswith(_VARIANCE):
            return _logarithm(ends[name]) - _logarithm(value)
        return torch.where(ends[name] == value, 0, ends[name] - value)  # a mask may hold infinity

    return {name: step(name, value) for name, value in _tensors(start).items()}


def filter_normalised(model: nn.Module, generator: torch.Generator) -> Direction:
    """Gaussian, each filter as long as the model's own. Biases and BatchNorm stay (Li et al., arXiv 1712.09913)."""
    direction = {}
    for name, weight in model.named_parameters():
        if weight.ndim > 1:
            noise = torch.randn(weight.shape, generator=generator, device=CPU).to(weight).flatten(1)
            scale = weight.detach().flatten(1).norm(dim=1, keepdim=True) / noise.norm(dim=1, keepdim=True)
            direction[name] = (noise * scale).view(weight.shape)
    return direction


def gradient_of(model: nn.Module, task: Task, examples: Examples) -> Direction:
    """Return the gradient of the mean loss over the examples."""
    with inspected(model) as copy:
        weights = trainable(copy)
        total = {name: torch.zeros_like(weight) for name, weight in weights.items()}
        for batch in examples.batches(64):
            # The scores' losses keep their gradient where a confident sample's cross-entropy has rounded to zero.
            loss = task.scores(copy, batch).losses.sum() / len(examples)
            parts = torch.autograd.grad(loss, [*weights.values()], materialize_grads=True)
            for name, part in zip(weights, parts, strict=True):
                total[name] += part
    return total


def unit(direction: Direction) -> Direction:
    largest = max(float(part.abs().max()) for part in direction.values()) or 1.0  # tiny values vanish when squared
    scaled = {name: part / largest for name, part in direction.items()}
    length = length_of(scaled) or 1.0
    return {name: part / length for name, part in scaled.items()}


def inner(first: Direction, second: Direction) -> float:
    return sum(float((part * second[name]).sum()) for name, part in first.items())


def length_of(direction: Direction) -> float:
    return float(inner(direction, direction) ** 0.5)


def _logarithm(variance: Tensor) -> Tensor:
    """A dead channel's variance is 0, which BatchNorm's own ε cannot tell from this floor."""
    return variance.clamp(min=1e-12).log()


def _tensors(model: nn.Module) -> dict[str, Tensor]:
    named = (*model.named_parameters(), *model.named_buffers())
    return {name: value.detach() for name, value in named if value.is_floating_point()}
