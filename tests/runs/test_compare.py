import io
from concurrent.futures import ThreadPoolExecutor
from statistics import mean, stdev

import pandas as pd
import pytest

from tests.support import TOY, eventually
from unlearn_core import InputError, RunError, run
from unlearn_core.cli.main import main
from unlearn_core.store.home import Store

FAST = {"name": "gradient-ascent", "learning_rate": 1e-3}


def compare(methods, **more):
    return run("compare-fashion", {**TOY, "compare.methods": methods, **{f"compare.{k}": v for k, v in more.items()}})


def test_every_row_is_made_of_real_runs_on_the_stated_terms(shared_home, capsys):
    result, runs = compare([FAST, {"name": "saul", "steps": 60, "learning_rate": 1e-3}, "head-only"]), Store().runs
    assert (result.kind, result.metrics, len(result.references), len(result.summary["table"])) == ("compare", {}, 4, 9)
    assert len(result.summary["runs"]) == 2 * (2 + 3 + 1)  # terms that change nothing share a run
    points = runs.files(result.id).read_table("points")
    for row in result.summary["table"]:
        children = [runs.get(run_id) for run_id in row["runs"]]
        assert [(child.parent, child.spec["seed"]) for child in children] == [(result.id, 0), (result.id, 1)]
        for key in ("retain_accuracy", "attack_auc", "distance_to_retrained"):
            values = [child.metrics["unlearned"][key] for child in children]
            assert (row["mean"][key], row["deviation"][key]) == pytest.approx((mean(values), stdev(values)))
        child = children[0]
        path = points[(points["run"] == child.id) & (points["terms"] == row["terms"])]
        assert path["retain_accuracy"].iloc[0] == child.metrics["original"]["retain_accuracy"]
        assert path["step"].is_monotonic_increasing
        assert path["seconds"].is_monotonic_increasing
        assert row["uses_retain"] == (row["name"] == "saul")
        if row["terms"] == "budget" and not row["is_control"]:
            assert (child.summary["steps"], child.spec["method"]["learning_rate"]) == (2, 1e-4)
        if row["terms"] == "matched" and not row["is_control"]:
            assert child.traces["forget_accuracy"][-2] > 0.05 >= child.traces["forget_accuracy"][-1]

    child = runs.get(result.summary["runs"][0])
    assert run(child.spec).metrics == child.metrics

    assert main(["table", result.id, "--format", "csv"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    by_terms = sorted(result.summary["table"], key=lambda row: result.spec["compare"]["terms"].index(row["terms"]))
    expected = [row["mean"]["retain_accuracy"] for row in by_terms]
    expected.append(mean(entry["retain_accuracy"] for entry in result.references))
    assert table["retain_accuracy_mean"].tolist() == pytest.approx(expected)
    assert main(["table", result.id, "--format", "latex", "--terms", "matched"]) == 0
    latex = capsys.readouterr().out
    assert (latex.isascii(), latex.count(r"\begin{tabular}"), r"learning\_rate" in latex) == (True, 1, True)
    assert main(["show", result.id]) == 0
    assert "Matched forgetting" in capsys.readouterr().out
    assert main(["table", child.id]) == 0
    assert "| Original " in capsys.readouterr().out
    assert main(["table", child.id, "--terms", "matched"]) == 2

    runs.delete(result.id)
    assert not [each for each in runs.newest() if each.parent == result.id]


def test_matched_forgetting_holds_cupid_to_the_same_rule_as_the_rest(shared_home):
    result = compare([{"name": "cupid", "learning_rate": 1e-3}], seeds=1, terms="matched")
    traces = Store().runs.get(result.summary["runs"][0]).traces
    assert "causal_accuracy" not in traces
    assert min(traces["forget_accuracy"][:-1]) > 0.05 >= traces["forget_accuracy"][-1]


def test_a_diverged_method_is_reported_and_the_rest_go_on(shared_home):
    diverging = {**FAST, "learning_rate": 1e30}
    result = compare([diverging, "none"], seeds=1, terms="own")
    assert [row["name"] for row in result.summary["table"]] == ["none"]
    assert "diverged" in result.warnings[0]
    with pytest.raises(RunError, match="Every run"):
        compare([diverging], seeds=1, terms="own")


def test_cancelling_a_comparison_stops_its_child_and_keeps_what_was_finished(store):
    endless = {**FAST, "stop": "budget", "steps": 10**6, "learning_rate": 1e-9}
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(compare, ["none", endless, "head-only"], seeds=1, terms="own")
        child, _, parent = eventually(lambda: len(runs := store.runs.newest()) == 3 and runs)
        store.runs.cancel(parent.id)
        with pytest.raises(RunError, match="cancelled"):
            outcome.result()
    assert [each.status for each in store.runs.newest()] == ["cancelled", "done", "cancelled"]
    assert child.parent == parent.id
    assert len(store.runs.get(parent.id).summary["table"]) == 1


def test_a_method_that_cannot_serve_stops_the_comparison_before_it_starts(store):
    with pytest.raises(InputError, match="head-only needs"):
        run("compare-fashion", {"forget.fraction": 0.1})
    assert store.runs.newest() == []
