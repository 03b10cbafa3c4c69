"""The benchmark that defaults are judged by."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from benchmarks.real import __main__ as real
from benchmarks.real import problems, repair
from benchmarks.real.measuring import CONTROLS
from benchmarks.real.references import print_agreement
from benchmarks.real.tables import print_tables
from tests.support import FULL
from unlearn_core.spec.loading import apply_overrides, load_spec

DATA = os.environ.get("UNLEARN_LAB_TEST_DATA")
needs_data = pytest.mark.skipif(not DATA, reason="UNLEARN_LAB_TEST_DATA is not set")


def test_it_goes_on_from_its_record(shared_home, tmp_path, monkeypatch, capsys):
    toy = problems.Problem(
        lambda *_: apply_overrides({}, FULL),
        {"a class": lambda *_: {"classes": ["Sneaker"]}},
        rivals=("short-retrain",),
    )
    monkeypatch.setitem(problems.PROBLEMS, "toy", toy)
    arguments = problems.Place(tmp_path, tmp_path), ["toy"], ["none", "short-retrain"], [0]
    first = real.lines_of(*arguments)
    monkeypatch.setattr(real, "measured", None)
    assert real.lines_of(*arguments).equals(first)
    assert first["method"].tolist() == ["none", "short-retrain"]
    print_tables(first)
    assert "| 0 of 1 | 1 remembered |" in capsys.readouterr().out


def test_the_agreement_counts_catches_only_where_all_references_catch(capsys):
    rows = [
        ("none", "remembered", "inconclusive"),
        ("none", "inconclusive", "remembered"),
        ("retrain", "indistinguishable", "hidden"),
        ("retrain", "indistinguishable", "indistinguishable"),
    ]
    table = pd.DataFrame(rows, columns=["method", "all", "0"]).assign(case="toy")
    print_agreement(table.assign(**{"1": table["all"], "3": table["all"]}))
    assert "| 0 | 1 of 4 | 0 of 1 | 1 of 2 | 1 of 2 (0.10) |" in capsys.readouterr().out


@needs_data
def test_every_request_is_a_spec_that_defaults_to_the_method_for_its_kind(tmp_path):
    place = problems.Place(Path(DATA), tmp_path)
    for name, problem in problems.PROBLEMS.items():
        for request in problem.requests:
            method = load_spec(problems.spec_of(name, request, 0, place)).method.name
            for_a_class = {"intents": "delete", "actions": "auto"}.get(name, "cupid")
            assert method == (for_a_class if request == "a class" else "auto")


@needs_data
@pytest.mark.slow
def test_auto_and_the_controls(tmp_path):
    methods = ["auto", *CONTROLS]
    subprocess.run([sys.executable, "-m", "benchmarks.real", "--work", tmp_path, "--methods", *methods], check=True)
    lines = real.lines_of(problems.Place(Path(DATA), tmp_path), list(problems.PROBLEMS), methods)
    lines["gap"], lines["cleared"] = (
        lines["accuracy"] - lines["retrained_accuracy"],
        lines["verdict"] == "indistinguishable",
    )
    auto = lines[lines["method"] == "auto"]
    gaps = auto.groupby(["problem", "request"])["gap"]
    assert (gaps.mean() >= -(2 * gaps.sem()).clip(lower=0.015)).all() and auto["gap"].min() >= -0.04
    assert "damaged" not in set(auto["verdict"]) and auto["cleared"][auto["has_power"]].mean() >= 0.85
    assert not lines["cleared"][lines["method"].isin(["none", "head-only"])].any()


@pytest.mark.slow
@needs_data
@pytest.mark.parametrize("data", ["photographs", "census"])
def test_a_fifth_of_the_poison_is_enough(data, tmp_path):
    found = repair.backdoor(problems.Place(Path(DATA), tmp_path), data, "patch", 3, "auto", 0.2)
    assert found["original success"] > 70
    assert found["success"] < found["clean success"] + 5
    assert found["accuracy"] > found["clean accuracy"] - 2


@pytest.mark.slow
def test_memorised_wrong_labels_are_found_and_a_shortcut_is_lessened(tmp_path):
    place = problems.Place(tmp_path, tmp_path)
    found, lessened = repair.labels(place, "fashion", 3), repair.shortcut(place, "shortcut", False, 3, "auto")
    assert (found["Memorised %"] > 95, found["Suspects"] > 0.95) == (True, True)
    assert (lessened["gain"] > 10, lessened["aligned"] > -3) == (True, True)
