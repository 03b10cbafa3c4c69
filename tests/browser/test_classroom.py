import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from benchmarks.classroom.room import Room
from tests.browser.driver import Tab
from tests.screens.in_process import SCREENS
from tests.support import TOY
from tests.toy_lessons import write_lesson
from unlearn_core.cli.main import main
from unlearn_core.paths import APP_ROOT


@pytest.fixture
def server(own_server):
    own_server.start("--classroom", SSH_CONNECTION="192.0.2.1 50000 192.0.2.7 22")
    codes = re.findall(r": (\w{4}(?:-\w{4})+)$", own_server.log.read_text("utf-8"), re.M)
    own_server.room_code, own_server.own_code = codes
    return own_server


@pytest.mark.slow(in_ci=True)
def test_every_address_asks_for_the_code_and_then_leads_on(open_tab, server, built, store):
    finished = built("cupid-fashion", TOY)
    assert {screen.name for screen in SCREENS.values()} == {path.stem for path in APP_ROOT.glob("pages/*.py")}
    tab = open_tab(f"runs?run={finished.id}")  # on a cold server
    for screen in SCREENS.values():
        tab.sees("Enter the access code")
        expect(tab.page.locator("body")).not_to_contain_text(re.compile("Sneaker|Lessons"))
        # As the browser's own Back button does, which spares loading the app for each.
        address = f"/{screen.name * (screen.name != 'home')}?run={finished.id}"
        with tab.redrawing():
            tab.page.evaluate(
                "to => { history.pushState({}, '', to); dispatchEvent(new PopStateEvent('popstate')) }", address
            )
        expect(tab.page).to_have_title(f"{screen.title} · Unlearn Lab")

    tab = open_tab(f"forget?run={finished.id}")
    tab.fill("Access code", "wrong")
    tab.sees("That is not the code")
    tab.fill("Access code", server.room_code.upper())
    tab.sees_heading("Forget")
    assert tab.run_id == finished.id
    tab.launch()
    tab.sees_status("done")
    tab = open_tab("runs")  # a reload keeps who they are
    expect(tab.main.get_by_role("button", name="Rename")).to_have_count(1)

    other = tab.another().load(server, "lessons?lesson=hiding&step=2")
    other.sees_heading("Jog its memory")
    other.press("Sign out")
    other.reload()
    other.fill("Access code", server.own_code)
    other.visit("Storage")
    expect(other.main.locator("input[type=file]")).to_have_count(0)

    open_tab("glossary").press("Sign out")
    other.press("Clear the caches")
    other.sees("Enter the access code")
    assert store.cache.entries()

    for _ in range(20):
        tab.fill("Access code", "wrong")
        if tab.main.get_by_text("Too many wrong codes. Try again in").count():
            return
    pytest.fail("no guess had to wait")


def test_a_room_that_clicks_at_once_is_shown_each_ones_own_choices(server, store):
    """The benchmark's walk, at toy size."""
    write_lesson(store)
    assert main(["prepare", "mine"]) == 0
    room = Room(server.port, server.room_code, "mine")
    with ThreadPoolExecutor() as thread:  # Playwright may have this thread's event loop
        thread.submit(asyncio.run, room.walk(8, in_step=True)).result()
    assert len(room.steps) == 8 * 4
    assert f"ssh -L {server.port}:127.0.0.1:{server.port} " in server.log.read_text(encoding="utf-8")


@pytest.mark.slow(in_ci=True)
def test_the_rooms_votes_reach_the_projector_and_a_prediction_outlasts_a_reload(open_tab, server, browser):
    address, context = "lessons?lesson=hiding&step=1", browser.new_context()
    lecturer, visitor = open_tab(address), Tab(context.new_page()).load(server, address)
    lecturer.fill("Access code", server.own_code)
    visitor.fill("Access code", server.room_code)
    with visitor.redrawing():
        visitor.main.locator(".st-key-answer-1-0 button").click()
    lecturer.sees("1 vote in the room")
    visitor.reload()
    visitor.sees("your prediction")
    context.close()
