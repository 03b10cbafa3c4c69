import json

import numpy as np
from playwright.sync_api import expect

from tests.heads import write_table
from tests.support import TOY_HEADS
from unlearn_core import open_ledger, run


def test_the_source_free_and_certified_screens(new_tab, store, tmp_path):
    scaling, stream, removal = (
        run(preset, TOY_HEADS[preset]) for preset in ("certified-scaling", "certified-stream", "source-free-fashion")
    )
    tab = new_tab("source_free")
    expect(tab.metric("Distance to retraining")).to_have_text(f"{removal.summary['distance_ratio']:.2f}")
    tab.sees("stopped with hindsight")
    tab.pick("Hessians")
    expect(tab.main.locator(".hm")).to_have_count(4)
    tab.pick("The paper's bound")
    tab.sees("Measured gradient norm")
    tab.pick("Sweeps")
    tab.sees("This run has no sweeps")

    tab.unfold("Change the data or the settings")
    tab.fill("Penalty λ", 0)
    tab.sees("set it above 0")
    tab.toggle("Only my weights and the forget set")
    table = write_table(tmp_path / "forget.csv", rows=30)
    table.assign(label=table["label"].str[-1]).to_csv(tmp_path / "forget.csv", index=False)
    np.save(tmp_path / "head.npy", np.eye(3, 5))
    tab.upload("source_free-weights", tmp_path / "head.npy")
    tab.upload("data-source", tmp_path / "forget.csv")
    tab.fill("Rows trained on", 400)
    tab.launch()
    tab.sees("nothing can be compared with retraining")
    tab.sees("The weights moved by")

    tab.visit("Certified")
    expect(tab.metric("Measured, off by")).to_have_text(f"{scaling.summary['trade_off_gap']:.3f}")
    expect(tab.metric("As (ε, δ)")).to_contain_text("3.15")
    tab.main.get_by_role("slider").press("ArrowRight")
    expect(tab.metric("As (ε, δ)")).to_contain_text("3.39")
    tab.sees(f"{scaling.summary['slopes']['gaussian'][0]:.2f} (paper: ")
    tab.pick("On the deleted rows")
    tab.sees("UED is the mean")
    tab.pick("A stream of requests")
    tab.sees(f"8 of {stream.summary['requests']}")
    tab.sees_charts(2)

    for page, words in {
        "Compare": "on a linear head",
        "Runs": "8 certified deletions",
        "Home": "Explore this run",
    }.items():
        tab.visit(page)
        tab.sees(words)


def test_a_deletion(new_tab, store, tmp_path):
    write_table(tmp_path / "people.csv")
    tab = new_tab("ledger")
    tab.fill("Name", "people")
    tab.upload("ledger-data", tmp_path / "people.csv", field_stays=True)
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
    tab.press("Find the rows")
    tab.press("Delete for good")
    tab.sees("The ledger 'people' was asked for 2 ids: person-001, person-002. Request 1 deleted 2 rows")
    tab.main.get_by_label("Ids to delete").fill("person-002")
    tab.press("Find the rows")
    expect(tab.dialog).to_contain_text("deleted before")
    tab.close_dialog()
    expect(tab.metric("Rows left")).to_have_text("118")
    with tab.page.expect_download() as download:
        tab.press("Certificate")
    assert json.loads(download.value.path().read_text(encoding="utf-8")) == open_ledger("people").certificate()
    tab.press("Verify")
    tab.sees("Verified: the record of 1 request holds")

    record = store.ledgers / "people/ledger.json"
    record.write_text(
        record.read_text(encoding="utf-8").replace('"rows_deleted": 2', '"rows_deleted": 9'), encoding="utf-8"
    )
    tab.press("Verify")
    tab.sees("The record of request 1 was edited")
