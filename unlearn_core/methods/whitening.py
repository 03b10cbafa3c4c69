"""Steps that leave alone what all text has in common.

A dense layer's inputs lie mostly along a few directions, and a step along those changes its output for every text. So
the gradient is divided by the second moment of the inputs on retained text, as in K-FAC (arXiv 1503.05671). Only the
leading directions are measured, and all others count as the weakest of them.
"""

from collections.abc import Sequence
from contextlib import ExitStack

import torch
from torch import Tensor, nn

from unlearn_core.models.devices import seeded
from unlearn_core.models.language.encoding import Encoded
from unlearn_core.models.language.inference import passes
from unlearn_core.models.language.network import LanguageModel
from unlearn_core.models.modes import evaluating

_DIRECTIONS, _MOMENTUM, _SIZE_DECAY = 128, 0.7, 0.99


class WhitenedDescent:
    """Trains the blocks' dense weights. It is Adam with one step size for each layer.

    A size for each weight would turn the step back toward the common directions.
    """

    def __init__(self, model: LanguageModel, retained: Sequence[Encoded], seed: int) -> None:
        inputs = _dense_inputs(model, retained)
        with seeded(seed, model.device):
            self._layers = [_Layer(layer, common_directions(torch.cat(rows))) for layer, rows in inputs.items()]
        self.weights = [layer.weight for layer in self._layers]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Use up the gradients."""
        for layer in self._layers:
            layer.step(rate)


def common_directions(rows: Tensor) -> Tensor:
    """B, such that I − BBᵀ shrinks each leading direction of `rows` by its second moment over the weakest one's."""
    _, values, vectors = torch.svd_lowrank(rows, max(1, min(_DIRECTIONS, min(rows.shape) // 2)), niter=1)
    found: Tensor = vectors * (1 - (values[-1] / values).nan_to_num(1) ** 2).sqrt()
    return found


class _Layer:
    def __init__(self, layer: nn.Module, common: Tensor) -> None:
        self.weight, self._is_transposed = layer.get_parameter("weight"), not isinstance(layer, nn.Linear)
        self._common, self._steps = common.to(self.weight), 0
        self._momentum, self._square = torch.zeros_like(self.weight), common.new_zeros(())

    def step(self, rate: float) -> None:
        if (gradient := self.weight.grad) is None:  # an expert that no token went to
            return
        by_output = gradient.T if self._is_transposed else gradient
        by_output.addmm_(by_output @ self._common, self._common.T, alpha=-1)
        self._steps, self.weight.grad = self._steps + 1, None
        self._momentum.lerp_(gradient, 1 - _MOMENTUM)
        self._square.lerp_(gradient.norm().to(self._square) ** 2 / gradient.numel(), 1 - _SIZE_DECAY)
        size = (self._square / (1 - _SIZE_DECAY**self._steps)).sqrt() + 1e-12
        self.weight.addcdiv_(self._momentum, size, value=-rate / (1 - _MOMENTUM**self._steps))


def _dense_inputs(model: LanguageModel, texts: Sequence[Encoded]) -> dict[nn.Module, list[Tensor]]:
    from transformers.pytorch_utils import Conv1D

    found: dict[nn.Module, list[Tensor]] = {}

    def keep(layer: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        if len(rows := arguments[0].flatten(0, -2)):
            found.setdefault(layer, []).append(rows.float())

    with evaluating(model), ExitStack() as hooks:
        for layer in model.blocks.modules():
            if isinstance(layer, nn.Linear | Conv1D) and layer.weight.requires_grad:
                hooks.enter_context(layer.register_forward_pre_hook(keep))
        for _, tokens, _ in passes(model, texts):
            model.hidden_states(tokens, [len(model.blocks) - 1])
    return found
