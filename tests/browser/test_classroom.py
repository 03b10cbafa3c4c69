import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from benchmarks.classroom.room import Room
from tests.browser.driver import Server, Tab
from tests.support import ENDLESS, TOY, coloured_classes, lab_command, submit, toy_spec, write_files
from tests.toy_lessons import write_lesson
from unlearn_core import run
from unlearn_core.cli.main import main
from unlearn_core.paths import APP_ROOT
from unlearn_core.teaching.classroom.access import CODE_VARIABLE
from unlearn_core.ui.shell import SCREENS


@pytest.fixture
def server(browser, tmp_path):
    server = Server(tmp_path / "server.log")
    server.start(lab_command("--port", server.port, "--no-browser", "--classroom"))
    server.room_code, server.own_code = re.findall(r": (\w{4}(?:-\w{4})+)$", server.log.read_text("utf-8"), re.M)
    yield server
    server.stop()
    assert "Traceback" not in server.log.read_text(encoding="utf-8")


@pytest.fixture
def person(browser, server):
    """Another browser, with cookies of its own."""
    contexts = []

    def arrive(code, address=""):
        contexts.append(browser.new_context(viewport={"width": 1440, "height": 1300}, reduced_motion="reduce"))
        tab = Tab(contexts[-1].new_page(), f"{server.url}/{address}")
        tab.fill("Access code", code)
        return tab

    yield arrive
    for context in contexts:
        context.close()


def test_every_address_asks_for_the_code_and_then_leads_on(new_tab, server, store):
    finished = run("cupid-fashion", TOY)
    assert {screen.name for screen in SCREENS.values()} == {path.stem for path in APP_ROOT.glob("pages/*.py")}
    tab = new_tab(f"runs?run={finished.id}")  # on a cold server
    for screen in SCREENS.values():
        tab.sees("Enter the access code")
        expect(tab.page.locator("body")).not_to_contain_text(re.compile("Sneaker|Lessons"))
        # As the browser's own Back button does, which spares loading the app for each.
        address = f"/{screen.name * (screen.name != 'home')}?run={finished.id}"
        tab.page.evaluate(
            "to => { history.pushState({}, '', to); dispatchEvent(new PopStateEvent('popstate')) }", address
        )
        expect(tab.page).to_have_title(f"{screen.title} · Unlearn Lab")

    tab = new_tab(f"compare?run={finished.id}")
    tab.fill("Access code", "wrong")
    tab.sees("That is not the code")
    tab.fill("Access code", server.room_code.upper())
    tab.sees_heading("Compare")
    assert tab.run_id == finished.id
    tab = new_tab("lessons?lesson=hiding&step=2")
    tab.sees_heading("Jog its memory")
    tab.press("Sign out")
    tab.page.reload()
    tab.fill("Access code", server.own_code)
    tab.visit("Storage")
    expect(tab.main.locator("input[type=file]")).to_have_count(0)

    new_tab("glossary").press("Sign out")
    tab.press("Clear the caches")
    tab.sees("Enter the access code")
    assert store.cache.entries()


def test_wrong_guesses_are_slowed(new_tab):
    tab = new_tab()
    for _ in range(20):
        tab.fill("Access code", "wrong")
        if tab.main.get_by_text("Too many wrong codes. Try again in").count():
            return
    pytest.fail("no guess had to wait")


def test_a_visitor_has_built_in_data_and_their_own_runs(person, server, store, tmp_path):
    folder = write_files(tmp_path / "private-photos", coloured_classes(["secret", "other"]))
    private = run("cupid-fashion", {"data.source": str(folder), "forget.classes": ["secret"], "reference.seeds": 0})
    public, endless = run("cupid-fashion", {**TOY, "method.steps": 5000}), submit(store, toy_spec(ENDLESS))

    tab = person(server.room_code, f"compare?run={private.id}")
    tab.sees("This store has no run")
    tab = Tab(tab.page, f"{server.url}/?run={public.id}")
    for title, screen in SCREENS.items():
        if screen.is_for_visitors and title not in ("Landscape", "Attribution"):
            tab.visit(title)
            expect(tab.main.locator("input[type=file], input[placeholder*=path]")).to_have_count(0)
            expect(
                tab.main.get_by_role("button", name=re.compile("(Unlearned|Its) weights|Download about"))
            ).to_have_count(0)
            assert not re.search(f"secret|private-photos|{re.escape(str(tmp_path))}", tab.main.text_content()), title
    tab.sees("2 of 2 runs")
    expect(tab.main.get_by_role("button", name=re.compile("Rename|Delete|Cancel"))).to_have_count(0)
    for screen in (screen for screen in SCREENS.values() if not screen.is_for_visitors):
        Tab(tab.page, f"{server.url}/{screen.name}").sees("this screen is the lecturer's")

    tab, other = (
        Tab(tab.page, f"{server.url}/forget?run={public.id}"),
        person(server.room_code, f"forget?run={public.id}"),
    )
    for each in (tab, other):
        each.fill("Causal share of the samples", 0.2)
    shared = tab.launch()
    tab.sees("Waiting behind 1 other run")
    assert other.launch() == shared
    tab.fill("Causal share of the samples", 0.3)
    own = tab.launch()
    tab.fill("Causal share of the samples", 0.4)
    tab.press("Launch")
    tab.sees("which is a visitor's share")

    tab = Tab(tab.page, f"{server.url}/runs")  # a reload keeps who they are
    other.visit("Runs")
    other.toggle("Include other people's runs")
    other.sees("4 of 4 runs")
    expect(other.main.get_by_role("button", name="Cancel")).to_have_count(0)
    expect(tab.main.get_by_role("button", name="Cancel")).to_have_count(1)
    tab.press("Cancel")
    assert [store.runs.get(each).status for each in (own, shared)] == ["cancelled", "queued"]

    lecturer = person(server.own_code, f"forget?run={endless}")
    lecturer.sees("Pause the charts")  # it moves the button as it loads
    lecturer.press("Cancel")
    lecturer.sees("This run was cancelled")
    lecturer.visit("Runs")
    lecturer.sees("CUPID forgets secret")
    other.sees_status("done")


def test_a_code_outside_a_classroom_gives_the_whole_app(server, new_tab, monkeypatch):
    monkeypatch.setenv(CODE_VARIABLE, "just-for-me")
    server.stop()
    server.start()
    tab = new_tab("ledger")
    tab.fill("Access code", "just-for-me")
    tab.sees("There is no ledger yet")


def test_a_room_that_clicks_at_once_is_shown_each_ones_own_choices(server, store):
    """The benchmark's walk, at toy size."""
    write_lesson(store)
    assert main(["prepare", "mine"]) == 0
    room = Room(server.port, server.room_code, "mine")
    with ThreadPoolExecutor() as thread:  # Playwright has this thread's event loop
        thread.submit(asyncio.run, room.walk(8, in_step=True)).result()
    assert len(room.steps) == 8 * 4
