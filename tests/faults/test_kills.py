"""kill -9, of real processes."""

import subprocess
import sys

import psutil
import pytest

from benchmarks.kills import VICTIMS, Deletions, Trial, measure
from tests.support import eventually, submit, toy_spec, write_files
from unlearn_core.store.home import Store
from unlearn_core.store.housekeeping import clear_caches
from unlearn_core.worker.lane import MOST_STARTS

# Dies at the given flush to the disk, or at the given removal of a file.
DYING = """
import os, sys
from unlearn_core.cli.main import main
call, left = sys.argv[1], int(sys.argv[2])
real = getattr(os, call)
def counted(*arguments, **more):
    global left
    if not (left := left - 1):
        import psutil
        psutil.Process().kill()
    return real(*arguments, **more)
setattr(os, call, counted)
main(sys.argv[3:])
"""


def losses(tally):
    return {what: count for what, count in tally.items() if what.startswith("Lost") and count}


@pytest.mark.slow(in_ci=True)
def test_a_kill_of_all_three_loses_nothing(store):
    trial, deletions = Trial(store, seed=0), Deletions(store)
    try:
        trial.kill(VICTIMS[-1], deletions)
        tally = trial.tally() | deletions.tally()
    finally:
        trial.stop()
    assert losses(tally) == {} and tally["Runs finished"] >= 3 and tally["Deletions acknowledged"]


@pytest.mark.slow
def test_fifty_kills_lose_no_finished_run_and_no_acknowledged_deletion():
    tally = measure(50, seed=0)
    assert losses(tally) == {}
    assert tally["Runs interrupted"] and tally["Models that their repeats reused"] and tally["Deletions cut short"]


def test_a_worker_that_is_killed_as_it_starts_is_replaced_until_that_is_hopeless(store):
    run_id, killed = submit(store, toy_spec()), set()
    supervisor = psutil.Process(eventually(lambda: store.note("supervisor"))["pid"])
    for _ in range(MOST_STARTS):
        assert store.runs.get(run_id).status == "queued"
        (worker,) = eventually(lambda: set(supervisor.children()) - killed)
        worker.kill()
        killed.add(worker)
    eventually(lambda: store.runs.get(run_id).status == "failed")
    assert "worker.log" in store.runs.get(run_id).error


def test_a_killed_import_or_deletion_is_whole_or_undone(full, runs, tmp_path, answer):
    store, exported = Store(), tmp_path / "exported.zip"
    before = store.runs.ids()

    def killed(*arguments):
        assert subprocess.run([sys.executable, "-c", DYING, *map(str, arguments)], check=False).returncode
        assert store.runs.ids() == before and set(store.runs.folders.ids()) > set(before)

    killed("fsync", 5, "import", exported)
    assert answer("import", exported, "--json")[0]["added"] == 3
    killed("unlink", 5, "delete", runs["exported"], "--yes")
    clear_caches(store)
    assert set(store.runs.folders.ids()) == set(before)


def test_what_a_killed_run_was_writing_goes_when_that_is_noticed(store):
    with store.runs.start({"kind": "unlearn"}, "Cut") as run_id:
        folder = write_files(store.runs.files(run_id).path, {".1a.partial": b"", "ledger/rows": b"", "a.parquet": b""})
    assert store.runs.get(run_id).status == "interrupted"
    assert [path.name for path in folder.iterdir()] == ["a.parquet"]
