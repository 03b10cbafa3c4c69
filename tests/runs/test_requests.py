import numpy as np
import pytest
import torch
from torch.nn import functional

from tests.support import METHODS, TOY, coloured_classes, toy_spec, write_files
from unlearn_core import InputError, run
from unlearn_core.data.request import resolve_request
from unlearn_core.models.architectures import load_weights, small_cnn
from unlearn_core.models.devices import CPU
from unlearn_core.models.inputs import image_examples
from unlearn_core.spec.method_settings import DescentSettings
from unlearn_core.spec.methods import registered_methods
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.store.datasets import open_dataset
from unlearn_core.store.home import Store


@pytest.fixture
def data(store):
    return open_dataset(toy_spec().data, 0, store)


def toy(overrides):
    return run("cupid-fashion", {**TOY, **overrides})


def test_a_fraction_is_drawn_by_the_seed_and_measured_on_itself(data):
    first, again, other = (resolve_request(ForgetSpec(fraction=0.1), data, seed) for seed in (0, 0, 1))
    assert len(first.forget) == 30
    assert first.forget.tolist() == again.forget.tolist() == first.forget_test.tolist() != other.forget.tolist()
    assert sorted([*first.forget, *first.retain]) == data.splits["train"].tolist()
    assert first.retain_test.tolist() == data.splits["test"].tolist()


def test_a_group_within_a_class(data):
    rows = resolve_request(ForgetSpec(groups=["conflicting"], within=["Bag"]), data, 0).forget
    assert (len(rows), set(data.groups[rows]), set(data.labels[rows])) == (10, {"conflicting"}, {2})
    with pytest.raises(InputError, match="no training data to keep"):
        resolve_request(ForgetSpec(groups=["conflicting", "aligned"]), data, 0)


@pytest.mark.parametrize(
    "request_form", [{"forget.classes": ["Bag"]}, {"forget.fraction": 0.1}], ids=["class", "samples"]
)
@pytest.mark.parametrize("method", METHODS)
def test_every_method_serves_a_request_or_refuses_before_it_starts(shared_home, method, request_form):
    settings = registered_methods()[method]
    overrides = {"method.name": method, **request_form, "reference.seeds": 0}
    if issubclass(settings, DescentSettings):
        overrides |= {"method.steps": 6, "method.stop": "budget"}
    if "classes" in settings.needs and "forget.fraction" in request_form:
        runs_before = len(Store().runs.newest())
        with pytest.raises(InputError, match="whole classes"):
            toy(overrides)
        assert len(Store().runs.newest()) == runs_before
    else:
        losses = toy(overrides).traces["forget_loss"]
        assert (losses[-1] == losses[0]) == (method == "none")


def test_samples_are_forgotten_as_far_as_unseen_data_like_them(shared_home):
    result = toy({"forget.groups": ["conflicting"], "method.name": "gradient-ascent"})
    data = open_dataset(toy_spec().data, 0, Store())
    model = load_weights(small_cnn(3, 12), Store().runs.files(result.id).read_arrays("original"))
    alike = data.splits["val"][data.groups[data.splits["val"]] == "conflicting"]
    images, labels = image_examples(data, CPU).fetch(torch.tensor(alike))
    unseen = float(functional.cross_entropy(model(images), labels).detach())
    assert result.summary["unseen_loss"] == pytest.approx(unseen, rel=1e-3)
    assert result.traces["forget_loss"][-2] < unseen <= result.traces["forget_loss"][-1]
    assert result.metrics["unlearned"]["forget_accuracy"] == result.metrics["unlearned"]["forget_train_accuracy"] > 0
    saul = toy({"forget.groups": ["conflicting"], "method.name": "saul", "method.steps": 1})
    assert saul.summary["forget_target"] == result.summary["unseen_loss"]


def test_samples_without_validation_data_are_refused_before_training(tmp_path, store):
    data = {"source": write_files(tmp_path / "data", coloured_classes("ab")), "validation_share": 0}
    with pytest.raises(InputError, match="validation data"):
        run({"data": data, "forget": {"fraction": 0.2}, "method": {"name": "cupid"}})
    assert not list((store.home / "cache").glob("training-*"))
    assert (
        "retained training data"
        in run({"data": data, "forget": {"fraction": 0.2}}, {"reference.seeds": 0}).summary["account"]
    )


def test_the_retrain_control_is_none_of_the_references(shared_home):
    result = toy({"method.name": "retrain"})
    seeds = result.provenance["seeds"]
    assert len(set(seeds.values())) == len(seeds)
    assert result.metrics["unlearned"]["forget_accuracy"] == 0
    assert result.metrics["unlearned"] not in result.references


def test_a_further_request_starts_from_the_earlier_result_and_its_reference_lacks_both(shared_home):
    first = toy({"seed": 3, "forget.classes": ["Bag"], "method.name": "head-only"})
    second = run("cupid-fashion", {"model.run": first.id[:6], "forget.fraction": 0.1, "method.name": "none"})
    third = run("cupid-fashion", {"model.run": second.id, "forget.classes": ["Trouser"], "reference.seeds": 1})
    files = [Store().runs.files(result.id) for result in (first, second, third)]
    assert (second.spec["seed"], second.spec["recipe"], second.spec["model"]["run"]) == (
        3,
        first.spec["recipe"],
        first.id,
    )
    np.testing.assert_equal(files[1].read_arrays("original"), files[0].read_arrays("unlearned"))
    assert second.metrics["original"]["retain_accuracy"] == first.metrics["unlearned"]["retain_accuracy"]
    assert second.summary["earlier_forget_accuracy"] == {"original": 0, "unlearned": 0, "retrained": 0}

    requests = [set(each.read_table("samples")["id"]) for each in files]
    assert sum(map(len, requests)) == len(files[2].read_table("forgotten")) == len(set.union(*requests))
    assert len(requests[1]) == 20
    predictions = files[2].read_table("predictions")
    assert set(predictions.loc[predictions["role"] == "retrained", "predicted"]) == {"Sneaker"}

    with pytest.raises(InputError, match="already forgotten"):
        run("cupid-fashion", {"model.run": second.id, "forget.classes": ["Bag"]})
    with pytest.raises(InputError, match=rf"recipe\.epochs: comes from run {first.id}"):
        run("cupid-fashion", {"model.run": first.id, "recipe.epochs": 9})
