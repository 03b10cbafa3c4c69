"""Small things that a user meets on the way."""

import pandas as pd
import pytest

from tests.customers import customers, saved
from tests.screens.in_process import carry_out
from tests.support import TOY, submit, toy_spec
from unlearn_core import run
from unlearn_core.plots.traces import multiplier_chart
from unlearn_core.plots.trade_offs import runs_near
from unlearn_core.spec.fields import with_titles


@pytest.mark.parametrize(
    ("word", "term"), [("epsilon", "ε"), ("lambda", "Multiplier"), ("radius", "Radius"), ("TRADES", "TRADES")]
)
def test_the_glossary_finds(word, term, new_screen):
    screen = new_screen("glossary")
    screen.fill("Search", word)
    assert any(f"**{term}**" in each.value for each in screen.all("markdown"))


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Raise the budget or method.learning_rate.", "Raise the budget or “Learning rate”."),
        ("Set method.stop = 'forgotten'.", "Set “Stop when” to 'forgotten'."),
        ("data.source: /my/model.checkpoint or data.table.csv", "“Data”: /my/model.checkpoint or data.table.csv"),
    ],
)
def test_a_message_names_fields_and_leaves_file_names_alone(message, shown):
    assert with_titles(message) == shown


def test_setup_counts_the_runs_splits_and_routine_facts_are_quiet(new_screen, tmp_path, store):
    people = [f"P{number}" for number in range(20) for _ in range(2 + number)]
    table = customers(len(people), customer=people)
    request = {"subjects": [f"P{number}" for number in range(1, 20, 2)]}
    spec = {"data": {"source": str(saved(table, tmp_path / "t.csv"))}, "forget": request, "recipe": {"epochs": 2}}
    result = run(spec, {"method.name": "none", "reference.seeds": 0})
    sizes = store.runs.files(result.id).read_table("splits")["split"].value_counts()
    screen = new_screen("setup")
    screen.sees(f"{sizes['train']} training, {sizes.get('val', 0)} validation and {sizes['test']} test")
    screen.visit("Compare")
    screen.sees("so one was cut from training")
    assert not any("was cut" in each.value for each in screen.all("warning"))

    study = run(spec, {"kind": "tune", "tune.trials": 2, "tune.confirm": 1, "method.name": "finetune"})
    screen.open(f"tune?run={study.id}")
    (cells,) = (each.value.set_index("Measure") for each in screen.all("table"))
    assert cells.loc["Accuracy on forgotten data"].iloc[2] == "same samples"


def test_runs_are_not_found_by_a_specs_keys(new_screen, built):
    built("cupid-fashion", TOY)
    screen = new_screen("runs")
    for word, count in (("sneaker", 1), ("subjects", 0), ("skip_unknown", 0)):
        screen.fill("Search", word)
        screen.sees(f"{count} of 1 runs")


def test_a_run_that_did_not_finish_offers_no_report(new_screen, store):
    carry_out(store, run_id := submit(store, toy_spec({"reference.seeds": 0})))
    store.runs._update(run_id, "status = 'cancelled'")
    assert new_screen("compare").find("Report", "popover").proto.popover.disabled


def test_a_large_overlay_does_not_flatten_the_run(built):
    own = built("cupid-fashion", TOY)
    large = own.model_copy(
        update={"traces": {**own.traces, "forget_loss": [100 * x for x in own.traces["forget_loss"]]}}
    )
    assert [multiplier_chart(own, [other]).layout.yaxis.type for other in (own, large)] == [None, "log"]


def test_a_click_finds_every_run_that_ends_there():
    points = pd.DataFrame({"run": list("abcc"), "x": [0, 0.01, 0, 1], "y": [1, 1, 1, 0], "final": [1, 1, 0, 1]})
    points = points.astype({"final": bool}).assign(is_control=False)
    assert [runs_near(points, "x", "y", *at)["run"].tolist() for at in ((0, 1), (1, 0))] == [["a", "b"], ["c"]]


@pytest.mark.parametrize(("button", "method"), [("Start erasing", "cupid"), ("Start an audit", "external")])
def test_home_leads_to_ones_own_model(button, method, new_screen):
    screen = new_screen()
    screen.press(button)
    screen.sees("Enter a path on this machine")
    screen.sees_in("guide", "Give the data")
    screen.follow("2.")
    assert screen.field("Method").value == method and screen.find("Launch", "button").disabled
