"""What Gaussian certification promises, as a curve and as (ε, δ). Free of torch."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr, ndtri

Floats = NDArray[np.float64]

# The δ at which one (ε, δ) is quoted.
DELTA = 1e-5
FALSE_ALARMS = np.linspace(0, 1, 201)[1:-1]


def gaussian_curve(false_alarms: Floats, epsilon: float) -> Floats:
    """The fewest misses of any test at each rate of false alarms: Φ(Φ⁻¹(1 − α) − ε)."""
    return np.asarray(ndtr(ndtri(1 - false_alarms) - epsilon))


def measured_curve(retrained: Floats, unlearned: Floats, shift: float, false_alarms: Floats) -> Floats:
    """The best test's misses, from draws of unit noise along the line between models `shift` deviations apart."""
    thresholds = np.quantile(retrained, 1 - false_alarms)
    return np.searchsorted(np.sort(unlearned) + shift, thresholds, "right") / len(unlearned)


def largest_gap(retrained: Floats, unlearned: Floats, error_over_radius: float, epsilon: float) -> float:
    measured = measured_curve(retrained, unlearned, error_over_radius * epsilon, FALSE_ALARMS)
    return float(np.abs(measured - gaussian_curve(FALSE_ALARMS, epsilon)).max())


def _delta_for(epsilon: float, classic_epsilon: float) -> float:
    """The δ with which Gaussian `epsilon` gives (`classic_epsilon`, δ), after Dong, Roth and Su."""
    ratio = classic_epsilon / epsilon
    return max(0.0, float(ndtr(epsilon / 2 - ratio) - math.exp(classic_epsilon + log_ndtr(-epsilon / 2 - ratio))))


def classic_epsilon_for(epsilon: float, delta: float) -> float:
    if not epsilon or _delta_for(epsilon, 0) <= delta:
        return 0.0
    return float(brentq(lambda classic: _delta_for(epsilon, classic) - delta, 0, epsilon**2 + 10 * epsilon))


def composed(epsilons: Iterable[float]) -> float:
    return math.hypot(*epsilons)
