"""Which samples of a class pull on the weights as some given ones do, and unlike the rest of that class."""

import numpy as np
import torch
from torch import Tensor

from unlearn_core.evaluation.membership import Array
from unlearn_core.geometry.sketches import Sketcher
from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Examples
from unlearn_core.monitor import SILENT, Monitor

MOST_GIVEN, _MOST_OTHERS = 300, 1000
DAMPING = 20.0  # as a multiple of a sketch's mean squared length
_DEVIATIONS_IN_A_MAD = 1.4826


class Likeness:
    """Ridge regression on gradient sketches, from the given samples (1) against others of their class (0).

    For one given sample this is the damped influence function, with the gradients' covariance for the Hessian. Every
    sample is scored by a fit that left it out. Scores are in robust standard deviations of the class's scores.
    """

    def __init__(self, sketcher: Sketcher, given: Examples, others: Examples, monitor: Monitor = SILENT) -> None:
        self._sketcher, self._monitor, generator = sketcher, monitor, torch.Generator(CPU).manual_seed(0)
        given, order = given.sample(MOST_GIVEN, generator), torch.randperm(len(others), generator=generator, device=CPU)
        fitted, rest = order[:_MOST_OTHERS], order[_MOST_OTHERS:]
        monitor.begin("Comparing gradients", len(given) + len(others))
        left_out = self._fit(given, others.subset(fitted))
        raw = np.empty(len(others))
        raw[fitted.numpy()], raw[rest.numpy()] = left_out[len(given) :], self._raw(others.subset(rest))
        # From the lower half alone, since the samples that are sought swell the upper one.
        self._centre = float(np.median(raw))
        self._spread = _DEVIATIONS_IN_A_MAD * float(np.median(self._centre - raw[raw <= self._centre])) or 1.0
        self.of_given, self.of_others = self._standardised(left_out[: len(given)]), self._standardised(raw)

    def of(self, unseen: Examples) -> Array:
        """The scores of further samples of the class."""
        return self._standardised(self._raw(unseen))

    def _fit(self, given: Examples, others: Examples) -> Array:
        """Gives the left-out scores of both, and keeps no sketch."""
        sketches = torch.cat([*self._sketcher.sketches(given), *self._sketcher.sketches(others)])
        self._monitor.advance(len(sketches))
        self._mean = sketches[len(given) :].mean(0)
        sketches -= self._mean
        kernel = (sketches @ sketches.T).double()
        kernel.diagonal().add_(DAMPING * kernel.diag().mean().clamp(min=1e-12))
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel))
        targets = (torch.arange(len(kernel), device=CPU) < len(given)).double()
        self._direction = sketches.T @ (duals := inverse @ targets).float()
        return (targets - duals / inverse.diag()).numpy()

    def _standardised(self, raw: Array) -> Array:
        return (raw - self._centre) / self._spread

    def _raw(self, examples: Examples) -> Array:
        parts: list[Tensor] = [self._direction[:0]]
        for sketches in self._sketcher.sketches(examples) if len(examples) else ():
            parts.append((sketches - self._mean) @ self._direction)
            self._monitor.advance(len(sketches))
        return np.asarray(torch.cat(parts).numpy(), float)
