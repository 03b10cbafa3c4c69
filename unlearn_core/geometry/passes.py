"""Each sample's own gradient of a function of its logits: for a batch by a plan, or for one sample by autograd.

Both passes answer the same questions, so sharpness, curvature and sketches are written once.
"""

from functools import partial
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn
from torch.autograd.graph import GradientEdge, get_gradient_edge
from torch.func import functional_call

from unlearn_core.geometry.layer_rules.rule import Rule
from unlearn_core.geometry.plan import Plan, Unfit, attributes_kept
from unlearn_core.geometry.weight_reads import WeightReads
from unlearn_core.models.bundle import ModelInputs
from unlearn_core.models.modes import trainable


class Pass(Protocol):
    logits: Tensor

    def backward(self, logit_gradient: Tensor) -> None:
        """Choose the function, by its gradient at the logits. May be called again."""

    def squared_norms(self) -> Tensor: ...

    def add_squares(self, totals: dict[str, Tensor]) -> None:
        """Σ_b g_b² for each parameter, by name. `totals` starts empty."""

    def projected(self, weight: nn.Parameter, left: Tensor, right: Tensor) -> Tensor:
        """leftᵀ G_b right, with G_b the gradient of `weight` as a matrix of fan-out by fan-in."""

    def perturbed_logits(self, scale: Tensor) -> Tensor:
        """Sample b's logits at the weights θ + scale_b g_b."""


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

    def projected(self, weight: nn.Parameter, left: Tensor, right: Tensor) -> Tensor:
        found = (gradient[None] for name, gradient in self._gradients.items() if self._weights[name] is weight)
        return _projected(next(found, None), 1, left, right)

    def perturbed_logits(self, scale: Tensor) -> Tensor:
        with torch.no_grad(), attributes_kept(modules := list(self._model.modules())):
            for module in modules:  # `functional_call` does not put back the weights of a module that has two names
                module._parameters = dict(module._parameters)
            moved = {name: self._weights[name] + scale[0] * gradient for name, gradient in self._gradients.items()}
            logits: Tensor = functional_call(self._model, moved, (self._inputs.clone(),))
        return logits


class LayerPass:
    """Many samples at once. Raises `Unfit` unless the plan accounts for every use of every weight."""

    def __init__(self, plan: Plan, inputs: ModelInputs) -> None:
        self._plan, self._inputs = plan, inputs
        self._calls: dict[nn.Module, _Call] = {}
        self._copies = {each: each.detach().expand(len(inputs), *each.shape).requires_grad_() for each in plan.mapped}
        self.bytes = 2 * sum(each.numel() * each.element_size() for each in self._copies.values())
        reads = WeightReads(plan.names)
        with plan.applied(len(inputs), partial(reads.allowed, self._record), self._copies), reads:
            self.logits: Tensor = plan.root(inputs.clone())
        self._check_graph()
        if reads.found:
            raise Unfit(partial(plan.cover, reads.found))

    def _record(self, layer: nn.Module, input: Tensor) -> Tensor:
        if layer in self._calls or not torch.is_grad_enabled():
            raise Unfit(partial(self._plan.map, layer.parameters()))
        output = self._output(layer, input)
        if output._is_view():  # an in-place activation would rewrite a view's history, and bypass the edge
            output = output.clone()
        self._calls[layer] = _Call(
            input.detach(), get_gradient_edge(output), output.is_contiguous(), input._version, {}
        )
        self.bytes += input.nbytes + output.nbytes
        return output

    def _check_graph(self) -> None:
        """Rules and scopes keep the weights out of the graph, so a weight that is in it has some other use."""
        pending: list[Any] = [self.logits.grad_fn] if self.logits.grad_fn else []
        seen = set(pending)
        while pending:
            for node, _ in pending.pop().next_functions:
                if node is not None and node not in seen:
                    seen.add(node)
                    pending.append(node)
        leaves = {getattr(node, "variable", None) for node in seen}
        if strays := [leaf for leaf in leaves if isinstance(leaf, nn.Parameter)]:
            raise Unfit(partial(self._plan.cover, strays))
        self._calls = {layer: call for layer, call in self._calls.items() if call.output.node in seen}
        self._used = {weight: copy for weight, copy in self._copies.items() if copy in leaves}
        if changed := [layer for layer, call in self._calls.items() if call.inputs._version != call.inputs_version]:
            raise Unfit(partial(self._plan.map, [weight for layer in changed for weight in layer.parameters()]))
        if not self._calls and not self._used:
            raise Unfit

    def backward(self, logit_gradient: Tensor) -> None:
        self._rules: dict[nn.Module, Rule] = {}  # frees the last gradients first
        self._gradients: dict[nn.Parameter, Tensor] = {}
        wanted: list[Any] = [*(call.output for call in self._calls.values()), *self._used.values()]
        # A model with checkpoints runs its layers again here, and must find them as they were.
        with self._plan.applied(len(self._inputs), self._output, self._copies):
            gradients = iter(torch.autograd.grad(self.logits, wanted, logit_gradient, retain_graph=True))
        for layer, call in self._calls.items():
            self._rules[layer] = self._plan.rules[layer](layer, call.inputs, next(gradients), call.kept)
        self._gradients = dict(zip(self._used, gradients, strict=True))

    def squared_norms(self) -> Tensor:
        mapped = (each.square().reshape(len(each), -1).sum(1) for each in self._gradients.values())
        return torch.stack([*(rule.squared_norms() for rule in self._rules.values()), *mapped]).sum(0)

    def add_squares(self, totals: dict[str, Tensor]) -> None:
        for layer, rule in self._rules.items():
            own = {}
            for name, weight in trainable(layer).items():
                key = self._plan.names[weight]
                own[name] = totals[key] = totals[key] if key in totals else rule.zeros_for(weight)
            rule.add_squares(own.get("weight"), own.get("bias"))
        for weight, gradients in self._gradients.items():
            key = self._plan.names[weight]
            totals[key] = gradients.square().sum(0) + totals.get(key, 0)

    def projected(self, weight: nn.Parameter, left: Tensor, right: Tensor) -> Tensor:
        rule = next((rule for layer, rule in self._rules.items() if layer.weight is weight), None)
        if rule is not None:
            return rule.projected(left, right)
        return _projected(self._gradients.get(weight), len(self.logits), left, right)

    def perturbed_logits(self, scale: Tensor) -> Tensor:
        def perturbed(layer: nn.Module, input: Tensor) -> Tensor:
            if layer not in self._rules:
                return self._plan.rules[layer].output(layer, input)
            output = self._rules[layer].perturbed(input, scale)
            # Later code may `view` the output, which needs the layout that the layer itself gave.
            return output.contiguous() if self._calls[layer].contiguous else output

        with torch.no_grad():
            moved = {
                weight: torch.addcmul(weight, gradients, scale.view(-1, *[1] * weight.ndim))
                for weight, gradients in self._gradients.items()
            }
            with self._plan.applied(len(scale), perturbed, self._copies | moved):
                logits: Tensor = self._plan.root(self._inputs.clone())
        return logits

    def _output(self, layer: nn.Module, input: Tensor) -> Tensor:
        """It is in the graph, even if the input is not."""
        output = self._plan.rules[layer].output(layer, input)
        return output if output.requires_grad else output.detach().requires_grad_().clone()


def _projected(gradients: Tensor | None, samples: int, left: Tensor, right: Tensor) -> Tensor:
    if gradients is None:  # the weight was not used
        return left.new_zeros(samples, left.shape[1], right.shape[1])
    return left.T @ gradients.movedim(2, -1).flatten(2) @ right  # in the order of the patches
