from copy import deepcopy

import pytest
import torch
from torch import nn

from unlearn_core.geometry.adversarial import Ball, Threat, ascent, attack
from unlearn_core.models.architectures import small_cnn

MEAN, STD = torch.tensor([0.5, 0.4, 0.3])[:, None, None], torch.tensor([0.2, 0.3, 0.5])[:, None, None]
LIMITS = (-MEAN / STD, (1 - MEAN) / STD)
RADII = {"linf": 0.02, "l2": 0.2}


def problem(model, low=-0.2, high=1.2):
    torch.manual_seed(0)
    inputs = (torch.empty(200, 3, 8, 8).uniform_(low, high).clamp(0, 1) - MEAN) / STD
    model = model()
    return model, inputs, deepcopy(model).eval()(inputs).argmax(1)


def linear(classes=2):
    return nn.Sequential(nn.Flatten(), nn.Linear(192, classes))


def attacked(model, inputs, labels, name, norm="linf", radius=None, allowed=None, **more):
    threat = Threat(name, norm, radius or RADII[norm], **more)
    return attack(model, inputs, labels, threat, LIMITS, torch.Generator().manual_seed(0), allowed)


@pytest.mark.parametrize("norm", RADII)
@pytest.mark.parametrize("name", ["fgsm", "pgd", "square"])
def test_an_attack_stays_in_its_ball_and_the_range_and_leaves_the_model_alone(name, norm):
    model, inputs, labels = problem(lambda: small_cnn(4, 8))
    before, copy = deepcopy(model.state_dict()), inputs.clone()
    points, standing = attacked(model, inputs, labels, name, norm, steps=5, restarts=2, queries=20)

    pixels, change = points.double() * STD + MEAN, ((points - inputs).double() * STD).flatten(1)
    sizes = change.abs().amax(1) if norm == "linf" else change.norm(dim=1)
    assert 0.8 * RADII[norm] < sizes.max() <= RADII[norm] * (1 + 1e-4)
    assert -1e-6 <= pixels.min() < pixels.max() <= 1 + 1e-6
    assert model.training
    assert torch.equal(inputs, copy)
    assert all(torch.equal(value, before[key]) for key, value in model.state_dict().items())
    assert all(weight.grad is None for weight in model.parameters())
    assert torch.equal(model.eval()(points).argmax(1) == labels, standing)


@pytest.mark.parametrize("norm", RADII)
@pytest.mark.parametrize("name", ["fgsm", "pgd"])
def test_on_a_linear_model_it_fools_exactly_those_within_reach_of_the_boundary(name, norm):
    model, inputs, labels = problem(linear, 0.2, 0.8)
    weight, bias = (it.detach().double() for it in model[1].parameters())
    margin = (inputs.double().flatten(1) @ (weight[1] - weight[0]) + bias[1] - bias[0]).abs()
    slope = ((weight[1] - weight[0]).view(3, 8, 8) / STD).flatten()
    reach = RADII[norm] * slope.norm(1 if norm == "linf" else 2)
    clear = (margin - reach).abs() > 0.02 * reach
    assert 0.1 < (margin > reach).double().mean() < 0.9
    assert torch.equal(attacked(model, inputs, labels, name, norm)[1][clear], (margin > reach)[clear])


class Rounding(nn.Module):
    def forward(self, inputs):
        return (inputs * 100).round() / 100


@pytest.mark.parametrize("norm", RADII)
def test_the_search_without_gradients_exposes_masked_ones(norm):
    model, inputs, labels = problem(lambda: nn.Sequential(Rounding(), linear()))
    pgd, square = (
        attacked(model, inputs, labels, name, norm, 2 * RADII[norm])[1].double().mean() for name in ("pgd", "square")
    )
    assert pgd > 0.8 > 0.5 > square


def test_an_attack_through_the_tasks_mask_is_stronger_and_one_class_cannot_be_fooled():
    model, inputs, _ = problem(lambda: linear(10))
    labels, allowed = model(inputs)[:, :2].argmax(1), torch.arange(10) < 2
    everywhere = Ball(inputs, RADII["linf"], LIMITS)
    *_, (_, logits) = ascent(model, lambda it: nn.functional.cross_entropy(it, labels), everywhere, inputs, 20)
    through = attacked(model, inputs, labels, "pgd", allowed=allowed)[1]
    assert through.sum() < (logits[:, :2].argmax(1) == labels).sum()
    points, standing = attacked(model, inputs, labels * 0, "pgd", "l2", allowed=torch.arange(10) == 0)
    assert standing.all()
    assert points.isfinite().all()


def test_an_image_has_to_withstand_every_restart():
    model, inputs, labels = problem(lambda: linear(10))
    once, often = (attacked(model, inputs, labels, "square", queries=2, restarts=count)[1] for count in (1, 8))
    assert (often <= once).all()
    assert often.sum() < once.sum()


def test_ascent_finds_a_linear_objectives_corner_within_the_limits():
    slope, inputs = torch.tensor([2.0, -1.0, 3.0]), torch.tensor([[0.5, 0.5, 0.95]])
    ball = Ball(inputs, 0.1, (torch.tensor(0.0), torch.tensor(1.0)))
    path = list(ascent(lambda x: x @ slope, torch.sum, ball, inputs, 10))
    assert [torch.equal(point @ slope, value) for point, value in path] == [True] * 10
    assert path[-1][0][0].tolist() == pytest.approx([0.6, 0.4, 1.0])
