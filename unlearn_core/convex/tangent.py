"""A mixed-linear model: a network whose last layers are linearised, so that its outputs are J(x)·δ for a change δ.

For a dense or convolutional layer, J is the product of the layer's input and of the outputs' sensitivity to the layer.
Both are kept, so the network runs once, and a Jacobian-vector product is two small matrix products in float64.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlearn_core.convex.objective import require_memory
from unlearn_core.errors import InputError
from unlearn_core.models.devices import full_precision
from unlearn_core.models.layers import hooked
from unlearn_core.models.modes import differentiable_in_eval_mode, evaluating


@dataclass(frozen=True, eq=False)
class Layer:
    name: str
    inputs: Tensor  # [rows, places, in], ending in a 1 if the layer has a bias
    sensitivity: Tensor  # [rows, outputs, places, out]
    scale: float = 1.0  # a change of its weights is δ times this

    @property
    def shape(self) -> tuple[int, int]:
        return self.sensitivity.shape[-1], self.inputs.shape[-1]


@dataclass(frozen=True, eq=False)
class Tangent:
    """Weights are [1, all the layers' changes]."""

    layers: list[Layer]

    def __len__(self) -> int:
        return len(self.layers[0].inputs)

    def rows(self, index: Tensor) -> "Tangent":
        return Tangent([replace(it, inputs=it.inputs[index], sensitivity=it.sensitivity[index]) for it in self.layers])

    def zeros(self, outputs: int) -> Tensor:
        return self.layers[0].inputs.new_zeros(1, sum(it.shape[0] * it.shape[1] for it in self.layers))

    def changes(self, weights: Tensor) -> Iterator[tuple[Layer, Tensor]]:
        parts = weights[0].split([it.shape[0] * it.shape[1] for it in self.layers])
        return ((it, it.scale * part.view(it.shape)) for it, part in zip(self.layers, parts, strict=True))

    def outputs(self, weights: Tensor) -> Tensor:
        each = (torch.einsum("nkto,nto->kn", it.sensitivity, it.inputs @ by.T) for it, by in self.changes(weights))
        return torch.stack(list(each)).sum(0)

    def pull_back(self, residuals: Tensor) -> Tensor:
        each = (
            torch.einsum("nkto,kn->nto", it.sensitivity, it.scale * residuals).flatten(0, 1).T @ it.inputs.flatten(0, 1)
            for it in self.layers
        )
        return torch.cat([part.flatten() for part in each])[None]

    def kernel(self) -> Tensor:
        """JJᵀ as [rows, outputs, rows, outputs]."""
        rows, outputs = self.layers[0].sensitivity.shape[:2]
        total = self.layers[0].inputs.new_zeros(rows, outputs, rows, outputs)
        for it in self.layers:
            for one in range(it.inputs.shape[1]):
                for other in range(it.inputs.shape[1]):
                    alike = it.scale**2 * it.inputs[:, one] @ it.inputs[:, other].T
                    felt = torch.einsum("nko,mlo->nkml", it.sensitivity[:, :, one], it.sensitivity[:, :, other])
                    total += felt * alike[:, None, :, None]
        return total

    def balancing_scales(self) -> list[float]:
        """Return scales that give each layer an equal part in a Jacobian whose rows have ‖J‖² near 1."""
        scales = []
        for it in self.layers:
            alike = it.inputs @ it.inputs.mT
            size = ((it.sensitivity @ it.sensitivity.mT) * alike[:, None]).sum((2, 3)).mean()
            scales.append(float(len(self.layers) * size + 1e-300) ** -0.5)
        return scales

    def scaled(self, scales: list[float]) -> "Tangent":
        return Tangent([replace(it, scale=scale) for it, scale in zip(self.layers, scales, strict=True)])


def linearise(model: nn.Module, batches: Iterable[Tensor], rows: int, count: int, device: torch.device) -> Tangent:
    """The last `count` dense and convolutional layers, in the order that they run."""
    layers: list[Layer] = []
    start = 0
    for inputs in batches:
        found = _of_batch(model, inputs, count)
        if not layers:
            values = rows * sum(it.inputs[0].numel() + it.sensitivity[0].numel() for it in found)
            remedy = "Lower head.linearised_layers, data.image_size or source_free.train_size"
            require_memory(3 * values, device, "head.linearised_layers: the linearised layers", remedy)
            layers = [
                Layer(it.name, _room(it.inputs, rows, device), _room(it.sensitivity, rows, device)) for it in found
            ]
        for whole, part in zip(layers, found, strict=True):
            whole.inputs[start : start + len(inputs)] = part.inputs.to(device)
            whole.sensitivity[start : start + len(inputs)] = part.sensitivity.to(device)
        start += len(inputs)
    return Tangent(layers)


def _room(like: Tensor, rows: int, device: torch.device) -> Tensor:
    return torch.empty(rows, *like.shape[1:], dtype=torch.float64, device=device)


def _of_batch(model: nn.Module, inputs: Tensor, count: int) -> list[Layer]:
    names = {layer: name for name, layer in model.named_modules() if _is_plain(layer)}
    order: list[nn.Module] = []
    with evaluating(model), hooked(names, lambda layer, *_: order.append(layer)):
        model(inputs[:2])
    chosen = [layer for layer in order if order.count(layer) == 1][-count:]
    if len(chosen) < count:
        raise InputError(f"head.linearised_layers: this network has only {len(chosen)} that can be linearised.")
    taken: list[Tensor] = []
    nudges: list[Tensor] = []

    def nudge(layer: nn.Module, given: Any, output: Tensor) -> Tensor:
        taken.append(given[0].detach().clone())
        nudges.append(torch.zeros_like(output, requires_grad=True))
        return output + nudges[-1]

    with (
        evaluating(model),
        full_precision(inputs.device),
        torch.enable_grad(),
        differentiable_in_eval_mode(model),
        hooked(chosen, nudge),
    ):
        logits = model(inputs)
        totals = (logits[:, 1:] - logits[:, :1] if logits.shape[1] == 2 else logits).sum(0)
        by_output = [torch.autograd.grad(total, nudges, retain_graph=True, materialize_grads=True) for total in totals]
    return [
        _layer(names[layer], layer, given, torch.stack(felt, 1))
        for layer, given, felt in zip(chosen, taken, zip(*by_output, strict=True), strict=True)
    ]


def _is_plain(layer: nn.Module) -> bool:
    if isinstance(layer, nn.Conv2d):
        return layer.groups == 1 and layer.padding_mode == "zeros" and not isinstance(layer.padding, str)
    return isinstance(layer, nn.Linear)


def _layer(name: str, layer: Any, inputs: Tensor, sensitivity: Tensor) -> Layer:
    if isinstance(layer, nn.Conv2d):
        padding: Any = layer.padding
        inputs = functional.unfold(inputs, layer.kernel_size, layer.dilation, padding, layer.stride).mT
        sensitivity = sensitivity.flatten(3).mT
    else:
        inputs = inputs.reshape(len(inputs), -1, inputs.shape[-1])
        sensitivity = sensitivity.reshape(*sensitivity.shape[:2], -1, sensitivity.shape[-1])
    return Layer(name, inputs if layer.bias is None else functional.pad(inputs, (0, 1), value=1.0), sensitivity)
