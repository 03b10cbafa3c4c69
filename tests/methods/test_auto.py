import pytest
import torch
from sklearn.datasets import load_digits
from torch import nn

from tests.networks import NETWORKS, make, snapshot
from tests.support import TOY
from unlearn_core import run, unlearn
from unlearn_core.methods import auto
from unlearn_core.models.architectures import construct
from unlearn_core.models.cuts import cut_of


def later_weights(architecture, side, most):
    model = construct(architecture, 6, (3, side, side))
    cut = cut_of(model, torch.zeros(2, 3, side, side), most)
    names = [name for name, module in model.named_modules() if module in cut.later and hasattr(module, "weight")]
    return list(dict.fromkeys(name.split(".")[0] for name in names)), cut


def test_the_cut_follows_the_arithmetic():
    work = [16 * 27 * 14**2, 32 * 144 * 7**2, 64 * 288 * 4**2, 1024 * 64, 64 * 6]
    names, cut = later_weights("small-cnn", 28, 0.6)
    assert names == ["conv3", "norm3", "dense", "output"]
    assert cut.share == pytest.approx(sum(work[2:]) / sum(work))
    assert later_weights("small-cnn", 28, 0)[0] == ["dense", "output"]
    assert later_weights("small-cnn", 28, 1)[1].share == 1
    assert later_weights("linear", 8, 0)[0] == ["output"]
    names, cut = later_weights("resnet18-cifar", 16, 0.6)
    assert (names, cut.sides) == (["layer3", "layer4", "fc"], None)


@pytest.fixture
def problem():
    """Three clusters, and a network that knows them."""
    torch.manual_seed(0)
    labels = torch.arange(300) % 3
    inputs = torch.randn(300, 6) + 4 * nn.functional.one_hot(labels, 6)
    model = nn.Sequential(nn.Linear(6, 64), nn.ReLU(), nn.Linear(64, 4), nn.Tanh(), nn.Linear(4, 3))
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(60):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()
    return model.double(), *((inputs[chosen].double(), labels[chosen]) for chosen in (labels == 0, labels > 0))


def test_it_relearns_the_later_layers_from_retained_data_alone(problem):
    model, forget, retain = problem
    done, other = (
        unlearn(model, each, retain, method="auto", settings={"rate_factor": 50})
        for each in (forget, (-forget[0][:7], forget[1][:7]))
    )
    assert (done.model(retain[0]).argmax(1) == retain[1]).double().mean() > 0.95
    assert done.traces["forget_accuracy"][0] > 0.95 > 0.05 > done.traces["forget_accuracy"][-1]
    assert torch.equal(done.model[0].weight, model[0].weight)
    torch.testing.assert_close(done.model.state_dict(), other.model.state_dict(), rtol=0, atol=0)


def test_nothing_of_the_forgotten_output_is_taught(problem):
    model, forget, retain = problem
    first = unlearn(model, forget, retain, method="auto").model.state_dict()
    with torch.no_grad():
        model[-1].weight[0] = torch.randn(4)
        model[-1].bias[0] = 30
    torch.testing.assert_close(unlearn(model, forget, retain, method="auto").model.state_dict(), first, rtol=0, atol=0)


def test_an_original_that_knows_the_samples_by_heart_does_not_teach(problem):
    model, _, (inputs, labels) = problem
    forget, retain = (inputs[:20], labels[:20]), (inputs[20:], labels[20:])

    def is_taught(validation):
        taught, untaught = (
            unlearn(model, forget, retain, method="auto", settings=settings, validation=validation).model[-1].weight
            for settings in ({}, {"teacher_weight": 0})
        )
        return not torch.allclose(taught, untaught, atol=1e-3)

    assert is_taught(forget)
    assert not is_taught((forget[0], 3 - forget[1]))


def test_kept_features_give_what_running_the_earlier_layers_gives(problem, monkeypatch):
    kept = unlearn(*problem, method="auto")
    monkeypatch.setattr(auto, "_MOST_KEPT_BYTES", 0)
    torch.testing.assert_close(unlearn(*problem, method="auto").model.state_dict(), kept.model.state_dict())


@pytest.mark.parametrize("name", NETWORKS)
def test_it_takes_any_network_and_leaves_frozen_weights_alone(name):
    model, inputs, labels = make(name, 12)
    before = snapshot(model)
    done = unlearn(model, (inputs[:4], labels[:4]), (inputs[4:], labels[4:]), method="auto").model
    changed = {key for key, value in done.named_parameters() if not torch.equal(value, model.get_parameter(key))}
    assert changed and all(model.get_parameter(key).requires_grad for key in changed)
    torch.testing.assert_close(snapshot(model), before)


@pytest.mark.parametrize(("more", "updates"), [({}, 140), ({"recipe.flip": True}, 68)])
def test_the_budget_sets_the_number_of_updates(shared_home, more, updates):
    """The look leaves 0.1334 of 210 steps. One costs 0.2, or 0.408 where flips make the earlier layers run again."""
    settings = {"method.name": "auto", "method.depth": 0, "method.budget": 0.1445, "recipe.epochs": 30}
    result = run("cupid-fashion", {**TOY, **settings, **more, "reference.seeds": 0})
    assert result.traces["updates"][-1] == updates


def test_a_linear_model_does_not_find_the_class_again_by_elimination(tmp_path):
    table = load_digits(as_frame=True).frame.rename(columns={"target": "label"})
    table.to_csv(tmp_path / "digits.csv", index=False)
    spec = {"data": {"source": str(tmp_path / "digits.csv")}, "model": {"architecture": "linear"}}
    found = run(spec, {"forget.classes": "3", "method.name": "auto", "reference.seeds": 0}).metrics["unlearned"]
    assert found["forget_accuracy"] == 0 and found["retain_accuracy"] > 0.9
