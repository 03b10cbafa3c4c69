"""Every screen of the real server, on runs that are old, damaged or imported."""

import os

import pytest

from benchmarks.headless import Server
from tests.support import change_row, cut_short
from unlearn_core.paths import APP_ROOT
from unlearn_core.store.home import Store
from unlearn_core.ui.homes import home_page_of

PAGES = sorted(path.stem.replace("home", "") for path in APP_ROOT.glob("pages/*.py"))


@pytest.fixture
def server():
    server = Server()
    yield server
    server.kill()


def errors_on_every_screen(server, run_id):
    """The model that the run on text started from is not here, and the form for a next run rightly says so."""
    return [error for page in PAGES for error in server.visit(page, run_id) if "example" not in error]


def assert_only_damage_is_reported(server, runs, names, harm):
    store = Store()
    for name in names:
        for row in store.runs.family(runs[name]):
            for path in store.runs.files(row["id"]).path.iterdir():
                harm(path)
    for name in names:
        errors = errors_on_every_screen(server, runs[name])
        assert [error for error in errors if "is damaged" not in error] == [], name
        assert any(f"Run {runs[name]} is damaged" in error for error in errors), name


@pytest.mark.slow(in_ci=True)
def test_a_damaged_run_is_reported_and_crashes_no_screen(server, runs, home):
    change_row(home, runs["text"], "spec", "{")
    assert f"Run {runs['text']} is damaged" in server.visit("language", runs["text"])[0]
    assert_only_damage_is_reported(server, runs, ["unlearn"], cut_short)
    assert server.visit("runs", runs["audited"]) == server.visit("audit", runs["audited"]) == []
    (error,) = server.visit("runs")  # without a link, a tab opens the newest run
    assert f"Run {runs['text']} is damaged" in error


def test_every_run_of_the_first_release_opens_on_its_own_screen(server, runs):
    for run in Store().runs.several(runs.values()):
        assert [error for error in server.visit(home_page_of(run), run.id) if "example" not in error] == [], run.kind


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
        assert errors_on_every_screen(server, runs[name]) == [], name
