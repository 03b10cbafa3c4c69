"""Every sample's own gradient of one layer, from the layer's input and the gradient at its output.

A rule never forms those gradients when a smaller product answers the question.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_CACHED_ELEMENTS, _MAX_GRADIENT_ELEMENTS = 2**18, 2**26


class Rule(ABC):
    def __init__(self, layer: Any, inputs: Tensor, output_gradient: Tensor) -> None:
        self.layer, self.inputs, self.output_gradient = layer, inputs, output_gradient
        self.trains_weight = layer.weight.requires_grad
        self.trains_bias = layer.bias is not None and layer.bias.requires_grad

    @staticmethod
    def covers(layer: Any, inputs: Tensor) -> bool:
        return inputs.ndim >= 2

    @staticmethod
    @abstractmethod
    def output(layer: Any, inputs: Tensor) -> Tensor:
        """The layer's own, with its weights kept out of autograd's graph."""

    @abstractmethod
    def squared_norms(self) -> Tensor:
        """‖g_b‖² for each sample b."""

    @abstractmethod
    def add_squares(self, weight: Tensor | None, bias: Tensor | None) -> None:
        """Adds Σ_b g_b², element by element, to totals that began as `zeros_for` each parameter."""

    def zeros_for(self, parameter: Tensor) -> Tensor:
        return parameter.new_zeros(parameter.shape)

    @abstractmethod
    def perturbed(self, inputs: Tensor, scale: Tensor) -> Tensor:
        """The layer's output when sample b meets the weights θ + scale_b g_b."""


RULES: dict[type[nn.Module], type[Rule]] = {}


def rule_for(*layer_types: type[nn.Module]) -> Callable[[type[Rule]], type[Rule]]:
    def register(rule: type[Rule]) -> type[Rule]:
        RULES.update(dict.fromkeys(layer_types, rule))
        return rule

    return register


def constants(layer: Any) -> tuple[Tensor, Tensor | None]:
    return layer.weight.detach(), None if layer.bias is None else layer.bias.detach()


class Affine(Rule):
    """y_t = W a_t + b at T positions, so that a sample's gradient is Σ_t g_t a_tᵀ, of rank at most T."""

    @abstractmethod
    def patches(self, inputs: Tensor) -> Tensor:
        """a, as [samples, T, fan-in]."""

    def outputs_last(self, tensor: Tensor) -> Tensor:
        """A view of an output, or of the weight, with axis 1 where `patches` has it."""
        return tensor

    def outputs_back(self, tensor: Tensor) -> Tensor:
        return tensor

    def overlaps(self, inputs: Tensor) -> Tensor:
        """The products of the patches of `inputs` with those of the recorded ones, as [samples, T, T]."""
        return (self.a if inputs is self.inputs else self.patches(inputs)) @ self.a.mT

    def under_own_weights(self, inputs: Tensor, weights: Tensor) -> Tensor:
        """W_b a_t for each sample's own W_b, as [samples, T, fan-out]."""
        return self.patches(inputs) @ weights.mT

    def form_weight_gradients(self) -> Tensor:
        """As [samples, fan-out, fan-in]."""
        return self.g.mT @ self.patches(self.inputs)

    @cached_property
    def g(self) -> Tensor:
        return self.outputs_last(self.output_gradient).reshape(len(self.inputs), -1, len(self.layer.weight))

    @cached_property
    def a(self) -> Tensor:
        return self.patches(self.inputs)

    @cached_property
    def weight_gradients(self) -> Tensor:
        return self.form_weight_gradients()

    @cached_property
    def bias_gradients(self) -> Tensor:
        return self.g.sum(1) if self.trains_bias else self.g.new_zeros(len(self.g), self.g.shape[2])

    @cached_property
    def gram_is_smaller(self) -> bool:
        fan_out, fan_in = len(self.layer.weight), math.prod(self.layer.weight.shape[1:])
        return bool(self.g.shape[1] * (fan_in + fan_out) < fan_in * fan_out)

    def squared_norms(self) -> Tensor:
        norms = self.bias_gradients.square().sum(1)
        if not self.trains_weight:
            return norms
        if self.gram_is_smaller:
            return norms + (self.overlaps(self.inputs) * (self.g @ self.g.mT)).sum((1, 2))
        lengths: Tensor = torch.linalg.vector_norm(self.weight_gradients, dim=2)
        return norms + lengths.square().sum(1)

    def add_squares(self, weight: Tensor | None, bias: Tensor | None) -> None:
        if bias is not None:
            bias += self.bias_gradients.square().sum(0)
        if weight is None:
            return
        total = self.outputs_last(weight).view(len(weight), -1)
        if self.g.shape[1] == 1:
            total.addmm_(self.g[:, 0].square().T, self.patches(self.inputs)[:, 0].square())
        elif self.gram_is_smaller:  # then the gradients are larger than what they are made from
            _add_squared_products(total, self.g.mT, self.patches(self.inputs))
        else:
            total += self.form_weight_gradients().square_().sum(0)

    def zeros_for(self, parameter: Tensor) -> Tensor:
        if parameter.ndim == 1:
            return super().zeros_for(parameter)
        return self.outputs_back(parameter.new_zeros(self.outputs_last(parameter).shape))

    def perturbed(self, inputs: Tensor, scale: Tensor) -> Tensor:
        scale = scale[:, None, None]
        if self.trains_weight and not self.gram_is_smaller:
            weights = torch.addcmul(self.outputs_last(self.layer.weight).flatten(1), self.weight_gradients, scale)
            output = self.under_own_weights(inputs, weights)
            if self.layer.bias is not None:
                output += self.layer.bias
        else:
            output = self.outputs_last(self.output(self.layer, inputs)).reshape(self.g.shape).contiguous()
            if self.trains_weight:
                output += (self.overlaps(inputs) * scale) @ self.g
        if self.trains_bias:
            output += self.bias_gradients[:, None] * scale
        return self.outputs_back(output.view(self.outputs_last(self.output_gradient).shape))


def _add_squared_products(total: Tensor, left: Tensor, right: Tensor) -> None:
    """total += Σ_b (left_b right_b)², through one buffer that a CPU's cache can hold."""
    most = _CACHED_ELEMENTS if total.is_cpu else _MAX_GRADIENT_ELEMENTS
    size = min(len(left), max(1, most // total.numel()))
    buffer = total.new_empty(size, *total.shape)
    for lefts, rights in zip(left.split(size), right.split(size), strict=True):
        products = torch.bmm(lefts, rights, out=buffer[: len(lefts)])
        if size == 1:
            total.addcmul_(products[0], products[0])
        else:
            total += products.square_().sum(0)


@rule_for(nn.Linear)
class Dense(Affine):
    @staticmethod
    def output(layer: Any, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, *constants(layer))

    def patches(self, inputs: Tensor) -> Tensor:
        return inputs.reshape(len(inputs), -1, inputs.shape[-1])


@rule_for(nn.Conv2d)
class Convolution(Affine):
    @staticmethod
    def covers(layer: Any, inputs: Tensor) -> bool:
        plain_padding = layer.padding_mode == "zeros" and not isinstance(layer.padding, str)
        return inputs.ndim == 4 and plain_padding and layer.groups == 1 and layer.dilation == (1, 1)

    @staticmethod
    def output(layer: Any, inputs: Tensor) -> Tensor:
        return functional.conv2d(inputs, *constants(layer), layer.stride, layer.padding)

    def patches(self, inputs: Tensor) -> Tensor:
        # With channels last, the copy moves long runs of memory: several times faster than `functional.unfold`.
        (pad_y, pad_x), (height, width), (step_y, step_x) = self._geometry()
        padded = functional.pad(self.outputs_last(inputs), (0, 0, pad_x, pad_x, pad_y, pad_y)).contiguous()
        windows = padded.unfold(1, height, step_y).unfold(2, width, step_x).permute(0, 1, 2, 4, 5, 3)
        return windows.reshape(len(inputs), -1, height * width * inputs.shape[1])

    def overlaps(self, inputs: Tensor) -> Tensor:
        """Two patches' product is the sum of their pixels' products, and neighbouring patches share those."""
        (pad_y, pad_x), (height, width), stride = self._geometry()
        if stride != (1, 1) or height * width == 1:
            return super().overlaps(inputs)
        new, old = (self.outputs_last(each).flatten(1, 2) for each in (inputs, self.inputs))
        pixels = (new @ old.mT).view(len(inputs), *inputs.shape[2:], *inputs.shape[2:])
        pixels = functional.pad(pixels, (pad_x, pad_x, pad_y, pad_y) * 2)
        rows, columns = self.output_gradient.shape[2:]
        by_row = reduce(torch.add, (pixels[:, y : y + rows, :, y : y + rows] for y in range(height)))
        whole = reduce(torch.add, (by_row[:, :, x : x + columns, :, x : x + columns] for x in range(width)))
        return whole.reshape(len(inputs), rows * columns, -1)

    def form_weight_gradients(self) -> Tensor:
        if not self._groups_are_faster():
            return super().form_weight_gradients()
        count, (fan_out, channels, *kernel) = len(self.inputs), self.layer.weight.shape
        like = self.outputs_back(self.inputs.new_empty(count * fan_out, *kernel, channels))
        gradients: Tensor = torch.ops.aten.convolution_backward(
            *(_as_groups(self.output_gradient), _as_groups(self.inputs), like, None),
            *(self.layer.stride, self.layer.padding, (1, 1), False, (0, 0), count, (False, True, False)),
        )[1]
        return self.outputs_last(gradients).reshape(count, fan_out, -1)

    def under_own_weights(self, inputs: Tensor, weights: Tensor) -> Tensor:
        if not self._groups_are_faster():
            return super().under_own_weights(inputs, weights)
        count, kernels = len(inputs), self.outputs_back(weights.view(-1, *self.layer.kernel_size, inputs.shape[1]))
        output = functional.conv2d(_as_groups(inputs), kernels, None, self.layer.stride, self.layer.padding, 1, count)
        return self.outputs_last(output).reshape(-1, count, weights.shape[1]).transpose(0, 1).contiguous()

    def outputs_last(self, tensor: Tensor) -> Tensor:
        return tensor.permute(0, 2, 3, 1)

    def outputs_back(self, tensor: Tensor) -> Tensor:
        return tensor.permute(0, 3, 1, 2)

    def _groups_are_faster(self) -> bool:
        """Patches that repeat each pixel many times cost a CPU more to write than to multiply."""
        repeats = math.prod(self.layer.kernel_size) / math.prod(self.layer.stride)
        return self.inputs.is_cpu and self.inputs.dtype == torch.float32 and repeats > 4

    def _geometry(self) -> tuple[tuple[int, int], ...]:
        return self.layer.padding, self.layer.kernel_size, self.layer.stride


def _as_groups(images: Tensor) -> Tensor:
    """One image with the channels of all, so that a grouped convolution gives each sample weights of its own."""
    return images.permute(2, 3, 0, 1).contiguous().flatten(2)[None].permute(0, 3, 1, 2)


class Normalisation(Rule):
    """y = w x̂ + b, where x̂ has no parameters."""

    @abstractmethod
    def normalised(self, inputs: Tensor) -> Tensor: ...

    def broadcast_shape(self) -> tuple[int, ...]:
        """Of the weight against one sample."""
        return (len(self.layer.weight), *[1] * (self.inputs.ndim - 2))

    @cached_property
    def gradients(self) -> dict[str, Tensor]:
        shape, g = (len(self.inputs), *self.broadcast_shape()), self.output_gradient
        return {
            "weight": self.normalised(self.inputs).mul_(g).sum_to_size(shape) * self.trains_weight,
            "bias": g.sum_to_size(shape) * self.trains_bias,
        }

    def squared_norms(self) -> Tensor:
        return (self.gradients["weight"].square() + self.gradients["bias"].square()).flatten(1).sum(1)

    def add_squares(self, weight: Tensor | None, bias: Tensor | None) -> None:
        for total, gradients in zip((weight, bias), self.gradients.values(), strict=True):
            if total is not None:
                total += gradients.square().sum(0).reshape(total.shape)

    def perturbed(self, inputs: Tensor, scale: Tensor) -> Tensor:
        shape = self.broadcast_shape()
        scale = scale.view(-1, *[1] * len(shape))
        weight = self.layer.weight.view(shape) + scale * self.gradients["weight"]
        bias = (0 if self.layer.bias is None else self.layer.bias.view(shape)) + scale * self.gradients["bias"]
        return self.with_weights(inputs, weight, bias)

    def with_weights(self, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return self.normalised(inputs).mul_(weight).add_(bias)


@rule_for(nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)
class FrozenBatchNorm(Normalisation):
    @staticmethod
    def covers(layer: Any, inputs: Tensor) -> bool:
        return layer.running_mean is not None and not layer.training

    @staticmethod
    def output(layer: Any, inputs: Tensor) -> Tensor:
        # BatchNorm's own backward pass sums for the weights' gradients, even when nobody asks for them.
        shape = (-1, *[1] * (inputs.ndim - 2))
        weight, bias = constants(layer)
        return _scaled(layer, inputs, weight.view(shape), 0 if bias is None else bias.view(shape))

    def normalised(self, inputs: Tensor) -> Tensor:
        return functional.batch_norm(inputs, self.layer.running_mean, self.layer.running_var, eps=self.layer.eps)

    def with_weights(self, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return _scaled(self.layer, inputs, weight, bias)


def _scaled(layer: Any, inputs: Tensor, weight: Tensor, bias: Tensor | float) -> Tensor:
    """Frozen BatchNorm in one pass over `inputs`."""
    shape = (-1, *[1] * (inputs.ndim - 2))
    factor = weight * (layer.running_var + layer.eps).rsqrt().view(shape)
    return torch.addcmul(bias - layer.running_mean.view(shape) * factor, inputs, factor)


@rule_for(nn.GroupNorm)
class GroupNorm(Normalisation):
    @staticmethod
    def output(layer: Any, inputs: Tensor) -> Tensor:
        return functional.group_norm(inputs, layer.num_groups, *constants(layer), layer.eps)

    def normalised(self, inputs: Tensor) -> Tensor:
        return functional.group_norm(inputs, self.layer.num_groups, eps=self.layer.eps)


@rule_for(nn.LayerNorm)
class LayerNorm(Normalisation):
    @staticmethod
    def covers(layer: Any, inputs: Tensor) -> bool:
        return bool(inputs.ndim > layer.weight.ndim)

    @staticmethod
    def output(layer: Any, inputs: Tensor) -> Tensor:
        return functional.layer_norm(inputs, layer.normalized_shape, *constants(layer), layer.eps)

    def normalised(self, inputs: Tensor) -> Tensor:
        return functional.layer_norm(inputs, self.layer.normalized_shape, eps=self.layer.eps)

    def broadcast_shape(self) -> tuple[int, ...]:
        return (*[1] * (self.inputs.ndim - 1 - self.layer.weight.ndim), *self.layer.weight.shape)
