"""Reading logits from a network that ends in softmax, without changing its class or its tensors' names."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from unlearn_core.models.modes import evaluating

_SOFTMAXES = (functional.softmax, torch.softmax, Tensor.softmax, torch.special.softmax)


def read_as_logits(model: nn.Module, inputs: Tensor) -> None:
    """Make a model that gives probabilities for `inputs` give logits from now on. Its copies do so too."""
    with evaluating(model):
        if _are_probabilities(model(inputs.clone())):
            model.forward = _LogitsOf(model.forward, is_the_class_method="forward" not in vars(model))


def restore_outputs(model: nn.Module) -> None:
    """Undoes `read_as_logits`."""
    if isinstance(wrapper := vars(model).get("forward"), _LogitsOf):
        del model.forward
        if not wrapper.is_the_class_method:
            model.forward = wrapper.forward


class _LogitsOf:
    def __init__(self, forward: Callable[..., Tensor], *, is_the_class_method: bool) -> None:
        self.forward, self.is_the_class_method = forward, is_the_class_method

    def __call__(self, inputs: Tensor) -> Tensor:
        """The softmax's own input if there is one, since a confident model's probabilities round to 0 and 1."""
        with _LastSoftmax() as last:
            outputs: Tensor = self.forward(inputs)
        if last.call and last.call[1] is outputs:
            logits: Tensor = last.call[0]
            return logits
        # An ensemble's mean, perhaps. And some networks leave the softmax out while they train.
        return torch.log(outputs.clamp(min=torch.finfo(outputs.dtype).tiny)) if _are_probabilities(outputs) else outputs


class _LastSoftmax(TorchFunctionMode):
    call: tuple[Tensor, Tensor] | None = None  # its input and its output

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in _SOFTMAXES and args:
            self.call = args[0], result
        return result


def _are_probabilities(outputs: object) -> bool:
    if not isinstance(outputs, Tensor) or outputs.ndim != 2 or outputs.shape[1] < 2 or not outputs.is_floating_point():
        return False
    tolerance = max(1e-4, 4 * torch.finfo(outputs.dtype).eps)
    return bool((outputs >= 0).all() and ((outputs.sum(1) - 1).abs() <= tolerance).all())
