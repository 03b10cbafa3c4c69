"""An untrained copy of any network."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from unlearn_core.models.devices import CPU, seeded
from unlearn_core.models.modes import trainable, working_copy

# What transformers usually give their class tokens and positions.
_BARE_DEVIATION = 0.02


def reinitialised(model: nn.Module, seed: int) -> nn.Module:
    """A copy on the CPU, in which each layer has drawn its weights again in its own way."""
    fresh = working_copy(model).to(CPU)
    learnt = trainable(fresh) or dict(fresh.named_parameters())
    before = {name: weight.detach().clone() for name, weight in learnt.items()}
    with seeded(seed, CPU), CPU, torch.no_grad():
        for module in reversed(list(fresh.modules())):  # a module may have a say in the weights of those inside it
            if reset := getattr(module, "reset_parameters", None) or getattr(module, "_reset_parameters", None):
                _reset(module, reset)
        for name, weight in learnt.items():
            if torch.equal(weight, before[name]):
                _draw_bare(name, weight)
    return fresh


def stored_matrices(model: nn.Module) -> dict[str, Tensor]:
    """Saved buffers that could hold samples, as prototypes or a pruning mask do. A vector of statistics cannot."""
    saved = model.state_dict()
    return {name: each for name, each in model.named_buffers() if name in saved and each.squeeze().ndim > 1}


def _reset(module: nn.Module, reset: Callable[[], object]) -> None:
    """Under pruning or a weight norm, a layer resets a computed weight, and not the parameters behind it."""
    own = dict(module.named_parameters(recurse=False))
    sources = {name.rpartition("_")[0]: weight for name, weight in own.items() if name.endswith(("_orig", "_v"))}
    sources = {name: weight for name, weight in sources.items() if isinstance(vars(module).get(name), Tensor)}
    for name, source in sources.items():
        setattr(module, name, source.detach().clone())
    with parametrize.cached():
        reset()
        drawn = {name: getattr(module, name) for name in getattr(module, "parametrizations", ())}
    for name, value in drawn.items():
        setattr(module, name, value)  # through the parametrisation's inverse
    for name, source in sources.items():
        source.copy_(getattr(module, name))
        if (lengths := own.get(f"{name}_g")) is not None:
            lengths.copy_(source.square().sum_to_size(lengths.shape).sqrt())


def _draw_bare(name: str, weight: Tensor) -> None:
    """For a parameter that no layer knows how to draw. A vector may be a scale, so it keeps its overall size."""
    if weight.ndim > 1:
        weight.normal_(0, _BARE_DEVIATION)
    else:
        weight.fill_(0 if "bias" in name else weight.mean())
