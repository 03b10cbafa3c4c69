import numpy as np
from playwright.sync_api import expect

from tests.stored import full, runs  # noqa: F401 (fixtures)
from tests.support import change_row, cut_short
from unlearn_core.store.home import Store
from unlearn_core.store.uploads import keep_upload

NAME = "![a](b) <img src=x onerror=alert(1)>"


def test_looking_after_a_full_store(runs, new_tab, home, tmp_path):  # noqa: F811
    store = Store()
    change_row(home, runs["unlearn"], "name", NAME)
    cut_short(store.runs.files(runs["explore"]).table_path("splits"))
    upload = keep_upload(store.uploads, "data.csv", b"of nobody")
    store.cache.arrays("logits-1", lambda: {"a": np.ones(1000)})
    tab = new_tab(f"storage?run={runs['unlearn']}")
    tab.sees_heading("Storage")
    tab.sees(f"Run {runs['explore']}: its file splits.parquet has")
    tab.press("Delete")
    tab.press("Delete for good")
    tab.sees(f"Deleted run {runs['explore']}")

    tab.press("Find its samples")
    tab.sees("The ledger 'clothes' still holds")
    tab.sees("Stored models that still saw them")
    expect(tab.field("The request of")).to_have_value(f"{NAME} · {runs['unlearn']}")
    tab.press("Purge")
    tab.sees("Purged 1 cached stage")
    store.cache.arrays("logits-2", lambda: {"a": np.ones(1000)})
    tab.press("Clear the caches")
    tab.sees("No result was touched")
    assert store.cache.entries() == [] and upload.exists()
    tab.press("Remove unused uploads")
    tab.press("Remove for good")
    tab.sees("Freed 9 bytes")

    with tab.page.expect_download() as download:
        tab.press("Export, about")
    download.value.save_as(tmp_path / "mine.zip")
    before = store.runs.get(runs["unlearn"])
    store.runs.delete(before.id)
    (tmp_path / "cut.zip").write_bytes((tmp_path / "mine.zip").read_bytes()[:-100])
    field = tab.main.locator(".st-key-upload-run input[type=file]")
    field.set_input_files(tmp_path / "cut.zip")
    tab.sees("Nothing was imported")
    field.set_input_files(tmp_path / "mine.zip")
    tab.sees(f"Imported run {before.id}")
    assert store.runs.get(before.id) == before
    tab.visit("Compare")
    assert tab.run_id == before.id
    expect(tab.sidebar.get_by_text("onerror=alert(1)")).to_be_visible()
    expect(tab.page.locator('img[src="x"], img[src="b"]')).to_have_count(0)
