from collections import Counter

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file
from sklearn.datasets import load_wine

from tests import verdicts
from tests.support import FULL, TOY, lab, people_photos, toy_spec, write_files
from unlearn_core import InputError, run
from unlearn_core.plots.tables import leaderboard_table
from unlearn_core.report.page import report_html
from unlearn_core.runs.inspections.audit_views import complete_views
from unlearn_core.spec.inspections import AUDIT_VIEWS
from unlearn_core.store.home import Store

BRIEF = {**TOY, "audit.level": "full", "audit.references": 3, "method.name": "none"}
OVERFITTING = {**FULL, **verdicts.OVERFITTING, "data.classes": ["Pullover", "Coat", "Shirt"], "forget.fraction": 0.2}


def told(result):
    return {found["test"] for found in result.summary["tests"] if found["tells_unlearned"]}


def test_the_controls_get_their_verdicts(shared_home):
    found = dict(verdicts.results({**FULL, "seed": 0}, ["none", "head-only", "retrain"]))
    assert {label: result.summary["verdict"] for label, result in found.items()} == {
        "none": "remembered",
        "none, with noise": "remembered",
        "wrecked": "damaged",
        "head-only": "hidden",
        "head-only, with noise": "hidden",
        "retrain": "indistinguishable",
    }
    hiding = found["head-only"]
    assert (hiding.metrics["unlearned"]["forget_accuracy"], len(hiding.references)) == (0, 6)
    for test in hiding.summary["tests"][1:]:  # a bias moves none of them
        assert test["unlearned"] == pytest.approx(test["original"], abs=0.002)

    ids = Store().runs.files(hiding.id).read_table("samples")["id"].tolist()
    weights = str(Store().runs.files(hiding.id).arrays_path("unlearned"))
    listed = run("cupid-fashion", {**FULL, "forget.ids": ids, "method.name": "external", "method.checkpoint": weights})
    assert (listed.summary["verdict"], told(listed)) == ("hidden", told(hiding))


def test_a_model_that_says_one_thing_is_damaged(shared_home, tmp_path):
    weights = Store().runs.files(run("cupid-fashion", {**TOY, "method.name": "none"}).id).read_arrays("original")
    save_file({name: np.zeros_like(value) for name, value in weights.items()}, tmp_path / "zero.safetensors")
    outside = {"method.name": "external", "method.checkpoint": str(tmp_path / "zero.safetensors")}
    assert run("cupid-fashion", {**FULL, **outside}).summary["verdict"] == "damaged"


def test_samples_of_a_model_that_overfits_and_shadow_models(shared_home):
    spec = {**OVERFITTING, "data.train_per_class": 100, "recipe.epochs": 25, "audit.shadows": 4}
    kept, exact = (run("cupid-fashion", {**spec, "method.name": name}) for name in ("none", "retrain"))
    assert (kept.summary["verdict"], exact.summary["verdict"]) == ("remembered", "indistinguishable")
    assert {"accuracy_gap", "calibrated", "ulira"} <= told(kept)
    assert exact.traces["step"] == [0, 1]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"reference.seeds": 0, "method.name": "retrain"}, "so it cannot be cleared"),
        ({"forget.fraction": 0.004}, "No test tells even the original"),
    ],
)
def test_inconclusive_says_why(shared_home, changes, reason):
    summary = run("cupid-fashion", {**BRIEF, **changes}).summary
    assert (summary["verdict"], reason in summary["evidence"][0]) == ("inconclusive", True)


def test_references_from_a_worse_recipe_are_no_standard(shared_home):
    good = Store().runs.files(run("cupid-fashion", {**FULL, "audit.level": "quick"}).id).arrays_path("original")
    spec = {**BRIEF, "audit.references": 5, "model.checkpoint": str(good), "recipe.learning_rate": 1e-7}
    summary = run("cupid-fashion", spec).summary
    assert (summary["verdict"], "clearly weaker" in summary["evidence"][0]) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("changes", "count"),
    [
        ({"audit.level": "quick"}, 2),
        ({}, 9),
        ({"reference.seeds": 12}, 12),
        ({"reference.seeds": 0}, 0),
        ({"reference.checkpoints": ["a.pt", "b.pt"]}, 7),
        ({"reference.checkpoints": ["a.pt"], "reference.assumed_recipe": True}, 0),
    ],
)
def test_a_full_audit_trains_the_references_that_it_lacks(changes, count):
    assert toy_spec({"audit.level": "full", **changes}).references_to_train() == count


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"audit.shadows": 4}, "part of a full audit"),
        ({"audit.level": "full", "audit.shadows": 5}, "even number"),
        ({"audit.level": "full", "audit.shadows": 4, "method.name": "external", "method.checkpoint": "a"}, "again"),
        ({"audit.level": "ful"}, "'full'"),
    ],
)
def test_a_wrong_audit_is_refused(changes, words):
    with pytest.raises(InputError, match=words):
        toy_spec(changes)


def test_a_lowered_bias_is_found_in_a_small_easy_table(tmp_path):
    load_wine(as_frame=True).frame.rename(columns={"target": "label"}).to_csv(tmp_path / "wine.csv", index=False)
    spec = {"data": {"source": str(tmp_path / "wine.csv")}, "forget": {"classes": "1"}, "seed": 1}
    result = run(spec, {"method.name": "head-only", "audit.level": "full", "recipe.epochs": 20})
    assert (result.summary["verdict"], "separation" in told(result)) == ("hidden", True)


def test_people_are_scored_one_by_one(tmp_path, store):
    photos = str(write_files(tmp_path / "photos", people_photos()))
    spec = {"data": {"source": photos, "image_size": 8}, "forget": {"subjects": ["Person 03", "Person 07"]}}
    result = run(spec, {"method.name": "none", "audit.level": "full", "audit.references": 3, "audit.views": True})
    scores = store.runs.files(result.id).read_table("scores")
    assert set(scores["person"][scores["member"]]) == {"Person 03", "Person 07"}
    assert not set(scores["person"][~scores["member"]]) & {"Person 03", "Person 07"}
    assert store.runs.files(result.id).read_table("backgrounds").empty


@pytest.mark.slow(in_ci=True)
def test_views_are_worked_out_when_asked_for_and_equal_those_of_the_run(shared_home, tmp_path):
    store, names = Store(), [name for view in AUDIT_VIEWS.values() for name in view]
    ids = store.runs.files(run("cupid-fashion", {**BRIEF, "forget.fraction": 0.1}).id).read_table("samples")["id"]
    (listed := tmp_path / "ids.txt").write_text("\n".join(ids), encoding="utf-8")
    lazy, eager = (
        run("cupid-fashion", {**BRIEF, "forget.ids": str(listed), "audit.views": it}) for it in (False, True)
    )
    assert lazy.summary["tests"] == eager.summary["tests"]
    assert not any(store.runs.has_tables(lazy.id, [name]) for name in names)
    assert "This view has not been worked out" in report_html(store, lazy.id)

    listed.unlink()
    assert lab("report", lazy.id, "--out", tmp_path / "report.html").returncode == 0
    assert "Under adversarial noise" in (tmp_path / "report.html").read_text(encoding="utf-8")
    for name in names:
        pd.testing.assert_frame_equal(
            *(store.runs.holding(it.id, name).read_table(name) for it in (lazy, eager)), atol=0.02
        )


def test_a_view_makes_do_with_the_first_retrained_model_once_the_cache_is_cleared(store):
    result = run("cupid-fashion", BRIEF)
    for entry in store.cache.entries():
        store.cache.discard(entry)
    complete_views(store, result.id)
    curves = store.runs.derived(result.id).read_table("relearning")
    assert set(zip(curves["role"], curves["number"], strict=True)) == {
        ("original", 0),
        ("unlearned", 0),
        ("retrained", 1),
    }


def test_a_comparison_lists_verdicts_and_keeps_one_copy_of_shared_models(shared_home):
    table = {"compare.methods": ["none", "head-only"], "compare.terms": "own", "compare.seeds": 1}
    result = run("compare-fashion", {**FULL, **table})
    assert leaderboard_table(result, "own")["Verdict"].tolist() == ["", "1 remembered", "1 hidden"]
    first, second = (Store().runs.files(run_id).arrays_path("retrained") for run_id in result.summary["runs"])
    assert first.samefile(second)


@pytest.mark.slow
@pytest.mark.parametrize("request_form", ["classes", "samples"])
def test_the_controls_on_eighteen_requests(shared_home, request_form):
    methods = ["none", "retrain", *["head-only"] * (request_form == "classes")]
    cases = verdicts.cases(request_form, range(3))
    found = Counter(
        (label, each.summary["verdict"]) for case in cases for label, each in verdicts.results(case, methods)
    )
    assert found["none", "remembered"] == found["none, with noise", "remembered"] == found["wrecked", "damaged"] == 18
    assert found["retrain", "indistinguishable"] >= 15
    if request_form == "classes":
        assert found["head-only", "hidden"] == found["head-only, with noise", "hidden"] == 18
