import numpy as np
import pytest

from tests.stored import full, runs  # noqa: F401 (fixtures)
from tests.support import change_row, cut_short
from unlearn_core.store.home import Store
from unlearn_core.store.uploads import keep_upload

NAME = "![a](b) <img src=x onerror=alert(1)>"


@pytest.fixture
def store(full, home):  # noqa: F811
    """The first release's, with a stage cache of its own to clear."""
    return Store(home)


def test_looking_after_a_full_store(new_screen, store, runs, home):  # noqa: F811
    change_row(home, runs["unlearn"], "name", NAME)
    cut_short(store.runs.files(runs["explore"]).table_path("splits"))
    upload = keep_upload(store.uploads, "data.csv", b"of nobody")
    store.cache.arrays("logits-1", lambda: {"a": np.ones(1000)})
    screen = new_screen(f"storage?run={runs['unlearn']}")
    screen.sees_heading("Storage")
    screen.sees(f"Run {runs['explore']}: its file splits.parquet has")
    screen.press("Delete")
    screen.press("Delete for good")
    screen.sees(f"Deleted run {runs['explore']}")

    screen.press("Find its samples")
    screen.sees("The ledger 'clothes' still holds")
    screen.sees("Stored models that still saw them")
    menu = screen.field("The request of")
    assert menu.options[menu.index] == f"{NAME} · {runs['unlearn']}"
    screen.press("Purge")
    screen.sees("Purged 1 cached stage")
    store.cache.arrays("logits-2", lambda: {"a": np.ones(1000)})
    screen.press("Clear the caches")
    screen.sees("No result was touched")
    assert store.cache.entries() == [] and upload.exists()
    screen.press("Remove unused uploads")
    screen.press("Remove for good")
    screen.sees("Freed 9 bytes")
