import os

import pytest
from playwright.sync_api import expect

from tests.support import lab
from tests.toy_lessons import SMALL, shrink_lessons, write_lesson
from unlearn_core.teaching.classroom.sharing import latest_run
from unlearn_core.teaching.lessons.lesson import outcome_of
from unlearn_core.teaching.lessons.library import lesson_files, lesson_named

# Python runs this as it starts, in the server, the worker and the command line alike.
_NO_NETWORK = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        place = arguments[1] if event in ("socket.connect", "socket.sendto") else arguments
        if isinstance(place, tuple) and place[0] not in ("127.0.0.1", "localhost", "::1"):
            with open({log!r}, "a") as log:
                print(event, place, file=log)
            raise OSError(101, "Network is unreachable")

sys.addaudithook(refuse)
"""


@pytest.fixture
def no_network(tmp_path, monkeypatch):
    """The browser's half of this is in `new_tab`."""
    folder, log = tmp_path / "offline", tmp_path / "attempts.log"
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(_NO_NETWORK.format(log=str(log)), encoding="utf-8")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")])))
    yield
    assert not log.exists(), log.read_text(encoding="utf-8")


def as_shown(markdown):
    return " ".join(markdown.replace("*", "").replace("`", "").split())


@pytest.mark.parametrize("size", ["toy", pytest.param("full", marks=pytest.mark.slow)])
def test_all_seven_lessons_after_prepare(no_network, new_tab, store, size):
    if size == "toy":
        shrink_lessons(store)
    prepared = lab("prepare")
    assert (prepared.returncode, prepared.stdout.count(": ready")) == (0, 7), prepared.stderr
    runs = len(store.runs.headlines())

    tab = new_tab("lessons")
    link = lambda name: tab.main.get_by_role("link", name=name).first  # noqa: E731
    tab.main.locator(".st-key-lesson-1").get_by_role("link").click()
    for name in lesson_files(store):
        lesson, held = lesson_named(name, store), 0
        for step in lesson.steps:
            expect(tab.main.get_by_role("heading", name=step.title, exact=True)).to_be_visible()
            expect(tab.main.locator(".st-key-explanation")).to_have_count(0)
            tab.main.get_by_role("button", name=step.answers[1].text, exact=True).click()
            for number, option in enumerate(step.options):
                if number:
                    tab.main.get_by_role("radio", name=option.label, exact=True).click()
                found = outcome_of(step, option, latest_run(store, lesson.spec_of(step, option)), store)
                for paragraph in found.explanation.split("\n\n"):
                    shown = tab.main.locator(".st-key-explanation")
                    expect(shown).to_contain_text(as_shown(paragraph))
                expect(tab.chart("lesson")).to_be_visible()
                assert found.right is not None
                held += not number and found.right == 1
            link("Next").click()
        tab.sees(f"{held} of your {len(lesson.steps)} predictions held")
        (link("The next lesson") if name != "by-accident" else link("All lessons")).click()
    expect(tab.main.get_by_text("finished", exact=True)).to_have_count(7)
    assert len(store.runs.headlines()) == runs


def test_a_lecturers_own_lesson_by_its_link_unprepared_and_in_large_type(new_tab, store):
    write_lesson(store)
    write_lesson(store, SMALL.replace("question =", "questoin ="), "broken")
    tab = new_tab("lessons?lesson=mine&step=1&present=1")
    tab.sees_heading("Doing nothing")
    expect(tab.sidebar).to_be_hidden()
    expect(tab.main.get_by_text("We leave the model")).to_have_css("font-size", "20px")
    tab.sees("Estimated cost")
    tab.press("Compute it")
    tab.press("Yes")
    tab.sees("Nothing leaves")
    expect(tab.chart("lesson").locator(".xtick text").first).to_have_css("font-size", "18.85px")
    tab.pick("Head only")
    tab.sees("It is hidden.")
    tab.press("Leave")
    assert "present" not in tab.page.url
    tab.main.get_by_role("link", name="Open this run").click()
    tab.sees("Accuracy on forgotten data")

    tab.visit("Lessons")
    tab.sees("steps 1 question: is missing")
    tab.visit("Glossary")
    tab.fill("Search", "pathway salient")
    tab.sees("bias pathway")
    expect(tab.main.get_by_text("Membership attack")).to_have_count(0)
    new_tab("lessons?lesson=![a](b)").sees("There is no lesson '![a](b)'")
