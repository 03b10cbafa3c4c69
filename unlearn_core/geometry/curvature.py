"""The Hessian of the mean cross-entropy: its diagonal by four estimators, and its largest eigenvalues by Lanczos."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from unlearn_core.errors import InputError, RunError, suggest
from unlearn_core.geometry.landscape import Direction
from unlearn_core.geometry.passes import Pass
from unlearn_core.geometry.sample_gradients import over_passes
from unlearn_core.models.adapter.network import inspected_on
from unlearn_core.models.devices import CPU, sent, without_cudnn
from unlearn_core.models.examples import Examples
from unlearn_core.models.modes import inspected, trainable
from unlearn_core.models.task import Classification, Task, margin_gradient, margins
from unlearn_core.monitor import SILENT, Monitor, TerminalMonitor

ESTIMATORS = ("auto", "gauss-newton", "sampled", "hutchinson", "empirical-fisher")
# The backward passes of `sampled`, and the most classes for which `auto` is exact.
_DRAWS, _FEW_CLASSES = 16, 20
_PROBES = 100
_HUTCHINSON_BATCH = 64
_LEAST_LOG = -1e4  # its exponential is still zero, but a masked class's −∞ would make NaN
_LABEL = "Measuring curvature"

Terms = Iterator[dict[str, Tensor]]


def hessian_diagonal(
    model: nn.Module,
    inputs: Any,
    labels: Any = None,
    *,
    estimator: str = "auto",
    probes: int = _PROBES,
    seed: int = 0,
) -> dict[str, Tensor]:
    """Return the Hessian's diagonal of the mean cross-entropy in eval mode, as a tensor for each trainable parameter.

    `inputs` are [n, ...], and `labels` are their class numbers [n]. Without `labels`, `inputs` is any data that
    `unlearn` takes. With J the Jacobian of a sample's logits and p its probabilities, `estimator` is one of these:

    - `gauss-newton`: the mean diagonal of Jᵀ(diag p − p pᵀ)J. It is the Hessian's own where the logits are piecewise
      linear in each weight (ReLU, frozen BatchNorm, no sharing), and an approximation elsewhere.
    - `sampled`: an unbiased estimate of the same from 16 random columns, however many classes there are.
    - `auto`: `gauss-newton` for up to 20 classes, and `sampled` for more.
    - `hutchinson`: the mean of v ⊙ Hv over `probes` random sign vectors. Unbiased for any model, and noisy.
    - `empirical-fisher`: the mean of each sample's squared gradient. Cheap, and not the Hessian.

    Raises:
        InputError: if a setting is wrong, or if the data does not fit the model.

    >>> diagonal = hessian_diagonal(nn.Linear(4, 3), torch.randn(5, 4), torch.tensor([0, 1, 2, 0, 1]))
    >>> {name: tuple(value.shape) for name, value in diagonal.items()}
    {'weight': (3, 4), 'bias': (3,)}
    """
    if estimator not in ESTIMATORS:
        raise InputError(f"estimator: {estimator!r} is not known. {suggest(estimator, ESTIMATORS)}")
    if probes < 1:
        raise InputError(f"probes: should be at least 1, not {probes!r}.")
    with inspected_on(model, inputs, labels) as (copy, examples), TerminalMonitor() as display:
        diagonal = _diagonal(copy, examples, estimator, probes, seed, display)
    # Under the user's own names, which a wrapper such as torch.compile's has changed.
    return dict(zip(trainable(model) or dict(model.named_parameters()), diagonal.values(), strict=True))


def hessian_diagonal_of(
    model: nn.Module, examples: Examples, estimator: str, seed: int, monitor: Monitor = SILENT
) -> dict[str, Tensor]:
    with inspected(model) as copy:
        return _diagonal(copy, examples, estimator, _PROBES, seed, monitor)


@contextmanager
def twice_differentiable() -> Iterator[None]:
    """Wrap a forward pass in this: fused attention and cuDNN's recurrent layers have no second derivative."""
    with sdpa_kernel(SDPBackend.MATH), without_cudnn():
        yield


def _diagonal(
    model: nn.Module, examples: Examples, estimator: str, probes: int, seed: int, monitor: Monitor
) -> dict[str, Tensor]:
    if estimator == "auto":
        classes = Classification().choices(model, examples.at(torch.arange(1, device=CPU)))
        estimator = "gauss-newton" if classes <= _FEW_CLASSES else "sampled"
    if estimator == "hutchinson":
        terms = _hutchinson(model, examples, probes, seed, monitor)
    else:
        sampled = partial(_sampled_root, torch.Generator(CPU).manual_seed(seed))
        columns = {"gauss-newton": _hessian_root, "empirical-fisher": _loss_gradient}.get(estimator, sampled)
        terms = _squares(model, examples, columns, monitor)
    total = {name: weight.new_zeros(weight.shape) for name, weight in trainable(model).items()}
    for term in terms:
        for name, value in term.items():
            total[name] += value
    return {name: value.div_(len(examples)) for name, value in total.items()}


def _squares(
    model: nn.Module, examples: Examples, columns: Callable[[Tensor, Tensor], Iterator[Tensor]], monitor: Monitor
) -> Terms:
    """Σ (Jᵀc)² over the samples and their `columns` c."""

    def of_one_pass(forward: Pass, labels: Tensor) -> tuple[dict[str, Tensor], int]:
        squares: dict[str, Tensor] = {}
        for column in columns(forward.logits.detach(), labels):
            forward.backward(column)
            forward.add_squares(squares)
        return squares, len(labels)

    monitor.begin(_LABEL, len(examples))
    for squares, count in over_passes(model, examples, of_one_pass, share=0.75):  # patches stay, for every column
        yield squares
        squares.clear()  # as large as the model
        monitor.advance(count)


def _hessian_root(logits: Tensor, labels: Tensor) -> Iterator[Tensor]:
    """The columns of the Cholesky factor of diag p − p pᵀ, whose rank is one less than the number of classes.

    With r_c = Σ_{j ≥ c} p_j, column c is √(p_c r_{c+1} / r_c) (e_c − p_{>c} / r_{c+1}). Nothing in it cancels.
    """
    log_p = logits.log_softmax(1).clamp(min=_LEAST_LOG)
    for c in range(logits.shape[1] - 1):
        later = log_p[:, c + 1 :]
        length = ((log_p[:, c] + later.logsumexp(1) - log_p[:, c:].logsumexp(1)) / 2).exp()[:, None]
        yield functional.pad(torch.cat([length, -length * later.softmax(1)], 1), (c, 0))


def _sampled_root(generator: torch.Generator, logits: Tensor, labels: Tensor) -> Iterator[Tensor]:
    """Columns c = s − p Σs with s = √p ⊙ ε for random signs ε, so that c cᵀ is diag p − p pᵀ on average.

    Drawing a label from p is unbiased too, but for a confident sample it nearly always draws a gradient of zero.
    """
    p, top = logits.softmax(1), logits.argmax(1, keepdim=True)
    for _ in range(_DRAWS):
        signs = sent(torch.randint(2, p.shape, generator=generator, device=CPU), p.device) * 2 - 1
        scaled = p.sqrt() * signs / math.sqrt(_DRAWS)
        others = (scaled - p * scaled.sum(1, keepdim=True)).scatter(1, top, 0)
        yield others.scatter(1, top, -others.sum(1, keepdim=True))  # a column sums to 0; this way nothing cancels


def _loss_gradient(logits: Tensor, labels: Tensor) -> Iterator[Tensor]:
    """p − e_label, without the cancellation in p − 1."""
    yield margins(logits, labels).sigmoid()[:, None] * margin_gradient(logits, labels)


def _hutchinson(model: nn.Module, examples: Examples, probes: int, seed: int, monitor: Monitor) -> Terms:
    weights = trainable(model)
    generator = torch.Generator(CPU).manual_seed(seed)
    monitor.begin(_LABEL, examples.batch_count(_HUTCHINSON_BATCH) * probes)
    for batch in examples.batches(_HUTCHINSON_BATCH):
        with twice_differentiable():
            loss = functional.softplus(margins(model(batch.inputs), batch.labels)).sum()
        gradients = torch.autograd.grad(loss, list(weights.values()), create_graph=True, allow_unused=True)
        used = {name: g for name, g in zip(weights, gradients, strict=True) if g is not None and g.requires_grad}
        for _ in range(probes):
            bits = (torch.randint(2, g.shape, generator=generator, device=CPU) for g in used.values())
            signs = [sent(each, g.device).to(g.dtype) * 2 - 1 for each, g in zip(bits, used.values(), strict=True)]
            products = torch.autograd.grad(
                list(used.values()), [weights[name] for name in used], signs, retain_graph=True, materialize_grads=True
            )
            yield {name: v * hv / probes for name, v, hv in zip(used, signs, products, strict=True)}
            monitor.advance()


_BATCH = 128
# Each is as large as the model.
_LANCZOS_VECTORS = 10


def top_eigenvectors(
    model: nn.Module, task: Task, examples: Examples, count: int = 2, tolerance: float = 1e-3
) -> list[tuple[float, Direction]]:
    """Return the Hessian's top eigenpairs in eval mode, largest first. A vector has norm 1 and a positive peak."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    with inspected(model) as copy:
        weights = trainable(copy)
        first, sizes = next(iter(weights.values())), [weight.numel() for weight in weights.values()]

        def shaped(vector: np.ndarray) -> Direction:
            parts = torch.tensor(vector.ravel(), dtype=first.dtype, device=first.device).split(sizes)
            return {name: part.view(weight.shape) for (name, weight), part in zip(weights.items(), parts, strict=True)}

        def product(vector: np.ndarray) -> np.ndarray:
            direction, total = shaped(vector), first.new_zeros(sum(sizes))
            for batch in examples.batches(_BATCH):
                with twice_differentiable():
                    loss = task.scores(copy, batch).losses.sum() / len(examples)
                gradient = torch.autograd.grad(loss, [*weights.values()], create_graph=True, materialize_grads=True)
                slope = torch.stack([(g * v).sum() for g, v in zip(gradient, direction.values(), strict=True)]).sum()
                parts = torch.autograd.grad(slope, [*weights.values()], materialize_grads=True)
                total += torch.cat([part.reshape(-1) for part in parts])
            return total.to(CPU).numpy()

        size = sum(sizes)
        start = np.random.default_rng(0).standard_normal(size, first.new_zeros(1).to(CPU).numpy().dtype)
        hessian = LinearOperator((size, size), product, dtype=start.dtype)
        try:
            values, vectors = eigsh(
                hessian, count, which="LA", v0=start, ncv=min(size, _LANCZOS_VECTORS), maxiter=30, tol=tolerance
            )
        except ArpackError:
            raise RunError("The Hessian's eigenvectors were not found: this loss has next to no curvature.") from None
    signed = (vector * np.sign(vector[np.abs(vector).argmax()]) for vector in vectors.T)
    return list(zip(values.tolist(), map(shaped, signed), strict=True))[::-1]
