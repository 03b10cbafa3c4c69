import numpy as np
import pytest
import torch
from scipy import integrate, stats

from unlearn_core.convex import trade_off
from unlearn_core.convex.certified import gaussian, laplace


def test_the_systems_noise_is_normal_and_follows_no_seed():
    draws = []
    for _ in range(2):
        torch.manual_seed(0)
        np.random.seed(0)
        draws.append(gaussian(torch.zeros(2, 50_000, dtype=torch.float64), 3.0).flatten().numpy())
    assert stats.kstest(draws[0], stats.norm(0, 3).cdf).pvalue > 1e-9
    assert abs(np.corrcoef(*draws)[0, 1]) < 0.03


def test_laplace_noise_has_a_gamma_radius_and_no_favourite_direction():
    draws = laplace(torch.zeros(5000, 2, 6, dtype=torch.float64), 0.5, np.random.default_rng(0)).flatten(1)
    assert stats.kstest(draws.norm(dim=1), stats.gamma(12, scale=0.5).cdf).pvalue > 0.01
    np.testing.assert_allclose(np.cov(draws.T), 13 * 0.25 * np.eye(12), atol=0.3)


@pytest.mark.parametrize("epsilon", [0.1, 0.75, 7.0])
def test_the_classic_form_is_the_gap_between_two_normals(epsilon):
    classic = trade_off.classic_epsilon_for(epsilon, 1e-3)
    start = classic / epsilon + epsilon / 2
    gap = integrate.quad(lambda x: stats.norm.pdf(x - epsilon) - np.exp(classic) * stats.norm.pdf(x), start, start + 20)
    assert gap[0] == pytest.approx(1e-3)


def test_a_measured_curve_shows_noise_that_is_too_small():
    sides = np.random.default_rng(0).standard_normal((2, 50_000))
    assert trade_off.largest_gap(*sides, 1.0, 0.75) < 0.02
    assert trade_off.largest_gap(*sides, 1.5, 0.75) > 0.1
