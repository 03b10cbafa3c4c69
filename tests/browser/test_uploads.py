"""Files that travel through the browser, up and down."""

import json

import pytest
import torch
from playwright.sync_api import expect
from safetensors.torch import load

from tests.heads import write_table
from tests.published import save_image_model, save_photographs
from tests.runs.test_own_model import accuracy, their_model, theirs  # noqa: F401 (a fixture)
from tests.support import TOY, change_row, coloured_classes, write_files, zipped
from tests.texts import PAIRS, json_lines
from unlearn_core import open_ledger


@pytest.mark.slow(in_ci=True)
def test_upload_a_zip_and_forget_a_class(open_tab, tmp_path, store):
    files = {**coloured_classes(["ant", "bee", "cat"], count=60), "cat/broken.png": b""}
    tab = open_tab("setup")
    tab.choose("Data", "My own data")
    tab.upload("data-source", zipped(tmp_path / "my photos.zip", files))
    tab.sees("my photos.zip")
    tab.sees("3 classes; 126 training")
    tab.sees("cat/broken.png")
    tab.unfold("Classes, splits and size")
    tab.fill("Image size", 8)
    tab.unfold("How it is trained")
    tab.fill("Epochs", 30)
    result = tab.forget(store)
    assert result.name == "CUPID forgets ant in my photos.zip"
    assert result.metrics["original"]["forget_accuracy"] == 1
    assert result.metrics["unlearned"]["forget_accuracy"] < 0.3


def test_upload_a_checkpoint_forget_a_class_and_take_the_weights_home(open_tab, theirs, store):  # noqa: F811
    model, test, path, spec = theirs
    torch.save({"model": model.state_dict(), "model_ema": their_model().state_dict()}, path)
    tab = open_tab("setup")
    tab.choose("Data", "My own data")
    tab.fill("Folder, archive or table", spec["data"]["source"])
    tab.toggle("From a checkpoint")
    tab.upload("model-checkpoint", path)
    tab.sees("holds averaged (EMA) weights too")
    tab.choose("Weights?", "plain")
    tab.sees("No run has measured this model yet")
    result = tab.forget(store)
    tab.visit("Compare")
    tab.sees("recipe of the retrained models is only assumed")
    weights = tab.download("Unlearned weights").read_bytes()
    model.load_state_dict(load(weights), strict=True)
    assert result.metrics["original"]["forget_accuracy"] == 1
    assert accuracy(model, test, [0]) == result.metrics["unlearned"]["forget_accuracy"] < 0.3

    tab.visit("Forget")
    tab.choose("Method", "Unlearned elsewhere")
    path.with_name("mine.safetensors").write_bytes(weights)
    tab.upload("method-checkpoint", path.with_name("mine.safetensors"))
    scored = tab.launch()
    tab.sees_status("done")
    assert store.runs.get(scored).metrics == result.metrics
    for title in ("Home", "Sharpness", "Pathways", "Multiplier", "Compare", "Trade-offs"):
        tab.visit(title)
    tab.main.get_by_text("The open run's own table").click()
    expect(tab.main.get_by_role("columnheader", name="Mean gap")).to_be_visible()


def test_own_pairs_are_forgotten_and_asked_before_and_after(open_tab, tmp_path):
    markup = "<b>red</b> **x**"
    pairs = [{**PAIRS[0], "answer": markup}, *PAIRS[1:]]
    write_files(tmp_path, {"bad.jsonl": json_lines(pairs[:2]) + b"{oops\n", "hats.jsonl": json_lines(pairs)})
    tab = open_tab("language")
    tab.sees("A small transformer learns")
    tab.unfold("Change the data or the settings")
    tab.fill("Text", tmp_path / "bad.jsonl")
    tab.sees("line 3 of bad.jsonl is not valid JSON")
    tab.upload("text-source", tmp_path / "hats.jsonl")
    tab.sees("12 pairs")
    tab.add("People to forget", "otter")
    tab.choose("Method", "NPO")
    tab.launch()
    expect(tab.sidebar.get_by_text("NPO forgets 1 person")).to_be_visible()
    tab.sees_status("done")
    expect(tab.metric("Accuracy on forgotten data")).to_have_text("0.0%")
    cells = tab.main.locator("table.answers").first.locator("td")
    expect(cells.nth(1)).to_contain_text(f"{markup}True:")

    tab.pick("Ask")
    tab.sees("knows only a few wordings")
    tab.field("Your question").fill(PAIRS[0]["question"])
    tab.press("Ask")
    expect(cells).to_have_count(3)
    expect(cells.nth(0)).to_have_text(markup)
    expect(cells.nth(1)).not_to_have_text(markup)
    expect(cells.locator("b")).to_have_count(0)

    tab.pick("Losses")
    tab.sees("0 of 1 are still memorised")
    tab.visit("Multiplier")
    tab.sees_charts(1)
    tab.visit("Compare")
    tab.sees_charts(1)
    tab.visit("Sharpness")
    tab.sees("The open run is on a language model")


def test_a_ledger_is_made_from_an_upload_and_serves_a_deletion(open_tab, store, tmp_path):
    write_table(tmp_path / "people.csv")
    tab = open_tab("ledger")
    tab.fill("Name", "people")
    tab.upload("ledger-data", tmp_path / "people.csv")
    tab.press("Create the ledger")
    expect(tab.metric("Rows left")).to_have_text("120")
    assert not store.uploads.exists()

    for typed, words in [
        ("person-001, **nobody**", "of the list: **nobody**"),
        ("person-001\nperson-002", "loses 2 rows"),
    ]:
        tab.main.get_by_label("Ids to delete").fill(typed)
        tab.press("Find the rows")
        expect(tab.dialog).to_contain_text(words)
        tab.close_dialog()
    assert open_ledger("people").requests == []
    tab.press("Verify")
    expect(tab.main.get_by_label("Ids to delete")).to_have_value("person-001\nperson-002")
    tab.press("Find the rows")
    with tab.redrawing():
        tab.button("Delete for good").dblclick()
    tab.sees("The ledger 'people' was asked for 2 ids: person-001, person-002. Request 1 deleted 2 rows")
    tab.main.get_by_label("Ids to delete").fill("person-002")
    tab.press("Find the rows")
    expect(tab.dialog).to_contain_text("deleted before")
    tab.close_dialog()
    expect(tab.metric("Rows left")).to_have_text("118")
    with tab.redrawing():
        certificate = tab.download("Certificate")
    assert json.loads(certificate.read_text(encoding="utf-8")) == open_ledger("people").certificate()
    tab.press("Verify")
    tab.sees("Verified: the record of 1 request holds")

    record = store.ledgers / "people/ledger.json"
    record.write_text(
        record.read_text(encoding="utf-8").replace('"rows_deleted": 2', '"rows_deleted": 9'), encoding="utf-8"
    )
    tab.press("Verify")
    tab.sees("The record of request 1 was edited")


def test_a_run_is_exported_and_imported(open_tab, built, store, tmp_path):
    run_id, name = built("cupid-fashion", TOY).id, "![a](b) <img src=x onerror=alert(1)>"
    change_row(store.home, run_id, "name", name)
    tab = open_tab("storage")
    expect(tab.field("The request of")).to_have_value(f"{name} · {run_id}")
    with tab.redrawing():
        exported = tab.download("Export, about").read_bytes()
    before = store.runs.get(run_id)
    store.runs.delete(run_id)
    write_files(tmp_path, {"mine.zip": exported, "cut.zip": exported[:-100]})
    tab.upload("run", tmp_path / "cut.zip")
    tab.sees("Nothing was imported")
    tab.upload("run", tmp_path / "mine.zip")
    tab.sees(f"Imported run {run_id}")
    assert store.runs.get(run_id) == before
    tab.visit("Compare")
    assert tab.run_id == run_id
    expect(tab.sidebar.get_by_text("onerror=alert(1)")).to_be_visible()
    expect(tab.page.locator('img[src="x"], img[src="b"]')).to_have_count(0)


@pytest.mark.slow(in_ci=True)
def test_a_published_model_forgets_a_folder_of_one_class(open_tab, tmp_path, store):
    model, photographs = save_image_model(tmp_path / "model"), save_photographs(tmp_path / "photos" / "tench").parent
    tab = open_tab("setup")
    tab.choose("Data", "My own data")
    tab.fill("Folder, archive or table", photographs)
    tab.sees("The data has only one class")
    tab.choose("Architecture", str(model))
    tab.sees("Unrelated images")
    result = tab.forget(store)
    assert (result.spec["model"]["pretrained"], result.spec["method"]["name"], result.references) == (
        True,
        "delete",
        [],
    )
    tab.visit("Compare")
    tab.sees("stand-in images")
