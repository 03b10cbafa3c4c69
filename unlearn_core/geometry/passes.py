"""Each sample's own gradient of a function of its logits: for a batch by layer rules, or for one sample by autograd.

Both passes answer the same questions, so sharpness, curvature and sketches are written once.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn
from torch.autograd.graph import GradientEdge, get_gradient_edge
from torch.func import functional_call

from unlearn_core.geometry.layer_rules import RULES
from unlearn_core.geometry.layer_rules.affine import Affine, product
from unlearn_core.geometry.layer_rules.rule import Rule
from unlearn_core.models.bundle import ModelInputs
from unlearn_core.models.modes import trainable


class Pass(Protocol):
    logits: Tensor

    def backward(self, logit_gradient: Tensor) -> None:
        """Choose the function, by its gradient at the logits. May be called again."""

    def squared_norms(self) -> Tensor: ...

    def add_squares(self, totals: dict[str, Tensor]) -> None:
        """Σ_b g_b² for each parameter, by name. `totals` starts empty."""

    def projected(self, name: str, left: Tensor, right: Tensor) -> Tensor:
        """leftᵀ G_b right, with G_b the gradient of the weight `name` as a matrix of fan-out by fan-in."""

    def perturbed_logits(self, scale: Tensor) -> Tensor:
        """Sample b's logits at the weights θ + scale_b g_b."""


class NeedsGeneralPass(Exception):
    pass


class _Call(NamedTuple):
    inputs: Tensor
    output: GradientEdge
    contiguous: bool
    inputs_version: int
    kept: dict[str, Tensor]


class GeneralPass:
    """One sample, any model."""

    def __init__(self, model: nn.Module, inputs: ModelInputs) -> None:
        self._model, self._inputs, self._weights = model, inputs, trainable(model)
        self.logits: Tensor = model(inputs.clone())  # the first layer may work in place

    def backward(self, logit_gradient: Tensor) -> None:
        weights = list(self._weights.values())
        gradients = torch.autograd.grad(self.logits, weights, logit_gradient, retain_graph=True, allow_unused=True)
        self._gradients = {
            name: gradient.to_dense()
            for name, gradient in zip(self._weights, gradients, strict=True)
            if gradient is not None
        }

    def squared_norms(self) -> Tensor:
        return torch.stack([gradient.square().sum() for gradient in self._gradients.values()]).sum(0, keepdim=True)

    def add_squares(self, totals: dict[str, Tensor]) -> None:
        for name, gradient in self._gradients.items():
            totals[name] = totals[name].addcmul_(gradient, gradient) if name in totals else gradient.square()

    def projected(self, name: str, left: Tensor, right: Tensor) -> Tensor:
        if name not in self._gradients:
            return left.new_zeros(1, left.shape[1], right.shape[1])
        return (left.T @ self._gradients[name].movedim(1, -1).flatten(1) @ right)[None]  # in the order of the patches

    def perturbed_logits(self, scale: Tensor) -> Tensor:
        with torch.no_grad():
            moved = {name: self._weights[name] + scale[0] * gradient for name, gradient in self._gradients.items()}
            logits: Tensor = functional_call(self._model, moved, (self._inputs.clone(),))
        return logits


class LayerPass:
    """Many samples at once. Raises `NeedsGeneralPass` unless the rules account for every use of every weight."""

    def __init__(self, model: nn.Module, inputs: ModelInputs) -> None:
        self._model, self._inputs = model, inputs
        self._names = {layer: name for name, layer in model.named_modules() if _has_rule(layer)}
        self._calls: dict[nn.Module, _Call] = {}
        self.bytes = 0
        with _forwards_replaced({layer: partial(self._record, layer) for layer in self._names}):
            self.logits: Tensor = model(inputs.clone())
        self._check_graph()

    def _record(self, layer: nn.Module, input: Tensor) -> Tensor:
        fits = len(input) == len(self._inputs) and RULES[type(layer)].covers(layer, input)
        if layer in self._calls or not fits or not torch.is_grad_enabled():
            raise NeedsGeneralPass
        output = _output(layer, input)
        if output._is_view():  # an in-place activation would rewrite a view's history, and bypass the edge
            output = output.clone()
        self._calls[layer] = _Call(
            input.detach(), get_gradient_edge(output), output.is_contiguous(), input._version, {}
        )
        self.bytes += input.nbytes + output.nbytes
        return output

    def _check_graph(self) -> None:
        """Recorded calls keep their weights out of the graph, so a weight that is in it has some other use."""
        pending: list[Any] = [self.logits.grad_fn] if self.logits.grad_fn else []
        seen = set(pending)
        while pending:
            for node, _ in pending.pop().next_functions:
                if isinstance(getattr(node, "variable", None), nn.Parameter):
                    raise NeedsGeneralPass
                if node is not None and node not in seen:
                    seen.add(node)
                    pending.append(node)
        self._calls = {layer: call for layer, call in self._calls.items() if call.output.node in seen}
        recorded = [id(weight) for layer in self._calls for weight in trainable(layer).values()]
        overwritten = any(call.inputs._version != call.inputs_version for call in self._calls.values())
        if not recorded or len(set(recorded)) < len(recorded) or overwritten:
            raise NeedsGeneralPass

    def backward(self, logit_gradient: Tensor) -> None:
        self._rules: dict[nn.Module, Rule] = {}  # frees the last gradients first
        edges = [call.output for call in self._calls.values()]
        # A model with checkpoints runs its layers again here, and must find them as they were.
        with _forwards_replaced({layer: partial(_output, layer) for layer in self._names}):
            gradients = torch.autograd.grad(self.logits, edges, logit_gradient, retain_graph=True)
        self._rules = {
            layer: RULES[type(layer)](layer, call.inputs, gradient, call.kept)
            for (layer, call), gradient in zip(self._calls.items(), gradients, strict=True)
        }

    def squared_norms(self) -> Tensor:
        return torch.stack([rule.squared_norms() for rule in self._rules.values()]).sum(0)

    def add_squares(self, totals: dict[str, Tensor]) -> None:
        for layer, rule in self._rules.items():
            own = {}
            for name, parameter in trainable(layer).items():
                key = f"{self._names[layer]}.{name}".removeprefix(".")
                own[name] = totals[key] = totals[key] if key in totals else rule.zeros_for(parameter)
            rule.add_squares(own.get("weight"), own.get("bias"))

    def projected(self, name: str, left: Tensor, right: Tensor) -> Tensor:
        rule = self._rules.get(self._model.get_submodule(name.rpartition(".")[0]))
        if not isinstance(rule, Affine):  # the layer did not run
            return left.new_zeros(len(self.logits), left.shape[1], right.shape[1])
        return product((rule.g @ left).mT, rule.a @ right)

    def perturbed_logits(self, scale: Tensor) -> Tensor:
        def perturbed(rule: Rule, input: Tensor) -> Tensor:
            output = rule.perturbed(input, scale)
            # Later code may `view` the output, which needs the layout that the layer itself gave.
            return output.contiguous() if self._calls[rule.layer].contiguous else output

        forwards = {layer: partial(perturbed, rule) for layer, rule in self._rules.items()}
        with torch.no_grad(), _forwards_replaced(forwards):
            logits: Tensor = self._model(self._inputs.clone())
        return logits


def _output(layer: nn.Module, input: Tensor) -> Tensor:
    return RULES[type(layer)].output(layer, input if input.requires_grad else input.detach().requires_grad_())


def _has_rule(layer: nn.Module) -> bool:
    names = {name for name, _ in layer.named_parameters()}
    own_weights = names == {name for name in ("weight", "bias") if getattr(layer, name, None) is not None}
    return type(layer) in RULES and "forward" not in vars(layer) and own_weights and bool(trainable(layer))


@contextmanager
def _forwards_replaced(forwards: Mapping[nn.Module, Callable[[Tensor], Tensor]]) -> Iterator[None]:
    """Unlike a hook, this sits inside the owner's hooks, and can skip the layer's own work."""
    try:
        for layer, forward in forwards.items():
            layer.forward = forward
        yield
    finally:
        for layer in forwards:
            del layer.forward
