"""A result never claims more than it shows."""

from copy import deepcopy
from itertools import pairwise

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from torch import nn

from tests.networks import fitted
from tests.support import FULL, TOY
from unlearn_core import InputError, run, unlearn
from unlearn_core.cli.text import result_text
from unlearn_core.evaluation.outcome import (
    EXACT,
    Check,
    Leak,
    Outcome,
    class_gone,
    retained_change,
    samples_gone,
    with_verdict,
)
from unlearn_core.evaluation.text.outcome import text_outcome
from unlearn_core.plots.tables import leaderboard_table
from unlearn_core.spec.loading import load_spec
from unlearn_core.spec.stored import with_todays_methods
from unlearn_core.spec.text_measures import text_measures
from unlearn_core.store.home import Store


@pytest.fixture(scope="module")
def clusters():
    torch.manual_seed(0)
    labels = torch.arange(600) % 3
    inputs = (torch.randn(3, 6) * 2)[labels] + torch.randn(600, 6)
    model = fitted(nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.Linear(16, 3)), inputs[:300], labels[:300], 60, 0.02)
    seen, first = torch.arange(600) < 300, torch.arange(600) < 20
    parts = {"class": seen & (labels == 0), "others": seen & (labels > 0), "few": first, "rest": seen & ~first}
    return model, {key: (inputs[rows], labels[rows]) for key, rows in {**parts, "unseen": ~seen}.items()}


@pytest.mark.parametrize(
    ("given", "options", "expected"),
    [
        (("class", "others", None), {}, ("classes", "cupid")),
        (("class", "others", "unseen"), {}, ("classes", "cupid")),
        (("class", None, "unseen"), {"request": "classes"}, ("classes", "cupid")),
        (("few", "rest", None), {}, ("samples", "auto")),
        (("few", None, "unseen"), {"method": "cupid"}, ("samples", "cupid")),
        (("class", "others", None), {"request": "samples"}, ("samples", "auto")),
    ],
)
def test_the_data_tells_the_kind_of_request(clusters, given, options, expected):
    model, data = clusters
    forget, retain, validation = map(data.get, given)
    done = unlearn(model, forget, retain, validation=validation, **options)
    assert (done.request, done.method) == expected
    assert done.retain_accuracy_before > 0.9
    assert f"from {done.retain_accuracy_before:.1%} to {done.retain_accuracy_after:.1%}" in done.outcome


@pytest.mark.parametrize(
    ("given", "options", "remedy"),
    [
        (("few", None, None), {"request": "samples"}, "Pass the rest of the training data"),
        (("few", None, "unseen"), {}, "Pass the rest of the training data"),
        (("few", "rest", None), {"method": "cupid"}, r"Pass validation=\(inputs, labels\)"),
        (("few", "rest", None), {"method": "retrain"}, "recipe: retrain needs"),
        (("few", "rest", None), {"request": "people"}, "'classes' or 'samples'"),
        (("few", "rest", None), {"recipe": {"epoch": 3}}, "Did you mean 'epochs'"),
        (("few", "rest", None), {"recipe": {"flip": True}}, "are for images"),
        (("few", "rest", None), {"recipe": {"start": "imagenet"}}, "Give the pretrained module"),
    ],
)
def test_what_cannot_work_is_refused_with_the_remedy(clusters, given, options, remedy):
    model, data = clusters
    forget, retain, validation = map(data.get, given)
    with pytest.raises(InputError, match=remedy):
        unlearn(model, forget, retain, validation=validation, **options)


def test_retained_data_that_holds_the_forgotten_samples_is_refused(clusters):
    model, data = clusters
    whole = tuple(map(torch.cat, zip(data["class"], data["others"], strict=True)))
    with pytest.raises(InputError, match="holds 100 of the 100 samples of forget"):
        unlearn(model, data["class"], whole)
    some = unlearn(model, data["few"], tuple(part[10:] for part in whole), method="auto", request="classes")
    assert "copies of 13 forgotten samples" in some.warnings[0] and (some.forgotten, some.exact) == (False, False)


@pytest.mark.parametrize("method", ["auto", "retrain"])
@pytest.mark.parametrize("kept", ["frozen layer", "stored matrix"])
def test_what_may_hold_the_data_stays_and_is_not_called_exact(clusters, method, kept):
    model, data = deepcopy(clusters[0]), clusters[1]
    if kept == "frozen layer":
        model[0].requires_grad_(False)
    else:
        model[0].register_buffer("bank", data["few"][0])
    done = unlearn(model, data["few"], data["rest"], method=method, recipe={"epochs": 20, "learning_rate": 0.02})
    assert (done.exact, done.forgotten, done.damaged) == (False, None, False)
    assert torch.equal(done.model[0].weight, model[0].weight) == (kept == "frozen layer")


def test_a_handful_of_validation_samples_confirm_nothing(clusters):
    model, data = clusters
    done = unlearn(model, data["few"], data["rest"], validation=tuple(part[:3] for part in data["unseen"]))
    assert done.forgotten is None and "on only 3 samples" in done.outcome


def test_a_weak_recipe_does_not_excuse_the_damage_to_a_checkpoint(shared_home):
    good = Store().runs.files(run("cupid-fashion", {**FULL, "audit.level": "quick"}).id).arrays_path("original")
    changes = {"model.checkpoint": str(good), "recipe.learning_rate": 1e-7, "method.name": "retrain"}
    summary = run("cupid-fashion", {**TOY, **changes, "forget.fraction": 0.1}).summary
    assert summary["forgotten"] is not True and summary["damaged"] is not False


def test_what_the_original_never_knew_is_not_called_forgotten():
    assert class_gone(0.02, 0.02, np.empty(0), load_spec({}).method, None).holds is None
    same = dict.fromkeys(text_measures(None)) | {
        "forget_success": 1.0,
        "forget_damage": 0.0,
        "retain_accuracy": 0.9,
        "retain_rouge": 0.9,
        "retain_damage": 0,
    }
    assert text_outcome(same, same, {"kept": 100}).forgotten is None


def test_with_a_recipe_it_retrains(clusters):
    model, data = clusters
    done = unlearn(model, data["few"], data["rest"], method="retrain", recipe={"epochs": 20, "learning_rate": 0.02})
    assert (done.forgotten, done.exact) == (True, True)


def test_with_nothing_else_it_aims_as_for_a_class_and_confirms_nothing(clusters):
    model, data = clusters
    done = unlearn(model, data["class"], settings={"learning_rate": 0.02})
    assert done.traces["forget_accuracy"][-1] <= 0.05
    assert (done.forgotten, done.damaged, done.retain_accuracy_after) == (None, None, None)
    assert "damage could not be measured" in done.outcome and "as for a class" in done.outcome


def test_a_wrecked_model_has_not_forgotten(clusters):
    model, data = clusters
    settings = {"learning_rate": 0.5, "stop": "budget", "steps": 30}
    done = unlearn(model, data["class"], data["others"], method="gradient-ascent", settings=settings)
    assert done.traces["forget_accuracy"][-1] <= 0.05
    assert (done.forgotten, done.damaged) == (False, True)


def test_training_data_that_is_known_by_heart_shows_no_damage():
    torch.manual_seed(0)
    inputs, labels = torch.randn(120, 40), torch.arange(120) % 4
    model = fitted(nn.Sequential(nn.Linear(40, 64), nn.ReLU(), nn.Linear(64, 4)), inputs, labels)
    done = unlearn(model, (inputs[:30], labels[:30]), (inputs[30:], labels[30:]))
    assert (done.retain_accuracy_after, done.forgotten) == (1, None) and "without validation data" in done.outcome


def test_saul_says_when_it_settles_with_the_class_still_known(clusters):
    model, data = clusters
    done = unlearn(
        model, data["class"], data["others"], method="saul", settings={"learning_rate": 0.005, "target": 0.5}
    )
    assert len(done.traces["step"]) < 500 and done.traces["forget_accuracy"][-1] > 0.1
    assert done.forgotten is False and "It settled at step" in done.warnings[0] and "still recognises" in done.outcome


def test_a_collapse_onto_the_common_class_is_damage():
    labels = np.arange(1000) < 40
    found = retained_change("accuracy", np.ones(1000, bool), ~labels, labels)
    assert found.holds is False and "rarer classes" in found.words


@pytest.mark.parametrize(
    ("before", "after", "gone"), [(0.9, 0.52, True), (0.9, 0.7, False), (0.9, 0.3, False), (0.55, 0.55, None)]
)
def test_samples_are_gone_only_if_the_attack_could_have_found_them(before, after, gone):
    assert samples_gone(Leak(before, 0.06), Leak(after, 0.06)).holds is gone


@pytest.mark.parametrize(
    ("changes", "forgotten"),
    [
        ({}, True),
        ({"forget_success": 0.0, "forget_damage": 1.0}, False),
        ({"retain_accuracy": 0.5}, False),
        ({"retain_damage": 0.3}, False),
        ({"retain_accuracy": None, "retain_rouge": None}, None),
    ],
)
def test_text_is_forgotten_only_if_the_answers_say_so(changes, forgotten):
    before = dict.fromkeys(text_measures(None)) | {
        "forget_success": 0.0,
        "forget_damage": 0.0,
        "retain_accuracy": 0.9,
        "retain_rouge": 0.95,
        "retain_damage": 0.0,
    }
    assert text_outcome(before, {**before, "forget_success": 1.0, **changes}, {"kept": 200}).forgotten is forgotten


@pytest.mark.parametrize(
    ("changes", "forgotten", "words"),
    [
        ({"method.name": "none"}, False, "Not forgotten: it still recognises"),
        ({"method.name": "head-only"}, True, "Forgotten: it recognises 0%"),
        ({"method.name": "head-only", "audit.level": "full"}, False, "the audit can still tell it"),
        ({"method.name": "none", "forget.fraction": 0.1}, None, "too weak here"),
        ({"method.name": "auto", "forget.fraction": 0.1}, True, "trained again without"),
        (
            {"method": {"name": "gradient-ascent", "stop": "budget", "steps": 30, "learning_rate": 0.1}},
            False,
            "damaged",
        ),
    ],
)
def test_a_run_without_retrained_models_has_an_outcome(shared_home, changes, forgotten, words):
    references = {} if "audit.level" in changes else {"reference.seeds": 0}
    result = run("cupid-fashion", {**FULL, "audit.level": "quick", **references, **changes})
    before, after = (result.metrics[role]["retain_accuracy"] for role in ("original", "unlearned"))
    assert result.summary["forgotten"] is forgotten and words in result.summary["outcome"]
    assert f"retained accuracy went from {before:.1%} to {after:.1%}" in result_text(result).splitlines()[2]


def test_both_tables_of_a_comparison_say_who_never_forgot(shared_home):
    table = {"compare.methods": ["none", "head-only"], "compare.terms": "own", "compare.seeds": 1}
    result = run("compare-fashion", {**TOY, **table})
    for columns in ("cupid", "field"):
        assert leaderboard_table(result, "own", columns)["Forgot"].tolist() == ["", "0 of 1", "1 of 1"]


@pytest.mark.parametrize("forget", [{"fraction": 0.1}, {"groups": ["a"]}, {"ids": ["a"]}, {"subjects": ["a"]}])
def test_a_spec_by_samples_defaults_to_auto(forget):
    spec = load_spec({"forget": forget})
    assert spec.method.name == load_spec({"kind": "tune", "forget": forget}).subject().method.name == "auto"
    assert load_spec({"forget": forget}, {"forget.classes": ["Bag"]}).method.name == "cupid"
    assert load_spec({"forget": forget, "method": {"name": "cupid"}}).method.name == "cupid"


def test_a_run_of_the_first_releases_auto_can_be_repeated():
    old = {"name": "auto", "budget": 0.18, "depth": 0.6, "teacher_weight": 0.8, "hard_repeats": 10.0}
    with pytest.raises(InputError, match="a new method has replaced"):
        load_spec({"method": old})
    assert load_spec(with_todays_methods({"method": old})).method.label() == "Auto"


def test_a_class_is_not_gone_while_its_other_samples_are_recognised():
    model, inputs = torch.nn.Linear(2, 2, bias=False), torch.eye(2)
    model.weight.data = torch.tensor([[0.1, 5.0], [0.0, 0.0]])
    forget, other = ((inputs[[row] * 4], [0] * 4) for row in (0, 1))
    done = unlearn(model, forget, validation=other, request="classes", method="delete", settings={"learning_rate": 0.1})
    assert done.forgotten is False and "0% of the forgotten data, but still 4 of 4 other samples" in done.outcome


@pytest.mark.parametrize(("retain", "method"), [("others", "auto"), (None, "cupid")])
def test_a_class_of_a_fine_tuned_model_is_forgotten_with_the_retained_data_if_it_is_given(clusters, retain, method):
    model, data = clusters
    start = {name: torch.randn_like(weight) / 10 for name, weight in model.state_dict().items()}
    assert unlearn(model, data["class"], data.get(retain), recipe={"start": start}).method == method


@pytest.mark.parametrize("verdict", ["remembered", "hidden"])
def test_an_audit_overrules_a_method_unless_its_model_never_saw_the_data(verdict):
    exact, other = (
        with_verdict(Outcome(EXACT, Check(True, "intact")), verdict, "references", exact=each).gone
        for each in (True, False)
    )
    assert (exact.holds, other.holds) == (True, False)
    assert exact.words.endswith("comes from chance or from the way of training")


@pytest.mark.parametrize(("retain", "method"), [("others", "saul"), ("rest", "cupid"), (None, "cupid")])
def test_a_network_that_may_be_fine_tuned_has_its_other_classes_guarded_if_they_are_given(clusters, retain, method):
    dense, data = clusters
    model = nn.Sequential(nn.Unflatten(1, (6, 1)), nn.Conv1d(6, 6, 1), nn.Flatten(), dense)
    assert unlearn(model, data["class"], data.get(retain), request="classes", settings={"steps": 1}).method == method


@pytest.mark.parametrize("hidden", [[], [64], [128, 64]])
def test_a_dense_network_from_elsewhere_forgets_a_class_at_the_default_rate(hidden):
    torch.manual_seed(0)
    inputs, labels = map(torch.tensor, load_digits(return_X_y=True))
    inputs, widths = ((inputs - inputs.mean(0)) / (inputs.std(0) + 1)).float(), [64, *hidden, 10]
    layers = [each for sizes in pairwise(widths) for each in (nn.Linear(*sizes), nn.ReLU())][:-1]
    model, is_gone = fitted(nn.Sequential(*layers), inputs, labels, 200, 0.01), labels == 5
    done = unlearn(model, *((inputs[side], labels[side]) for side in (is_gone, ~is_gone)))
    assert (done.forgotten, done.warnings) == (True, [])
