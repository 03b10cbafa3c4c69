import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from tests.networks import NETWORKS, float64, make, snapshot
from unlearn_core import InputError, hessian_diagonal
from unlearn_core.geometry.curvature import ESTIMATORS


def flat(tensors):
    return torch.cat([tensor.flatten() for tensor in tensors]).double()


def gradient(value, weights, **options):
    return flat(
        torch.autograd.grad(value, list(weights.values()), retain_graph=True, materialize_grads=True, **options)
    )


def dense_hessian(model, inputs, labels):
    model, weights = float64(model)
    with sdpa_kernel(SDPBackend.MATH):
        first = gradient(functional.cross_entropy(model(inputs.double()), labels), weights, create_graph=True)
    return torch.stack([gradient(entry, weights) for entry in first])


@pytest.mark.parametrize("name", ["dense", "uneven kernel", "grouped", "dilated", "in-place", "partly frozen"])
def test_gauss_newton_is_the_hessians_diagonal_for_relu_networks(name):
    found = flat(hessian_diagonal(*make(name)).values())
    torch.testing.assert_close(found, dense_hessian(*make(name)).diag(), rtol=1e-3, atol=1e-12)


@pytest.mark.parametrize("name", NETWORKS)
def test_gauss_newton_and_fisher_match_their_definitions(name):
    model, inputs, labels = make(name, samples=5)
    precise, weights = float64(model)
    gauss_newton = fisher = 0
    for x, label in zip(inputs.double().split(1), labels, strict=True):
        logits = precise(x.clone())[0]
        jacobian, p = torch.stack([gradient(logit, weights) for logit in logits]), logits.softmax(0).detach()
        gauss_newton += torch.einsum("ai,ab,bi->i", jacobian, p.diag() - p.outer(p), jacobian) / len(labels)
        fisher += gradient(functional.cross_entropy(logits, label), weights).square() / len(labels)
    for estimator, expected in (("gauss-newton", gauss_newton), ("empirical-fisher", fisher)):
        found = hessian_diagonal(model, inputs, labels, estimator=estimator)
        assert {name: value.shape for name, value in found.items()} == {n: w.shape for n, w in weights.items()}
        torch.testing.assert_close(flat(found.values()), expected, rtol=1e-3, atol=1e-7 * float(expected.max()))


@pytest.mark.parametrize("name", ["called twice", "attention"])
def test_hutchinson_finds_the_true_diagonal_within_its_own_noise(name):
    probes, hessian = 400, dense_hessian(*make(name))
    found = flat(hessian_diagonal(*make(name), estimator="hutchinson", probes=probes).values())
    deviation = ((hessian.square().sum(1) - hessian.diag().square()) / probes).sqrt()
    assert ((found - hessian.diag()).abs() <= 5 * deviation + 1e-6).all()


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_leaves_the_model_alone(estimator):
    model, inputs, labels = make("uneven kernel")
    before = snapshot(model)
    hessian_diagonal(model, inputs, labels, estimator=estimator, probes=2)
    assert snapshot(model) == before


def test_suggests_the_nearest_estimator():
    with pytest.raises(InputError, match="Did you mean 'empirical-fisher'"):
        hessian_diagonal(*make("dense"), estimator="fisher")


@pytest.mark.parametrize("bias", [[0.0, 0.0], [60.0, 0.0, 1.0], [0.0, 1.0, -torch.inf, -torch.inf]])
def test_gauss_newton_with_two_classes_a_sure_one_and_masked_ones(bias):
    model = torch.nn.Linear(1, len(bias))
    model.bias.data = torch.tensor(bias)
    p = model.bias.detach().double().softmax(0)
    others = (1 - torch.eye(len(bias))).double() @ p
    found = hessian_diagonal(model, torch.zeros(2, 1), torch.tensor([0, 1]))["bias"]
    torch.testing.assert_close(found.double(), p * others, rtol=1e-4, atol=0)


@pytest.mark.parametrize("sureness", [1, 20])
def test_sampled_averages_to_gauss_newton_and_is_the_default_for_many_classes(sureness):
    torch.manual_seed(0)
    model, inputs = nn.Sequential(nn.Linear(5, 8), nn.ReLU(), nn.Linear(8, 40)), torch.randn(30, 5) * sureness
    labels = model(inputs).argmax(1)
    exact = flat(hessian_diagonal(model, inputs, labels, estimator="gauss-newton").values())
    draws = [flat(hessian_diagonal(model, inputs, labels, estimator="sampled", seed=n).values()) for n in range(40)]
    errors = [float((each - exact).norm() / exact.norm()) for each in (draws[0], sum(draws) / 40)]
    assert errors[1] < 0.03 and errors[1] < errors[0] / 2
    assert torch.equal(flat(hessian_diagonal(model, inputs, labels).values()), draws[0])
