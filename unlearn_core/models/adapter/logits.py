"""Making a network take a `Bundle` and give plain logits, without changing its class or its tensors' names."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.modules.batchnorm import _BatchNorm
from torch.overrides import TorchFunctionMode

from unlearn_core.errors import InputError
from unlearn_core.models.bundle import Bundle, ModelInputs
from unlearn_core.models.modes import evaluating, modes_restored

_SQUASHING = (
    *(functional.softmax, torch.softmax, Tensor.softmax, torch.special.softmax),
    *(functional.sigmoid, torch.sigmoid, Tensor.sigmoid, torch.special.expit),
)


def read_as_logits(model: nn.Module, inputs: ModelInputs) -> None:
    """From now on, the model and its copies give logits [samples, classes] for inputs like these."""
    reader = LogitsOf(model)
    with evaluating(model), _LastSquashing() as last:
        raw = reader.raw(inputs.clone())
        scores = _scores_in(raw, len(inputs))
    reader.is_squashed = last.gave(scores) if scores.shape[1] == 1 else _are_probabilities(scores)
    # A bare layer keeps its own `forward` if it can, which the rules for per-sample gradients need.
    if (
        any(model.children())
        or raw is not scores
        or scores.shape[1] == 1
        or isinstance(inputs, Bundle)
        or reader.is_squashed
    ):
        model.forward = reader


def restore_outputs(model: nn.Module) -> nn.Module:
    """Undoes `read_as_logits`."""
    if isinstance(reader := vars(model).get("forward"), LogitsOf):
        del model.forward
        if not reader.is_the_class_method:
            model.forward = reader.forward
    return model


class LogitsOf:
    """Takes the place of a model's `forward`. A single output z stands for the logits (0, z)."""

    def __init__(self, model: nn.Module) -> None:
        self.forward: Callable[..., Any] = model.forward
        self.is_the_class_method, self.is_squashed = "forward" not in vars(model), False
        self._norms = nn.ModuleList(layer for layer in model.modules() if isinstance(layer, _BatchNorm))

    def __call__(self, inputs: ModelInputs) -> Tensor:
        last = _LastSquashing()
        with last if self.is_squashed else nullcontext():
            scores = _scores_in(self.raw(inputs), len(inputs))
        # The softmax's own input if there is one, since a confident model's probabilities round to 0 and 1.
        if last.gave(scores):
            scores = last.given.reshape(scores.shape)
        elif self.is_squashed and _are_probabilities(scores):  # an ensemble's mean, perhaps
            scores = torch.log(scores.clamp(min=torch.finfo(scores.dtype).tiny))
        return functional.pad(scores, (1, 0)) if scores.shape[1] == 1 else scores

    def raw(self, inputs: ModelInputs) -> Any:
        if len(inputs) > 1:
            return self.call(inputs)
        # One sample has no batch statistics, so the running ones stand in.
        with modes_restored(self._norms):
            self._norms.eval()
            try:
                return self.call(inputs)
            except ValueError as error:
                if "more than 1 value per channel" not in str(error):
                    raise
        raise InputError(
            "model: its BatchNorm keeps no running statistics, so it cannot take one sample alone, as sharpness and "
            "curvature need. Use a method that needs neither, on two or more samples, or set track_running_stats=True."
        )

    def call(self, inputs: ModelInputs) -> Any:
        return inputs.passed_to(self.forward) if isinstance(inputs, Bundle) else self.forward(inputs)


def _scores_in(outputs: Any, count: int) -> Tensor:
    """The `logits` of an object or a dict, or the first of several outputs, as [count, outputs]."""
    found = getattr(outputs, "logits", outputs)
    if isinstance(found, Mapping):
        found = found.get("logits", next(iter(found.values())) if len(found) == 1 else found)
    elif isinstance(found, tuple | list) and found:
        found = found[0]
    if isinstance(found, Tensor) and found.is_floating_point():
        if found.ndim == 2 and len(found) == count:
            return found
        sizes = [size for size in found.shape if size > 1]  # `squeeze` may have taken any of the others
        if len(sizes) <= 1 + (count > 1) and (count == 1 or sizes[:1] == [count]):
            return found.reshape(count, -1)
    kind = f"{found.dtype} {list(found.shape)}" if isinstance(found, Tensor) else type(found).__name__
    raise InputError(
        f"For {count} samples, the model should return logits of shape [{count}, classes], not {kind}. They may be "
        "called `logits`, or come first in a tuple."
    )


class _LastSquashing(TorchFunctionMode):
    given: Tensor
    _result: Tensor | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in _SQUASHING and args:
            self.given, self._result = args[0], result
        return result

    def gave(self, scores: Tensor) -> bool:
        result = self._result
        return result is not None and (result.data_ptr(), result.numel()) == (scores.data_ptr(), scores.numel())


def _are_probabilities(scores: Tensor) -> bool:
    tolerance = max(1e-4, 4 * torch.finfo(scores.dtype).eps)
    return scores.shape[1] > 1 and bool((scores >= 0).all() and ((scores.sum(1) - 1).abs() <= tolerance).all())
