"""A disk that is full or read-only, and a store that this version must not touch."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest

from tests.support import TOY, contents_of, cut_short, lab_command, old_store, set_flags
from unlearn_core import RunError, open_ledger, run
from unlearn_core.store.home import Store
from unlearn_core.worker.client import revive, warm_worker

QUICK = {**TOY, "recipe.epochs": 1, "reference.seeds": 1, "method.steps": 2}


def mounted(*arguments):
    return sys.platform == "linux" and not subprocess.run(["mount", *arguments], capture_output=True).returncode


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """A file system of 24 MB, with the first release's store on it."""
    (path := tmp_path / "disk").mkdir()
    if not mounted("-t", "tmpfs", "-o", "size=24m", "tmpfs", path):
        pytest.skip("mounting a small disk takes root on Linux")
    try:
        monkeypatch.setenv("UNLEARN_LAB_HOME", str(path / "store"))
        yield path, old_store(path)
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


def fill(disk, leaving=0):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        while shutil.disk_usage(disk).free > leaving:
            file.write(bytes(4096))


@pytest.mark.parametrize("room", [50_000, 900_000])
def test_a_run_that_fills_the_disk_fails_and_is_repeated_once_there_is_room(disk, answer, room):
    (path, _), store = disk, Store()
    before = store.runs.newest()
    fill(path, leaving=room)
    with pytest.raises(RunError, match=r"is full.*unlearn-lab clear"):
        run("cupid-fashion", {**QUICK, "data.image_size": 28})
    failed, *others = store.runs.newest()
    assert (failed.status, "is full" in failed.error, others) == ("failed", True, before)
    assert not list(path.rglob("*.partial"))
    (path / "filler").unlink()
    assert run("cupid-fashion", {**QUICK, "data.image_size": 28}).status == "done"
    assert [it["about"] for it in answer("doctor", "--json", status=1)[0]["problems"]] == ["store"]  # a small disk


def test_on_a_disk_without_a_free_byte_runs_open_and_room_can_be_made(disk, answer, tmp_path):
    (path, expected), store = disk, Store()
    runs, ids = expected["named"], expected["ledger"]["ids"]
    fill(path)
    answer("delete", runs["explore"], "--yes")  # by the reserve
    fill(path)
    assert answer("show", runs["unlearn"], "--json")[0] == expected["results"][runs["unlearn"]]
    answer("export", runs["compare"], "--out", tmp_path / "saved.zip")
    assert "No space" in answer("export", runs["compare"], "--out", path / "here.zip", status=2)[1]
    assert "unlearn-lab clear" in answer("import", path / "exported.zip", status=1)[1]
    assert "is full" in answer("ledger", "delete", "clothes", *ids, status=1)[1]
    with pytest.raises(RunError, match="is full"):
        store.runs.enqueue({"kind": "unlearn"}, "More")
    assert "nothing free" in answer("doctor", status=1)[0]
    answer("clear")
    (path / "filler").unlink()
    assert open_ledger("clothes").delete(ids).request == 3 and open_ledger("clothes").verify().ok
    assert sorted(store.runs.ids()) == store.runs.folders.ids()


def test_a_read_only_disk_is_shown_and_not_changed(disk, answer, tmp_path):
    (path, expected), store = disk, Store()
    runs = expected["named"]
    with store.runs.start(store.runs.get(runs["unlearn"]).spec, "Cut short"):
        pass
    assert mounted("-o", "remount,ro", path)
    assert answer("show", runs["unlearn"], "--json")[0] == expected["results"][runs["unlearn"]]
    answer("report", runs["unlearn"], "--out", tmp_path / "report.html", "--include-samples")
    answer("export", runs["tune"], "--out", tmp_path / "saved.zip")
    assert answer("ledger", "verify", "clothes", "--json")[0]["ok"]
    assert "clothes" in answer("ledger", "list")[0]
    answer("ledger", "export", "clothes", "--out", tmp_path / "released.safetensors")
    warm_worker(store), revive(store)
    refused = [
        ["run", "cupid-fashion", *set_flags(QUICK)],
        ["run", "cupid-fashion", *set_flags(QUICK), "--detach"],
        ["delete", runs["unlearn"], "--yes"],
        ["import", path / "exported.zip"],
        ["purge", runs["unlearn"]],
        ["clear"],
        ["ledger", "delete", "clothes", *expected["ledger"]["ids"]],
        ["ledger", "discard", "clothes", "--yes"],
    ]
    for arguments in refused:
        said = answer(*arguments, status=1)[1]
        assert "read-only" in said.lower() and "UNLEARN_LAB_HOME" in said
    assert "read-only" in answer("doctor", "--json", status=1)[0]["problems"][0]["text"]


@pytest.mark.skipif(sys.platform == "win32", reason="a folder has no such permission")
def test_a_home_without_permission_to_write(runs, home, tmp_path):
    # Root may write anywhere, unless it gives that up.
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] * (os.getuid() == 0)
    if unprivileged and not shutil.which("setpriv"):
        pytest.skip("root needs setpriv to give up its privileges")

    def lab(*arguments, **variables):
        command = [*unprivileged, *lab_command(*arguments)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", env=os.environ | variables)

    paths, before = [home, *home.rglob("*")], contents_of(home)
    try:
        for path in paths:
            path.chmod(0o555)
        assert runs["unlearn"] in [each["id"] for each in json.loads(lab("runs", "--json").stdout)]
        assert json.loads(lab("ledger", "verify", "clothes", "--json").stdout)["ok"]
        for refused in (lab("delete", runs["unlearn"], "--yes"), lab("runs", UNLEARN_LAB_HOME=str(home / "new"))):
            assert (refused.returncode, refused.stderr.count("\n")) == (1, 1) and "UNLEARN_LAB_HOME" in refused.stderr
    finally:
        for path in paths:
            path.chmod(0o755)
    assert contents_of(home) == before


@pytest.mark.parametrize("was_killed", [False, True])
def test_a_newer_store_is_refused_by_every_command_and_no_byte_changes(runs, home, tmp_path, answer, was_killed):
    """A later version that was killed leaves its format in SQLite's log alone."""
    for name in ("reserve", "lab.lock"):
        (home / name).unlink(missing_ok=True)
    program = "import os, sqlite3, sys; (c := sqlite3.connect(sys.argv[1])).execute('PRAGMA user_version = 2'); "
    subprocess.run(
        [sys.executable, "-c", program + ("os._exit(0)" if was_killed else "c.close()"), home / "lab.sqlite"]
    )

    def state():  # the index of the log is shared memory, which SQLite rebuilds
        return {name: content for name, content in contents_of(home).items() if not name.endswith("-shm")}

    before = state(), sorted(home.rglob("*"))
    assert ("lab.sqlite-wal" in before[0]) == was_killed
    commands = [
        ["runs"],
        ["clear"],
        ["run", "cupid-fashion"],
        ["ledger", "list"],
        ["import", tmp_path / "exported.zip"],
    ]
    for arguments in [*commands, ["delete", runs["unlearn"], "--yes"], ["--no-browser"]]:
        assert "has format 2" in answer(*arguments, status=1)[1]
    assert "Update Unlearn Lab" in answer("doctor", "--json", status=1)[0]["problems"][0]["text"]
    assert (state(), sorted(home.rglob("*"))) == before


def test_a_process_stops_writing_once_a_later_version_has_the_store(store):
    with closing(sqlite3.connect(store.home / "lab.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(RunError, match="has format 2"):
        store.set_note("key", 1)


def test_a_damaged_database_is_named_and_costs_no_file(runs, home, answer):
    files = contents_of(home / "runs")
    cut_short(home / "lab.sqlite")
    assert "Restore it from a backup" in answer("runs", status=1)[1]
    assert "lab.sqlite, is damaged" in answer("doctor", "--json", status=1)[0]["problems"][0]["text"]
    (home / "lab.sqlite").unlink()
    answer("clear")
    assert contents_of(home / "runs").items() >= files.items()
    assert answer("ledger", "verify", "clothes", "--json")[0]["ok"]
