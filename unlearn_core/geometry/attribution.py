"""Which parts of an input make a model name a class, by Captum.

What is explained is the class's log-odds against all others. Unlike a probability it does not saturate, and a change of
the class's own bias leaves its attributions as they are.
"""

import math
from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlearn_core.errors import InputError
from unlearn_core.models.bundle import ModelInputs, mapped, tensors_of
from unlearn_core.models.layers import hooked, stages, token_embedding
from unlearn_core.models.modes import inspected
from unlearn_core.models.task import margins
from unlearn_core.spec.inspections import AttributionMethod

_STEPS = 64
# Of the input, in one forward pass.
_VALUES_AT_ONCE, _TOKENS_AT_ONCE = 2_000_000, 2048
_OCCLUSION_WINDOWS = 6  # side by side
# A coarser Grad-CAM is taken only if the network has no finer one.
_LEAST_CELLS = 4


def attribute(model: nn.Module, inputs: Tensor, labels: Tensor, method: AttributionMethod) -> Tensor:
    """A map [n, height, width] for images, or [n, features]. The baseline is the zero input: the mean colour or row."""
    with inspected(model) as copy:
        copy.requires_grad_(False)
        way = {"Integrated Gradients": _integrated_gradients, "Grad-CAM": _grad_cam, "Occlusion": _occlusion}[method]
        return way(copy, inputs.detach().clone().requires_grad_(), labels).detach()


def attribute_tokens(model: nn.Module, text: ModelInputs, label: Tensor, method: AttributionMethod) -> Tensor:
    """A value for each token of one text. A token is switched off by scaling its embedding to zero."""
    if method == "Grad-CAM":
        raise InputError("Grad-CAM is for images. Choose Integrated Gradients or Occlusion.")
    gates = torch.ones(tensors_of(text)[0].shape, device=label.device)
    return attribute(_Gated(model, text), gates, label, method)[0]


class _Gated(nn.Module):
    """The model on one text, as a function of a factor for each token."""

    def __init__(self, model: nn.Module, text: ModelInputs) -> None:
        super().__init__()
        self.model, self._text = model, text

    def forward(self, gates: Tensor) -> Tensor:
        table = cast(nn.Module, token_embedding(self.model))
        with hooked([table], lambda layer, tokens, embedded: embedded * gates[..., None]):
            logits: Tensor = self.model(mapped(self._text, lambda part: part.expand(len(gates), -1)))
        return logits


def log_odds(model: nn.Module) -> Callable[[Tensor, Tensor], Tensor]:
    return lambda inputs, labels: -margins(model(inputs), labels)


def _copies_at_once(model: nn.Module, inputs: Tensor) -> int:
    return max(1, (_TOKENS_AT_ONCE if isinstance(model, _Gated) else _VALUES_AT_ONCE) // inputs.numel())


def _integrated_gradients(model: nn.Module, inputs: Tensor, labels: Tensor) -> Tensor:
    from captum.attr import IntegratedGradients

    at_once = len(inputs) * _copies_at_once(model, inputs)
    found: Tensor = IntegratedGradients(log_odds(model)).attribute(
        inputs, additional_forward_args=labels, n_steps=_STEPS, internal_batch_size=at_once
    )
    return found.sum(1) if inputs.ndim == 4 else found


def _occlusion(model: nn.Module, inputs: Tensor, labels: Tensor) -> Tensor:
    from captum.attr import Occlusion

    channels, side = inputs.shape[1], max(2, round(inputs.shape[-1] / _OCCLUSION_WINDOWS))
    window, strides = ((channels, side, side), (channels, side // 2, side // 2)) if inputs.ndim == 4 else ((1,), (1,))
    found: Tensor = Occlusion(log_odds(model)).attribute(
        inputs,
        window,
        strides,
        additional_forward_args=labels,
        perturbations_per_eval=_copies_at_once(model, inputs),
    )
    return found.mean(1) if inputs.ndim == 4 else found


def _grad_cam(model: nn.Module, inputs: Tensor, labels: Tensor) -> Tensor:
    from captum.attr import LayerGradCam

    layer, tap = grad_cam_layer(model, inputs, labels)[1], nn.Identity()
    with hooked([layer], _through(tap)):
        found = LayerGradCam(log_odds(model), tap).attribute(inputs, additional_forward_args=labels)
    return functional.interpolate(found, inputs.shape[2:], mode="bilinear")[:, 0]


def grad_cam_layer(model: nn.Module, inputs: Tensor, labels: Tensor) -> tuple[str, nn.Module]:
    """The last one that is a map of some size and that the answer depends on, which a ViT's last patches are not."""
    candidates = stages(model, inputs) if inputs.ndim == 4 else {}
    usable = []
    for name, layer in reversed(candidates.items()):
        grids: list[Tensor] = []

        def keep(grid: Tensor, grids: list[Tensor] = grids) -> Tensor:
            grids.append(grid)
            return grid

        with torch.enable_grad(), hooked([layer], _through(keep)):
            total = log_odds(model)(inputs.detach().requires_grad_(), labels).sum()
            if not grids or not grids[0].requires_grad:
                continue
            (gradient,) = torch.autograd.grad(total, grids[0], materialize_grads=True)
        usable.append(((bool(gradient.any()), min(grids[0].shape[-1], _LEAST_CELLS)), name, layer))
        if usable[-1][0] == (True, _LEAST_CELLS):
            break
    if not usable:
        raise InputError("Grad-CAM needs a convolution or a grid of patches, and this model has neither.")
    return max(usable, key=lambda entry: entry[0])[1:]


def _through(tap: Callable[[Tensor], Tensor]) -> Callable[[Any, Any, Tensor], Tensor]:
    """A hook that passes the output through `tap` as [n, channels, height, width], whatever its own form."""

    def hook(_module: Any, _inputs: Any, output: Tensor) -> Tensor:
        if output.ndim == 4 and output.shape[2] == output.shape[3] > 1:
            return tap(output).clone()  # what follows may work in place
        if output.ndim == 4 and output.shape[1] == output.shape[2] > 1:  # channels come last, as in Swin
            return tap(output.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).clone()
        if output.ndim == 3 and (side := math.isqrt(output.shape[1])) > 1:  # class tokens come before the patches
            extra, patches = output.split([output.shape[1] - side**2, side**2], 1)
            return torch.cat([extra, tap(patches.mT.unflatten(2, (side, side))).flatten(2).mT], 1)
        return output

    return hook
