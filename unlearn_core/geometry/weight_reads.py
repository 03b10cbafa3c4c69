"""Finds the weights that a model reads where no gradient flows, which the graph cannot show."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_DESCRIPTIONS = (int, torch.Size, torch.dtype, torch.device, torch.layout)


class WeightReads(TorchFunctionMode):
    """Within this, `found` collects those of `weights` whose values are read, except by `allowed` work."""

    def __init__(self, weights: Iterable[nn.Parameter]) -> None:
        self._weights, self._is_allowed = {id(weight): weight for weight in weights}, False
        self.found = dict[nn.Parameter, None]()

    def allowed(self, work: Callable[..., Tensor], *arguments: Any) -> Tensor:
        self._is_allowed = True
        try:
            return work(*arguments)
        finally:
            self._is_allowed = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        # A cast that changes nothing returns the weight itself, which is still watched.
        if not (self._is_allowed or isinstance(result, _DESCRIPTIONS) or id(result) in self._weights):
            for each in _valued(getattr(func, "__name__", ""), [*args, *(kwargs or {}).values()]):
                if id(each) in self._weights:
                    self.found[each] = None
        return result


def _valued(name: str, arguments: list[Any]) -> Iterator[Any]:
    """The arguments of a torch function, without those that only lend their type or shape."""
    if name.startswith("new") or name.endswith("_like"):
        arguments = arguments[1:]
    elif name == "to" or name.endswith("_as"):
        arguments = arguments[:1]
    for each in arguments:
        yield from each if isinstance(each, list | tuple) else [each]
