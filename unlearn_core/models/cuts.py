"""Dividing any network into its earlier and its later layers, by their share of the arithmetic."""

from typing import Any

from torch import Tensor, nn

from unlearn_core.models.layers import hooked, stages
from unlearn_core.models.modes import evaluating


def later_layers(model: nn.Module, inputs: Tensor, most: float) -> list[nn.Module]:
    """Every module after the earliest cut between stages that leaves at most this share, or else the last stage."""
    started, work, count_at_end = _trace(model, inputs)

    def after(end: nn.Module) -> list[nn.Module]:
        return list(dict.fromkeys(inner for module in started[count_at_end[end] :] for inner in module.modules()))

    cuts = [list(model.modules()), *map(after, list(stages(model, inputs).values())[:-1])]
    return next((cut for cut in cuts if sum(work.get(each, 0) for each in cut) <= most * sum(work.values())), cuts[-1])


def multiply_adds(model: nn.Module, inputs: Tensor) -> float:
    """Of a forward pass, for one example. Each weight counts at least once, whatever kind of layer holds it."""
    counted = sum(_trace(model, inputs)[1].values()) / len(inputs)
    return max(counted, sum(weight.numel() for weight in model.parameters()))


def _trace(model: nn.Module, inputs: Tensor) -> tuple[list[nn.Module], dict[nn.Module, int], dict[nn.Module, int]]:
    """The modules in the order that they start, each one's multiply-adds, and how many had started at its end."""
    started: dict[nn.Module, None] = {}
    work: dict[nn.Module, int] = {}
    count_at_end: dict[nn.Module, int] = {}

    def note_start(module: nn.Module, _: Any) -> None:
        started.setdefault(module)

    def note_end(module: nn.Module, _: Any, output: Any) -> None:
        count_at_end[module] = len(started)
        weight = getattr(module, "weight", None)
        if isinstance(weight, Tensor) and weight.ndim > 1 and isinstance(output, Tensor):
            work[module] = work.get(module, 0) + output.numel() * weight[0].numel()

    with evaluating(model), hooked(model.modules(), note_start, before=True), hooked(model.modules(), note_end):
        model(inputs)
    return list(started), work, count_at_end
