"""Repairs, the user's own checks and the command `suspects`, from specs."""

import json

import pandas as pd
import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from tests import planted
from tests.support import TOY, TOY_BACKDOOR, coloured_classes, set_flags, write_files
from unlearn_core import InputError, run
from unlearn_core.cli.main import main
from unlearn_core.data.request import resolve_request
from unlearn_core.models.devices import CPU
from unlearn_core.models.task import labels_of
from unlearn_core.problems.classification.problem import open_classification
from unlearn_core.problems.classification.validation import outline
from unlearn_core.problems.recorder import Recorder
from unlearn_core.runs.registry import validate
from unlearn_core.spec.loading import load_spec
from unlearn_core.store.home import Store
from unlearn_core.store.memory import MemoryFolder
from unlearn_core.store.run_files import exported_ids
from unlearn_core.store.workspace import StoreWorkspace
from unlearn_core.teaching.classroom import limits

POISONED = [f"r{row}" for row in planted.POISONED]


@pytest.fixture
def spec(tmp_path):
    return planted.write_tables(tmp_path) | {
        "forget": {"ids": POISONED[:12], "reason": "bad-data"},
        "reference": {"seeds": 1},
    }


def test_a_table_s_backdoor_goes_and_a_further_request_does_not_bring_it_back(spec, store, tmp_path):
    result = run(spec)
    rates = {role: metrics["triggered_bad_label"] for role, metrics in result.metrics.items()}
    assert (rates["original"] > 0.9, rates["retrained"] > 0.9, rates["unlearned"] < 0.05) == (True, True, True)
    assert result.metrics["unlearned"]["triggered_accuracy"] > 0.9
    assert (result.summary["verdict"], set(result.metrics["unlearned"])) == ("repaired", set(result.measures))
    files = store.runs.files(result.id)
    assert not set(exported_ids(files, "retain").split()) & set(POISONED)
    assert len(exported_ids(files, "added").split()) == result.summary["added_samples"]

    page = result.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert ("Verdict: repaired" in page, "(the target)" in page) == (True, False)
    with pytest.raises(InputError, match="it is a repair"):
        result.record(tmp_path / "record.html")

    further = {"model": {"run": result.id}, "forget": {"fraction": 0.1}, "evaluation": spec["evaluation"]}
    assert run(further | {"reference": {"seeds": 0}}).metrics["unlearned"]["triggered_accuracy"] > 0.9


def test_a_report_does_not_name_corrected_samples(spec, tmp_path):
    result = run(spec, {"forget": {"reason": "bad-data", "labels": {"r590": "cat"}}, "method.name": "none"})
    assert result.spec["forget"]["ids"] == ["r590"]
    assert "r590" not in result.report(tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_method_with_a_stop_rule_needs_no_validation_data_like_the_bad_samples():
    result = run("repair-backdoor", {**TOY_BACKDOOR, "method.name": "gradient-ascent", "reference.seeds": 0})
    assert result.traces["forget_accuracy"][-1] < result.traces["forget_accuracy"][0] == 1


def test_a_relabelled_sample_can_still_be_erased(spec):
    repair = run(spec, {"forget.labels": {"r10": "cat"}, "reference.seeds": 0})
    further = {"forget": {"ids": ["r10"]}, "reference": {"seeds": 0}}
    erasure = run(further | {"model": {"run": repair.id}})
    assert (erasure.summary["forget_samples"], erasure.summary["exact"]) == (1, True)
    with pytest.raises(InputError, match="already forgotten"):
        run(further | {"model": {"run": erasure.id}})


def test_a_further_request_keeps_the_corrected_labels(spec):
    true = planted.frame_of(*planted.triggered(len(POISONED), 1))["label"]
    repair = run(
        spec,
        {"forget": {"reason": "bad-data", "labels": dict(zip(POISONED, true, strict=True))}, "method.name": "none"},
    )
    further = load_spec({"model": {"run": repair.id}, "forget": {"ids": ["r0", "r1"]}, "reference": {"seeds": 0}})
    further = validate(further, workspace := StoreWorkspace(Store()))
    problem = open_classification(further, workspace, CPU, Recorder(MemoryFolder()), None)
    retain = problem.method_data(repair.model("unlearned"), problem.request).retain
    assert len(retain) == len(problem.request.retain) + len(POISONED) - 1
    assert [problem.data.classes[label] for label in labels_of(retain)[1 - len(POISONED) :]] == true.tolist()[1:]


def test_a_set_that_shows_another_fault_than_the_listed_samples_is_not_passed_over(spec):
    table = pd.read_csv(spec["data"]["source"])
    flipped = table[table["id"].isin([f"r{row}" for row in range(601, 631)])]
    table.loc[flipped.index, "label"] = flipped["label"].map({"cat": "dog", "dog": "fox", "fox": "cat"})
    table.to_csv(spec["data"]["source"], index=False)
    result = run(spec, {"forget.ids": flipped["id"].tolist(), "method.name": "retrain", "reference.seeds": 0})
    assert result.summary["verdict"] == "unrepaired"
    assert "the error on the set 'triggered'" in result.summary["outcome"]


def test_two_known_samples_lead_to_more_wherever_the_cut_has_put_them(spec, store, tmp_path, capsys):
    (path := tmp_path / "spec.toml").write_text(tomli_w.dumps(spec), encoding="utf-8")
    untrained = exported_ids(store.runs.files(run(spec | {"forget": {}, "kind": "suspects"}).id), "test").split()
    known = sorted(set(untrained) & set(POISONED))[:2]
    assert main(["suspects", str(path), "--like", *known, "--json"]) == 0
    found = {each["id"] for each in json.loads(capsys.readouterr().out)["suspects"]}
    assert (set(known) <= found, len(found & set(POISONED)) > 15) == (True, True)


def test_a_comparison_and_a_study_go_by_the_user_s_set(spec, capsys):
    compared = run(spec, {"kind": "compare", "compare.seeds": 1, "compare.terms": ["own"]})
    verdicts = {row["name"]: row["verdicts"] for row in compared.summary["table"]}
    assert (list(verdicts), verdicts["auto"], verdicts["retrain"]) == (
        ["auto", "potion", "retrain"],
        ["repaired"],
        ["unrepaired"],
    )
    assert main(["table", compared.id]) == 0
    printed = capsys.readouterr().out
    assert ("Bad label on triggered" in printed, "(a baseline)" in printed) == (True, True)
    assert compared.figure("trade-offs").data

    tune = {"search": "grid", "space": {"share": [1e-4, 0.2]}, "objectives": ["triggered_bad_label"], "confirm": 1}
    study = run(spec, {"kind": "tune", "method.name": "potion", "tune": tune})
    assert (study.spec["tune"]["objectives"], study.summary["chosen"]["settings"]) == (
        ["min triggered_bad_label"],
        {"share": 0.2},
    )


def test_an_erasure_is_scored_on_a_folder_with_one_class(tmp_path, capsys):
    images = coloured_classes(["cat", "dog", "fox"], 12)
    write_files(tmp_path / "photos", images)
    write_files(
        tmp_path / "more", {name.replace("fox", "Fox"): each for name, each in images.items() if "fox/" in name}
    )
    values = {"data": {"source": str(tmp_path / "photos"), "image_size": 8}, "forget": {"classes": ["fox"]}}
    values |= {"evaluation": {"sets": {"foxes": str(tmp_path / "more")}}, "recipe": {"epochs": 30}}
    result = run(values, {"reference.seeds": 1, "method.name": "retrain"})
    assert [metrics["foxes_accuracy"] for metrics in result.metrics.values()] == [1, 0, 0]
    assert main(["table", result.id]) == 0
    assert "Accuracy on foxes" in capsys.readouterr().out


@pytest.mark.parametrize("use_groups", [True, False])
def test_a_shortcut_is_lessened_and_nothing_is_forgotten(use_groups, store):
    toy = {**TOY, "data.train_per_class": 400, "data.aligned_share": 0.98, "recipe.epochs": 2}
    result = run("repair-shortcut", {**toy, "forget.use_groups": use_groups})
    before, after = result.metrics["original"], result.metrics["unlearned"]
    assert after["conflicting_accuracy"] > before["conflicting_accuracy"] + 0.1
    assert after["aligned_accuracy"] > before["aligned_accuracy"] - 0.03
    assert ("sharpest" in result.summary["account"], result.references) == (not use_groups, [])
    assert exported_ids(store.runs.files(result.id), "forget") == ""


def test_the_command_goes_from_wrong_answers_to_a_list_that_a_repair_takes(tmp_path, capsys, store):
    flags, out = set_flags(TOY_BACKDOOR), tmp_path / "ids.txt"
    assert main(["suspects", "repair-backdoor", *flags, "--wrong", "triggered:", "--top", "10", "--out", str(out)]) == 0
    assert "Wrote 10 ids" in capsys.readouterr().out
    assert main(["suspects", "suspects-backdoor", *flags, "--like", str(out), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    groups = store.runs.files(found["run"]).read_table("suspects").set_index("id")["group"]
    assert set(groups[out.read_text().split()]) <= {"poisoned", "reported"}
    assert len(found["suspects"]) > 10
    result = run("repair-backdoor", {**TOY_BACKDOOR, "forget.ids": str(out), "reference.seeds": 0})
    assert result.summary["verdict"] == "repaired"
    assert main(["suspects", "suspects-backdoor", *flags, "--wrong", "nobody"]) == 2
    assert "--wrong: the data lacks 1 id" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"forget.classes": ["cat"]}, "To remove a class, use 'erasure'"),
        ({"forget.labels": {"r1": "cat"}}, "'r1' is not one of the training samples that the request calls bad"),
        ({"forget.labels": {"r0": "cow"}}, "forget.labels: the training data has no class cow"),
        ({"forget.labels": {"r0": "fox"}}, "have that label already: r0"),
        ({"forget.labels": ["cat"]}, "should be a file's path, or a table"),
        ({"forget.labels": {"r0": "cat"}, "forget.reason": "erasure"}, "forget.labels: corrects bad data"),
        ({"forget": {"reason": "shortcut", "ids": ["r0"]}}, "keeps every sample and class"),
        ({"forget.use_groups": False}, "is for forget.reason = 'shortcut'"),
        ({"method.name": "balanced-head"}, "does not work for forget.reason = 'bad-data'"),
        ({"audit.level": "full", "audit.shadows": 4}, "tests an erasure"),
        ({"kind": "tune", "forget": {"reason": "shortcut"}, "evaluation": {}}, "a study of a shortcut needs a set"),
        ({"evaluation.sets": {"my set": "x"}}, "cannot call a set 'my set'"),
        ({"evaluation.sets": {"retain": "x"}}, "cannot call a set 'retain'"),
        ({"evaluation.sets": "x"}, "should give a path for each name"),
        ({"evaluation.sets.triggered": "absent.csv"}, "evaluation.sets: triggered: .*absent.csv should be one file"),
        ({"evaluation.sets.triggered": "fashion-triggered"}, "goes with the built-in data"),
    ],
)
def test_a_wrong_spec_is_refused_before_any_training(spec, store, overrides, message):
    with pytest.raises(InputError, match=message):
        validate(load_spec(spec, overrides), StoreWorkspace(store))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="c"), "has no column 'c'"),
        (lambda table: table.drop(columns="label"), "has no column 'label'"),
        (lambda table: table.assign(label="cow"), "has no class cow"),
        (lambda table: table.assign(c="many"), "should hold numbers: c"),
        (lambda table: table.assign(label=""), "has a label"),
    ],
)
def test_a_set_that_does_not_fit_is_refused_by_name(spec, store, change, message):
    path = spec["evaluation"]["sets"]["triggered"]
    change(pd.read_csv(path)).to_csv(path, index=False)
    with pytest.raises(InputError, match=f"^evaluation.sets: triggered: .*{message}"):
        validate(load_spec(spec), StoreWorkspace(store))


@given(
    labels=st.dictionaries(st.sampled_from(POISONED[:12]), st.sampled_from(["cat", "dog", ""]), min_size=2),
    headings=st.sampled_from([("id", "label"), ("ID", "New label"), ("sample_id", "Class")]),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    is_reversed=st.booleans(),
    spelling=st.sampled_from([str.lower, str.upper, " {} ".format]),
)
def test_corrected_labels_are_read_however_they_are_saved(
    spec, store, tmp_path, labels, headings, separator, encoding, is_reversed, spelling
):
    table = pd.DataFrame({headings[0]: list(labels), headings[1]: [spelling(each) for each in labels.values()]})
    table.iloc[:, :: -1 if is_reversed else 1].to_csv(
        path := tmp_path / "fixed.csv", sep=separator, encoding=encoding, index=False
    )
    loaded = load_spec(spec, {"forget": {"reason": "bad-data", "labels": str(path)}})
    data = outline(loaded, StoreWorkspace(store)).data
    request = resolve_request(loaded.forget, data, 0)
    assert sorted(data.ids[request.forget]) == sorted(labels)
    assert {data.ids[row]: data.classes[label] for row, label in request.so_far.relabelled.items()} == {
        name: label for name, label in labels.items() if label
    }


def test_a_visitor_may_use_the_built_in_set_and_no_file():
    preset = load_spec("repair-backdoor")
    assert limits.is_within(preset.to_dict())
    for overrides in ({"evaluation.sets.mine": "secret.csv"}, {"forget.labels": "secret.csv"}):
        values = load_spec("repair-backdoor", overrides).to_dict()
        assert (limits.is_within(values), limits.is_built_in(values)) == (False, False)
