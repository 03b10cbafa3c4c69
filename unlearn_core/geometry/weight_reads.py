"""Finds the weights that a model reads where no gradient flows, which the graph cannot show."""

from collections.abc import Callable, Iterable
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

_AS_NUMBERS = ("item", "tolist", "__float__")
_ONLY_FOR_TYPE_OR_SHAPE = ("to", "type_as", "view_as", "expand_as")  # of their second argument


class WeightReads(TorchFunctionMode):
    """Within this, `found` collects those of `weights` whose values are read, except by `allowed` work."""

    def __init__(self, weights: Iterable[nn.Parameter]) -> None:
        self._weights, self._is_allowed = set(weights), False
        self.found = dict[nn.Parameter, None]()

    def allowed(self, work: Callable[..., Tensor], *arguments: Any) -> Tensor:
        self._is_allowed = True
        try:
            return work(*arguments)
        finally:
            self._is_allowed = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = func(*args, **kwargs or {}), getattr(func, "__name__", "")
        if self._is_allowed or name.startswith("new_") or name.endswith("_like"):
            return result
        given = pytree.tree_leaves(args[:1] if name in _ONLY_FOR_TYPE_OR_SHAPE else (args, kwargs))
        weights = [each for each in given if isinstance(each, nn.Parameter) and each in self._weights]
        # A cast that changes nothing returns the weight itself, which is still watched.
        if weights and (
            name in _AS_NUMBERS
            or any(isinstance(each, Tensor) and each not in self._weights for each in pytree.tree_leaves(result))
        ):
            self.found |= dict.fromkeys(weights)
        return result
