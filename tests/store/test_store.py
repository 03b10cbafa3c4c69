import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from unlearn_core import InputError, RunError
from unlearn_core.stages import stage_key
from unlearn_core.store.files import Folder
from unlearn_core.store.home import Store
from unlearn_core.store.result import Progress

SPEC = {"kind": "unlearn"}
PROGRESS = Progress(label="Working", done=0, total=1)


def test_a_run_whose_owner_is_gone_was_interrupted(store):
    with store.runs.start(SPEC, "name") as run_id:
        assert Store().runs.get(run_id).status == "running"
    assert Store().runs.get(run_id).status == "interrupted"


def test_a_cancelled_run_cannot_be_claimed(store):
    run_id = store.runs.enqueue(SPEC, "name")
    store.runs.cancel(run_id)
    with store.runs.claim(run_id) as claimed:
        assert not claimed
    assert store.runs.get(run_id).status == "cancelled"


def test_a_running_run_hears_of_a_cancel_and_cannot_be_deleted(store):
    with store.runs.start(SPEC, "name") as run_id:
        assert store.runs.report(run_id, PROGRESS)
        store.runs.cancel(run_id)
        assert not store.runs.report(run_id, PROGRESS)
        with pytest.raises(InputError, match="Cancel it first"):
            store.runs.delete(run_id)


def test_rename_and_delete_touch_one_run(store):
    first, second = (store.runs.enqueue(SPEC, "name") for _ in range(2))
    store.runs.rename(second, "'; DROP TABLE runs; --")
    store.runs.delete(first)
    assert [(run.id, run.name) for run in store.runs.newest()] == [(second, "'; DROP TABLE runs; --")]
    assert not store.runs.files(first).path.exists()


def test_a_name_that_is_cut_shows_it(store):
    names = [store.runs.get(store.runs.enqueue(SPEC, "x" * length)).name for length in (120, 121)]
    assert names == ["x" * 120, "x" * 119 + "…"]


@pytest.mark.parametrize("wanted", ["", "%", "r", "../x"])
def test_an_id_must_pick_out_one_run(store, wanted):
    ids = [store.runs.enqueue(SPEC, "name") for _ in range(2)]
    assert store.runs.get(ids[0]).id == ids[0]
    with pytest.raises(InputError):
        store.runs.get(wanted)


def test_a_newer_format_is_refused_and_left_alone(store):
    with closing(sqlite3.connect(store.home / "lab.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(RunError, match="format 99"):
        Store()


def test_an_unusable_home_names_the_remedy(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(RunError, match="UNLEARN_LAB_HOME"):
        Store(tmp_path / "file" / "home")


def test_a_stage_is_computed_once_and_keeps_its_first_cost(store):
    calls = []

    def fetch(_):
        return store.cache.arrays("key", lambda: calls.append(1) or {"a": np.arange(6).reshape(2, 3).T})

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(fetch, range(4)))
    assert len(calls) == len({result.seconds for result in results}) == 1
    assert results[0].value["a"].tolist() == [[0, 3], [1, 4], [2, 5]]


def test_a_failed_or_damaged_stage_is_computed_again(store):
    with pytest.raises(ZeroDivisionError):
        store.cache.arrays("key", lambda: 1 / 0)
    store.cache.arrays("key", lambda: {"a": np.ones(1)})
    (store.home / "cache" / "key" / "arrays.safetensors").write_bytes(b"cut short")
    assert store.cache.arrays("key", lambda: {"a": np.zeros(1)}).value["a"] == 0


def test_a_key_depends_on_the_inputs_and_not_on_their_order():
    assert stage_key("s", {"a": 1, "b": 2}) == stage_key("s", {"b": 2, "a": 1}) != stage_key("s", {"a": 2, "b": 1})


def test_a_table_is_read_whole_while_a_run_rewrites_it(tmp_path):
    folder, tables = Folder(tmp_path), [pd.DataFrame({"value": np.arange(count) ** 0.5}) for count in (3, 3000)]
    folder.write_table("points", tables[0])
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(lambda: [folder.write_table("points", table) for table in tables * 200])
        while not writing.done():
            assert any(map(folder.read_table("points").equals, tables))
        writing.result()


def test_headlines_find_runs_without_their_results(store):
    specs = [
        {"kind": "unlearn", "method": {"name": "saul"}, "forget": {"classes": ["Straße"]}, "data": {"source": "a"}},
        {"kind": "compare", "method": {"name": "cupid"}, "compare": {"methods": [{"name": "npo"}, {"name": "rmu"}]}},
        {"kind": "tune", "tune": {"of": "continual"}, "model": {"run": "r1"}},
        {"kind": "source-free", "language": {"model": "m"}},
    ]
    ids = [store.runs.enqueue(spec, "Name") for spec in specs]
    with store.runs.start(SPEC, "inside", ids[1]) as child:
        assert store.runs.headlines()[0].id == child
    found = store.runs.headlines(children=False)[::-1]
    assert [each.methods for each in found] == [{"saul"}, {"npo", "rmu"}, {"continual"}, {"source-free"}]
    assert [(each.builds_on, each.modality == "language") for each in found[2:]] == [("r1", False), (None, True)]
    assert all(word in found[0].words for word in ("name", ids[0], "strasse"))
    assert [run.id for run in store.runs.several([ids[0], "gone", ids[2]])] == [ids[2], ids[0]]
