"""Dividing any network into its earlier and its later layers, by their share of the arithmetic."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from unlearn_core.models.layers import hooked, stages
from unlearn_core.models.modes import evaluating


@dataclass(frozen=True)
class Cut:
    later: list[nn.Module]  # every module after the cut, with those inside it
    share: float  # theirs, of a forward pass's multiply-adds
    # The two sides as networks of their own, where the model is a plain sequence.
    sides: tuple[nn.Module, nn.Module] | None


def cut_of(model: nn.Module, inputs: Tensor, most: float) -> Cut:
    """The earliest cut between stages that leaves at most this share after it, though never fewer than two stages."""
    started, work, count_at_end = _trace(model, inputs)
    total = sum(work.values()) or 1

    def after(end: nn.Module) -> Cut:
        later = list(dict.fromkeys(inner for module in started[count_at_end[end] :] for inner in module.modules()))
        return Cut(later, sum(work.get(module, 0) for module in later) / total, _sides(model, end))

    cuts = [Cut(list(model.modules()), 1.0, None), *map(after, list(stages(model, inputs).values())[:-2])]
    return next((cut for cut in cuts if cut.share <= most), cuts[-1])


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


def _sides(model: nn.Module, end: nn.Module) -> tuple[nn.Module, nn.Module] | None:
    is_plain = getattr(model.forward, "__func__", None) is nn.Sequential.forward
    if not isinstance(model, nn.Sequential) or not is_plain or end not in model:
        return None
    layers = list(model)
    place = layers.index(end) + 1
    return nn.Sequential(*layers[:place]), nn.Sequential(*layers[place:])
