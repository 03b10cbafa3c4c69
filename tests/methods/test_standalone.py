import pytest
import torch
from torch.utils.data import TensorDataset

from tests.networks import blobs, make, snapshot
from unlearn_core import InputError, RunError, unlearn

QUICK = {"learning_rate": 0.02, "batch_size": 16}


@pytest.fixture
def problem():
    model, inputs, labels = blobs()
    return model, (inputs[labels == 0], labels[labels == 0])


def test_returns_a_copy_that_forgot(problem):
    model, (inputs, labels) = problem
    before, random_state = snapshot(model.train()), torch.get_rng_state()
    result = unlearn(model, (inputs, labels), settings=QUICK)
    assert snapshot(model) == before
    assert torch.equal(torch.get_rng_state(), random_state)
    assert (result.model.eval()(inputs).argmax(1) == labels).float().mean() <= 0.05
    assert result.warnings == []
    assert len({len(trace) for trace in result.traces.values()}) == 1


def test_the_seed_decides_the_result_and_the_form_of_the_data_does_not(problem):
    model, forget = problem
    first = snapshot(unlearn(model, forget, settings=QUICK).model)
    assert snapshot(unlearn(model, TensorDataset(*forget), settings=QUICK).model) == first
    assert snapshot(unlearn(model, [part.numpy() for part in forget], settings=QUICK).model) == first
    assert snapshot(unlearn(model, forget, settings=QUICK, seed=1).model) != first


@pytest.mark.parametrize("batch_norm", ["frozen", "live"])
def test_batch_norm_statistics_move_only_when_asked_and_with_a_warning(problem, batch_norm):
    model, forget = problem
    result = unlearn(model.train(), forget, settings={**QUICK, "batch_norm": batch_norm})
    assert torch.equal(result.model[1].running_mean, model[1].running_mean) == (batch_norm == "frozen")
    assert any("BatchNorm" in warning for warning in result.warnings) == (batch_norm == "live")


@pytest.mark.parametrize("name", ["partly frozen", "unused layer", "tied weights", "attention", "weight norm"])
def test_unusual_networks(name):
    model, inputs, _ = make(name)
    labels = model.eval()(inputs).argmax(1)
    losses = unlearn(model, (inputs, labels), settings={"learning_rate": 0.01, "steps": 30}).traces["forget_loss"]
    assert losses[-1] > losses[0]


def test_says_when_the_budget_ran_out(problem):
    assert "budget ran out" in unlearn(*problem, settings={"epochs": 1}).warnings[0]


def test_divergence_names_the_setting(problem):
    with pytest.raises(RunError, match=r"diverged.*method\.learning_rate"):
        unlearn(*problem, settings={"learning_rate": 1e30})


@pytest.mark.parametrize("method", ["cupid", "finetune", "scrub"])
def test_reading_back_less_often_changes_neither_the_model_nor_a_figure(method, monkeypatch):
    model, inputs, labels = blobs()
    data = [(inputs[side], labels[side]) for side in (labels == 0, labels != 0)]
    given = {"method": method, "settings": {"stop": "budget", "steps": 53}}
    seldom = unlearn(model, *data, **given)
    monkeypatch.setattr("unlearn_core.methods.watch.is_traced", lambda step: True)
    always = unlearn(model, *data, **given)
    assert snapshot(seldom.model) == snapshot(always.model)
    measured = range(54) if method == "scrub" else [*range(41), 45, 50, 53]
    for name, values in always.traces.items():
        is_yielded = name in ("step", "sharpness_weight", "forgetting")
        assert seldom.traces[name] == [each if is_yielded or at in measured else None for at, each in enumerate(values)]


def test_a_stop_rule_measures_every_step(problem):
    losses = unlearn(*problem, settings={"learning_rate": 1e-7, "steps": 53}).traces["forget_loss"]
    assert len(losses) == 54 and None not in losses


def test_wrong_names_get_a_suggestion(problem):
    with pytest.raises(InputError, match="Did you mean 'cupid'"):
        unlearn(*problem, method="cupd")
    with pytest.raises(InputError, match="Did you mean 'learning_rate'"):
        unlearn(*problem, settings={"learningrate": 1})
