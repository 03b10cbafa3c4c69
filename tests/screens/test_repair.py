"""Every screen on the runs of a repair, and the forms that ask for one."""

import pytest

from tests import planted
from tests.screens.in_process import SCREENS
from tests.support import TOY, TOY_BACKDOOR
from unlearn_core import run

COMPARED = {"kind": "compare", "compare.seeds": 1, "compare.terms": ["own"]}
RUNS = {
    "suspects": ("suspects-backdoor", TOY_BACKDOOR),
    "bad data": ("repair-backdoor", TOY_BACKDOOR),
    "shortcut": ("repair-shortcut", TOY),
    "compared shortcut": ("repair-shortcut", {**TOY, **COMPARED}),
}
ON_CLASSIFIERS = ["Home", "Setup", "Forget", "Compare", "Audit", "Runs", "Suspects", "Sharpness", "Pathways", "Replay"]
ON_CLASSIFIERS += ["Landscape", "Attribution", "Multiplier", "Trade-offs", "Tune", "Storage"]


@pytest.mark.parametrize("name", RUNS)
def test_every_screen_opens(name, built, new_screen):
    built(*RUNS[name])
    screen = new_screen()
    for title in ON_CLASSIFIERS:
        screen.visit(title)
        assert not screen.all("error"), (SCREENS[title].name, screen.text())
        assert "the target)" not in screen.text()


def test_suspect_rows_become_a_request_with_their_likelier_labels(new_screen, tmp_path):
    spec = planted.write_tables(tmp_path)
    table = planted.frame_of(*planted.rows(900, 0))
    wrong = table.index[table["label"] == "cat"][:20]
    table.assign(label=table["label"].mask(table.index.isin(wrong), "dog")).to_csv(spec["data"]["source"], index=False)
    run(spec | {"kind": "suspects", "reference": {"seeds": 0}})
    screen = new_screen("suspects")
    screen.toggle("Learn them with the likelier labels")
    screen.press("Repair: remove")
    result, _ = screen.forget()
    labels = result.spec["forget"]["labels"]
    assert sum(labels.get(name) == "cat" for name in table["id"][wrong]) >= 10
    assert (result.spec["method"]["name"], result.summary["damaged"]) == ("auto", False)
    screen.visit("Setup")
    screen.sees(f"With {len(labels)} corrected labels")


def test_from_a_selection_to_more_like_it_and_a_wrong_id_is_named(built, new_screen):
    built(*RUNS["suspects"])
    screen = new_screen("suspects")
    screen.press("Find more like these")
    assert screen.field("Samples that are known to be bad").value.startswith("train-")
    screen.sees("Repair: remove")
    screen.fill("Samples that are known to be bad", "nobody")
    screen.sees("the data lacks 1 id of the list: nobody")


def test_setup_asks_for_a_shortcut_or_for_bad_data_with_a_check(built, new_screen, store, tmp_path):
    built("cupid-fashion", TOY)
    screen = new_screen("setup")
    screen.pick("A shortcut")
    screen.visit("Forget")
    assert {"Balanced head", "Reweighted retraining", "CUPID"} - set(screen.field("Method").options) == {"CUPID"}
    assert store.runs.get(screen.launch()).spec["forget"]["reason"] == "shortcut"

    spec = planted.write_tables(tmp_path)
    run(
        {
            **spec,
            "evaluation": {},
            "forget": {"ids": ["r0", "r10", "r20"]},
            "method": {"name": "none"},
            "reference": {"seeds": 0},
        }
    )
    screen = new_screen(f"setup?run={store.runs.newest()[0].id}")
    screen.toggle("These are bad data")
    screen.unfold("Your own checks")
    screen.upload("evaluation-sets", tmp_path / "triggered.csv")
    result, _ = screen.forget()
    assert (result.summary["verdict"], result.metrics["unlearned"]["triggered_bad_label"] > 0.9) == ("unrepaired", True)


def test_a_repeated_shortcut_repair_still_does_without_the_groups(built, new_screen, store):
    built(*RUNS["shortcut"])
    screen = new_screen("setup")
    assert screen.find("Use the data's groups", "toggle").value is False
    screen.visit("Forget")
    assert store.runs.get(screen.launch()).spec["forget"]["use_groups"] is False
