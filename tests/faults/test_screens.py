"""Every screen of the real server, on runs that are damaged or imported."""

import os

import pytest

from benchmarks.headless import Server
from tests.support import change_row, cut_short
from unlearn_core.paths import APP_ROOT
from unlearn_core.store.home import Store

PAGES = sorted(path.stem.replace("home", "") for path in APP_ROOT.glob("pages/*.py"))


@pytest.fixture
def server():
    server = Server()
    yield server
    server.kill()


def assert_only_damage_is_reported(server, runs, names, harm):
    store, reported = Store(), set()
    for name in names:
        for row in store.runs.family(runs[name]):
            for path in store.runs.files(row["id"]).path.iterdir():
                harm(path)
    for name in names:
        for page in PAGES:
            errors = server.visit(page, runs[name])
            assert all("is damaged" in error for error in errors), (name, page)
            reported |= {name} if errors else set()
    assert reported == set(names)


def test_a_damaged_run_is_reported_and_crashes_no_screen(server, runs, home):
    change_row(home, runs["text"], "spec", "{")
    assert f"Run {runs['text']} is damaged" in server.visit("language", runs["text"])[0]
    assert_only_damage_is_reported(server, runs, ["unlearn"], cut_short)
    assert server.visit("runs") == server.visit("audit", runs["audited"]) == []


@pytest.mark.slow
@pytest.mark.parametrize("harm", [cut_short, os.remove])
def test_so_is_a_damaged_run_of_any_kind(server, runs, harm):
    assert_only_damage_is_reported(server, runs, sorted(set(runs) - {"exported"}), harm)


@pytest.mark.slow
def test_an_imported_run_of_any_kind_opens_in_every_screen(server, runs, tmp_path, answer):
    names = sorted(set(runs) - {"exported"})
    for name in names:
        answer("export", runs[name], "--out", tmp_path / f"{name}.zip")
        answer("delete", runs[name], "--yes")
        answer("import", tmp_path / f"{name}.zip")
    for name in names:
        # The model that the run on text started from is not here, and the form for a next run says so.
        errors = [error for page in PAGES for error in server.visit(page, runs[name]) if "example" not in error]
        assert errors == [], name
