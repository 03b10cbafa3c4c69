import subprocess
import tomllib
from dataclasses import replace
from statistics import mean

import numpy as np
import pytest

from tests.support import (
    TOY,
    TOY_HEADS,
    TOY_STREAM,
    TOY_STUDY,
    coloured_classes,
    eventually,
    figures_of_trials,
    lab_command,
    set_flags,
    write_files,
)
from tests.texts import toy_on_text
from unlearn_core import InputError, RunError, run
from unlearn_core.api.running import estimate_here, resume_here
from unlearn_core.cli.main import main
from unlearn_core.cli.text import result_text
from unlearn_core.data.text.division import on_validation
from unlearn_core.plots.tables import legend
from unlearn_core.problems.classification import problem
from unlearn_core.report.page import report_html
from unlearn_core.runs.tune.resume import trial_spec
from unlearn_core.spec.loading import load_spec
from unlearn_core.store.datasets import read_corpus
from unlearn_core.store.home import Store
from unlearn_core.store.trials import read_trials

UNCONFIRMED = {**TOY_STUDY, "tune.confirm": 0}


def trials_of(result):
    return read_trials(Store().runs.files(result.id)).trials


def test_a_study_chooses_confirms_and_reports(shared_home, capsys):
    result = run("tune-fashion", {**TOY_STUDY, "tune.trials": 6, "tune.confirm": 2})
    summary, store, trials = result.summary, Store(), trials_of(result)
    assert (summary["trials"], result.metrics) == (6, {})
    assert trials[0].settings == {"learning_rate": 1e-3, "retain_weight": 0.95}
    best = max(trial.metrics["retain_accuracy"] for trial in trials if trial.metrics["forget_accuracy"] <= 0.1)
    assert summary["chosen"]["metrics"]["retain_accuracy"] == best
    assert summary["chosen"]["number"] in [each["number"] for each in summary["front"]]

    confirming = [store.runs.get(each) for each in summary["confirmation"]["runs"]]
    assert [(each.spec["seed"], each.parent) for each in confirming] == [(1, result.id), (2, result.id)]
    assert all(summary["chosen"]["settings"].items() <= each.spec["method"].items() for each in confirming)
    for role, figures in summary["confirmed"].items():
        assert figures["retain_accuracy"] == pytest.approx(mean(c.metrics[role]["retain_accuracy"] for c in confirming))
    for text in (report_html(store, result.id), result_text(result)):
        assert "Chosen after 6 trials" in " ".join(text.split()) and "Confirmed, on test" in text

    assert main(["trial", result.id, "3"]) == 0
    full = run(tomllib.loads(capsys.readouterr().out))
    assert full.metrics["unlearned"]["forget_train_accuracy"] == trials[2].metrics["forget_train_accuracy"]
    assert full.provenance["reused"] == ["original", "reference 1", "reference 2"]
    assert f"trial 3 of 6 in study {result.id}" in full.warnings[0]
    assert (
        main(["trial", result.id, "7"]) == main(["resume", full.id]) == main(["resume", result.id, "--trials=2"]) == 2
    )

    again = resume_here(result.id, None)
    assert again.summary == summary and len(store.runs.children(result.id)) == 2


@pytest.mark.parametrize("request_", [{}, {"forget.fraction": 0.2}])
def test_trials_never_touch_test_data(shared_home, monkeypatch, request_):
    first = run("tune-fashion", {**UNCONFIRMED, **request_, "tune.trials": 2})
    inputs_of = problem.inputs_of

    def without_tests(data, *more):
        pixels = np.array(data.inputs)
        pixels[data.splits["test"]] = 0
        return inputs_of(replace(data, inputs=pixels), *more)

    monkeypatch.setattr(problem, "inputs_of", without_tests)
    second = run("tune-fashion", {**UNCONFIRMED, **request_, "tune.trials": 2})
    assert figures_of_trials(second) == figures_of_trials(first)


def test_a_diverged_trial_fails_and_a_hopeless_one_is_pruned(shared_home):
    rates = {"tune.points": [{"learning_rate": rate} for rate in (1e30, 1e-9, 3e-3)], "tune.search": "list"}
    overrides = {**UNCONFIRMED, **rates, "method.name": "cupid", "tune.prune": True, "method.steps": 100}
    del overrides["tune.space"]
    result = run("tune-fashion", overrides)
    trials = trials_of(result)
    assert [trial.state for trial in trials] == ["failed", "pruned", "complete"]
    assert "diverged" in trials[0].reason and trials[1].reason.startswith("At step 25")
    assert (result.status, result.summary["chosen"]["number"]) == ("done", 3)
    with pytest.raises(RunError, match=r"No trial ran to its end.*diverged"):
        run("tune-fashion", {**overrides, "tune.points": rates["tune.points"][:1]})


def test_trials_share_sharpness_and_curvature(store):
    grid = {"tune.search": "grid", "tune.space": {"mask_share": [0.2, 0.8], "learning_rate": [1e-3, 2e-3]}}
    result = run("tune-fashion", {**UNCONFIRMED, **grid, "method.name": "cupid", "tune.require": "forget_accuracy<-1"})
    entries = [path.name.split("-")[0] for path in (store.home / "cache").iterdir() if path.is_dir()]
    assert [entries.count(name) for name in ("training", "sharpness", "curvature")] == [3, 1, 1]
    assert result.summary["trials"] == 4 and "No trial met the goal" in result.warnings[-1]
    assert "by two settings" in report_html(store, result.id)
    with pytest.raises(InputError, match="has them all"):
        resume_here(result.id, 9)


def test_a_grid_is_refined_around_its_earlier_points(shared_home):
    grid = run("tune-fashion", {**UNCONFIRMED, "tune.search": "grid", "tune.trials": 3, "tune.space": "learning_rate"})
    with pytest.raises(InputError, match="next finer grid has 5 points"):
        resume_here(grid.id, 4)
    rates = [trial.settings["learning_rate"] for trial in trials_of(resume_here(grid.id, 8))]
    assert rates == [1e-4, 1e-3, 1e-2, 3.16e-4, 3.16e-3]


@pytest.mark.parametrize("method", ["finetune", "gradient-ascent"])
def test_a_goal_that_needs_no_forgetting_prunes_no_gentle_trial(shared_home, method):
    study = {"kind": "tune", "tune.trials": 2, "tune.confirm": 0, "tune.space.learning_rate": [1e-8, 1e-7]}
    result = run("cupid-fashion", {**TOY, **study, "forget.fraction": 0.1, "method.name": method, "method.steps": 40})
    assert [trial.state for trial in trials_of(result)] == ["complete"] * 2


@pytest.mark.slow(in_ci=True)
def test_a_killed_study_goes_on_as_if_nothing_had_happened(shared_home):
    store, flags = Store(), set_flags({**UNCONFIRMED, "tune.trials": 2000, "note": "to be killed"})
    with subprocess.Popen(lab_command("run", "tune-fashion", *flags)) as process:
        killed = eventually(
            lambda: [r for r in store.runs.newest(9) if r.spec.get("note") and r.active and r.summary.get("trials")]
        )[0]
        with pytest.raises(InputError, match="still under way"):
            resume_here(killed.id, None)
        process.kill()
    kept = trials_of(killed)
    assert store.runs.get(killed.id).status == "interrupted"
    count = max(11, len(kept) + 2)
    resumed = resume_here(killed.id, count)
    assert (resumed.status, resumed.summary["trials"], trials_of(resumed)[: len(kept)]) == ("done", count, kept)
    assert figures_of_trials(resumed) == figures_of_trials(run("tune-fashion", {**UNCONFIRMED, "tune.trials": count}))


def test_cut_splits_stay_for_the_confirmation_and_changed_data_is_noticed(store, tmp_path):
    files = coloured_classes(["red", "green", "blue"], 20)
    own = {"data": {"source": str(write_files(tmp_path / "data", files)), "image_size": 8}, "forget.classes": "red"}
    tune = {"tune.space": {"learning_rate": [1e-3, 1e-2]}, "tune.trials": 5}
    result = run("tune-fashion", {**{k: v for k, v in TOY_STUDY.items() if not k.startswith("data")}, **own, **tune})
    confirming = store.runs.get(result.summary["confirmation"]["runs"][0])
    assert (confirming.spec["seed"], confirming.spec["method_seed"]) == (0, 1)
    assert "only 2 different trials" in " ".join(result.warnings)
    (tmp_path / "data" / "blue/0.png").unlink()
    with pytest.raises(RunError, match="has changed since"):
        resume_here(result.id, 6)
    assert store.runs.get(result.id).summary["confirmed"] == result.summary["confirmed"]
    assert "Confirmed, on test" in report_html(store, result.id)


def test_a_trial_is_the_mean_of_its_seeds_and_classes(shared_home):
    one = {**UNCONFIRMED, "tune.trials": 1}
    both = run("tune-fashion", {**one, "tune.seeds": 2, "tune.classes": ["Sneaker", "Bag"]})
    each = [
        run("tune-fashion", {**one, "seed": seed, "forget.classes": name})
        for seed in (0, 1)
        for name in ("Sneaker", "Bag")
    ]
    figures = [result.summary["chosen"]["metrics"]["distance_to_retrained"] for result in (both, *each)]
    assert figures[0] == pytest.approx(mean(figures[1:]))


def test_a_comparison_tunes_every_method_first_on_another_seed(shared_home):
    methods = [{"name": name, "learning_rate": 1e-3, "steps": 30} for name in ("delete", "gradient-ascent")]
    compare = {"methods": [*methods, "head-only"], "seeds": 1, "terms": "own", "trials": 3}
    overrides = {**TOY, "compare": compare, "tune.objectives": "distance_to_retrained"}
    result, store = run("compare-fashion", overrides), Store()
    studies = [store.runs.get(row["run"]) for row in result.summary["tuning"]]
    assert [(each.summary["trials"], each.spec["seed"]) for each in studies] == [(3, 1)] * 2
    assert [row["method"].endswith(", tuned") for row in result.summary["table"]] == [True, True, False]
    for study, row in zip(studies, result.summary["table"], strict=False):
        assert study.summary["chosen"]["settings"].items() <= store.runs.get(row["runs"][0]).spec["method"].items()
    assert "3 trials on validation data" in legend(result, "cupid")
    repeated = store.runs.get(run("compare-fashion", overrides).summary["tuning"][0]["run"])
    assert trials_of(repeated) == trials_of(studies[0])  # times and all
    assert estimate_here(load_spec("compare-fashion", overrides)).items[0].label == "Tune the methods"


@pytest.mark.parametrize("preset", [*TOY_HEADS, "continual-fashion"])
def test_other_kinds_of_run_are_tuned_on_validation_data(store, preset):
    toy, kind = TOY_HEADS.get(preset, TOY_STREAM), load_spec(preset).kind
    overrides = {**toy, "kind": "tune", "tune": {"of": kind, "trials": 2, "confirm": 1}}
    if kind == "certified-stream":  # its noise takes no seed, and at the preset's ε can make two trials tie
        overrides["certified.epsilon"] = 100.0
    result = run(preset, overrides)
    (first, second), key = trials_of(result), result.spec["tune"]["objectives"][0]
    assert first.state == second.state == "complete" and first.metrics[key] != second.metrics[key]
    assert result.summary["confirmed"]["learnt" if kind == "continual" else "unlearned"][key] > 0
    assert len(store.runs.newest()) == 2 and "Chosen after 2 trials" in report_html(store, result.id)
    assert estimate_here(load_spec(preset, overrides)).seconds > 0
    if kind == "source-free":  # the same weights, on other rows
        full = run(trial_spec(result, 1, store).to_dict())
        assert full.summary[key] == pytest.approx(first.metrics[key])
        assert full.metrics["unlearned"]["retain_accuracy"] != first.metrics["retain_accuracy"]


def test_a_study_on_text_holds_back_replayed_subjects(store, tmp_path):
    study = {"kind": "tune", "tune.trials": 2, "tune.confirm": 1, "method.steps": 8, "reference.seeds": 0}
    result = run("saul-biographies", {**toy_on_text(tmp_path), **study})
    assert [trial.state for trial in trials_of(result)] == ["complete"] * 2
    assert result.summary["chosen"]["original"]["retain_rouge"] > 0.9
    assert (
        result.summary["confirmed"]["unlearned"]["forget_loss"] > result.summary["confirmed"]["original"]["forget_loss"]
    )
    spec = trial_spec(result, None, store)
    assert store.runs.children(result.id)[0].spec["seed"] == spec.seed  # another would cut the text anew
    whole = read_corpus(spec, store).parts
    seen = on_validation(read_corpus(spec, store), spec).parts
    assert seen["kept"] and sorted(seen["kept"] + seen["replayed"]) == sorted(whole["replayed"])
    assert not {*whole["kept"], *whole["unseen"]} & {text for part in seen.values() for text in part}
    assert "Chosen after 2 trials" in report_html(store, result.id)
