"""Looking at what the layers of any network put out, and dividing them by their share of the arithmetic."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from unlearn_core.models.bundle import ModelInputs
from unlearn_core.models.modes import evaluating

# A part with more than this share of all the weights is opened up, and so is a mere list with more than half.
_DOMINANT_SHARE = 0.8


@contextmanager
def hooked(layers: Iterable[nn.Module], hook: Callable[..., Any], *, before: bool = False) -> Iterator[None]:
    handles = [(layer.register_forward_pre_hook if before else layer.register_forward_hook)(hook) for layer in layers]
    try:
        yield
    finally:
        for handle in handles:
            handle.remove()


@contextmanager
def dense_calls(model: nn.Module) -> Iterator[list[tuple[nn.Linear, Tensor, Tensor]]]:
    """Each dense layer that runs inside the block, with its input and its output."""
    calls: list[tuple[nn.Linear, Tensor, Tensor]] = []
    layers = [layer for layer in model.modules() if isinstance(layer, nn.Linear)]
    with hooked(layers, lambda layer, inputs, output: calls.append((layer, inputs[0], output))):
        yield calls


def stages(model: nn.Module, inputs: ModelInputs) -> dict[str, nn.Module]:
    """The network's main steps in the order that they run: a name, and the module whose output ends the step.

    A step takes in the normalisation and the activation that follow it, as long as they keep its shape.
    """
    names = {module: name for name, module in _parts(model, "", _size(model))}
    shapes: dict[nn.Module, list[torch.Size | None]] = {}

    def note(module: nn.Module, _: Any, output: Any) -> None:
        is_batch = isinstance(output, Tensor) and output.ndim > 1 and len(output) == len(inputs)
        shapes.setdefault(module, []).append(output.shape if is_batch else None)

    with evaluating(model), hooked(names, note):
        model(inputs)
    found: dict[str, nn.Module] = {}
    name, last_shape = "", None
    for module, (shape, *again) in shapes.items():
        if shape is None or again:  # a module that runs twice has no one output
            continue
        if any(weight.ndim > 1 for weight in module.parameters()):
            name, last_shape = names[module], shape
        elif shape != last_shape:
            last_shape = None
            continue
        found[name] = module
    return found


def _parts(module: nn.Module, prefix: str, total: int) -> Iterator[tuple[str, nn.Module]]:
    for name, child in module.named_children():
        share = _size(child) / total
        is_large = share > (0.5 if isinstance(child, nn.Sequential) else _DOMINANT_SHARE)
        only_holds = type(child).forward is nn.Module.forward  # as a ModuleList does
        if only_holds or (is_large and any(child.children())):
            yield from _parts(child, f"{prefix}{name}.", total)
        else:
            yield prefix + name, child


def _size(module: nn.Module) -> int:
    return sum(weight.numel() for weight in module.parameters())


def later_layers(model: nn.Module, inputs: ModelInputs, most: float) -> list[nn.Module]:
    """Every module after the earliest cut between stages that leaves at most this share, or else the last stage."""
    started, work, count_at_end = _trace(model, inputs)

    def after(end: nn.Module) -> list[nn.Module]:
        return list(dict.fromkeys(inner for module in started[count_at_end[end] :] for inner in module.modules()))

    cuts = [list(model.modules()), *map(after, list(stages(model, inputs).values())[:-1])]
    return next((cut for cut in cuts if sum(work.get(each, 0) for each in cut) <= most * sum(work.values())), cuts[-1])


def multiply_adds(model: nn.Module, inputs: ModelInputs) -> float:
    """Count a forward pass's multiply-adds for one example. Each weight counts at least once, in any kind of layer."""
    counted = sum(_trace(model, inputs)[1].values()) / len(inputs)
    return max(counted, sum(weight.numel() for weight in model.parameters()))


def _trace(model: nn.Module, inputs: ModelInputs) -> tuple[list[nn.Module], dict[nn.Module, int], dict[nn.Module, int]]:
    """The modules in the order that they start, each one's multiply-adds, and how many had started at its end."""
    started: dict[nn.Module, None] = {}
    work: dict[nn.Module, int] = {}
    count_at_end: dict[nn.Module, int] = {}

    def note_start(module: nn.Module, _: Any) -> None:
        started.setdefault(module)

    def note_end(module: nn.Module, _: Any, output: Any) -> None:
        count_at_end[module] = len(started)
        weight, is_table = getattr(module, "weight", None), isinstance(module, nn.Embedding | nn.EmbeddingBag)
        if isinstance(weight, Tensor) and weight.ndim > 1 and isinstance(output, Tensor) and not is_table:
            work[module] = work.get(module, 0) + output.numel() * weight[0].numel()

    with evaluating(model), hooked(model.modules(), note_start, before=True), hooked(model.modules(), note_end):
        model(inputs)
    return list(started), work, count_at_end


def token_embedding(model: nn.Module) -> nn.Module | None:
    """The layer that looks tokens up: the one that the model names, or else its first table."""
    if named := getattr(model, "get_input_embeddings", None):
        layer: nn.Module = named()
        return layer
    return next((each for each in model.modules() if isinstance(each, nn.Embedding | nn.EmbeddingBag)), None)
