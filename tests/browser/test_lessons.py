import subprocess

import pytest
from playwright.sync_api import expect

from tests.support import lab_command
from tests.toy_lessons import SMALL, lessons_in, outcomes_of, shrink_lessons, write_lesson


def as_shown(markdown):
    return " ".join(markdown.replace("*", "").replace("`", "").split())


@pytest.mark.slow
@pytest.mark.parametrize("size", ["toy", "full"])
def test_all_lessons_after_prepare(open_tab, environment, store, size):
    """tests/screens/test_lessons.py takes the same walk without a browser."""
    if size == "toy":
        shrink_lessons(store)
    prepared = subprocess.run(lab_command("prepare"), env=environment, capture_output=True, encoding="utf-8")
    assert (prepared.returncode, prepared.stdout.count(": ready")) == (0, 8), prepared.stderr
    runs = len(store.runs.headlines())

    tab = open_tab("lessons")
    tab.main.locator(".st-key-lesson-1").get_by_role("link").click()
    for name, lesson in lessons_in(store).items():
        held = 0
        for step in lesson.steps:
            tab.sees_heading(step.title)
            expect(tab.main.locator(".st-key-explanation")).to_have_count(0)
            tab.main.get_by_role("button", name=step.answers[1].text, exact=True).click()
            for number, (option, found) in enumerate(outcomes_of(lesson, step, store)):
                if number:
                    tab.main.get_by_role("radio", name=option.label, exact=True).click()
                for paragraph in found.explanation.split("\n\n"):
                    expect(tab.main.locator(".st-key-explanation")).to_contain_text(as_shown(paragraph))
                expect(tab.chart("lesson")).to_be_visible()
                assert found.right is not None
                held += not number and found.right == 1
            tab.follow("Next")
        tab.sees(f"{held} of your {len(lesson.steps)} predictions held")
        tab.follow("The next lesson" if name != "repair" else "All lessons")
    expect(tab.main.get_by_text("finished", exact=True)).to_have_count(8)
    assert len(store.runs.headlines()) == runs


def test_a_lecturers_own_lesson_by_its_link_unprepared_and_in_large_type(open_tab, store):
    write_lesson(store)
    write_lesson(store, SMALL.replace("question =", "questoin ="), "broken")
    tab = open_tab("lessons?lesson=mine&step=1&present=1")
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
    assert "present" not in tab.page.evaluate("location.href")
    tab.follow("Open this run")
    tab.sees("Accuracy on forgotten data")

    tab.visit("Lessons")
    tab.sees("steps 1 question: is missing")
    open_tab("lessons?lesson=![a](b)").sees("There is no lesson '![a](b)'")
