import socket

import pytest

from tests.screens.driver import as_read
from tests.toy_lessons import lessons_in, outcomes_of, shrink_lessons
from unlearn_core.cli.main import main


@pytest.fixture
def no_network(monkeypatch):
    attempts = []

    def refuse(*arguments, **options):
        attempts.append(arguments)
        raise OSError(101, "Network is unreachable")

    for name in ("connect", "connect_ex", "sendto"):
        monkeypatch.setattr(socket.socket, name, refuse)
    for name in ("getaddrinfo", "gethostbyname"):
        monkeypatch.setattr(socket, name, refuse)
    yield
    assert attempts == []


@pytest.mark.slow(in_ci=True)
def test_all_lessons_after_prepare(no_network, new_screen, store, capsys):
    shrink_lessons(store)
    assert (main(["prepare"]), capsys.readouterr().out.count(": ready")) == (0, 8)
    runs = len(store.runs.headlines())

    screen = new_screen("lessons")
    screen.follow("Start", screen.box("lesson-1"))
    for name, lesson in lessons_in(store).items():
        held = 0
        for step in lesson.steps:
            screen.sees_heading(step.title)
            assert screen.box("explanation") is None
            screen.press(as_read(step.answers[1].text))
            for number, (option, found) in enumerate(outcomes_of(lesson, step, store)):
                if number:
                    screen.pick(option.label)
                screen.sees_in("explanation", as_read(found.explanation))
                assert [chart.key for chart in screen.all("plotly_chart")] == ["lesson"]
                assert found.right is not None
                held += not number and found.right == 1
            screen.follow("Next")
        screen.sees(f"{held} of your {len(lesson.steps)} predictions held")
        screen.follow("The next lesson" if name != "repair" else "All lessons")
    assert screen.text().count("-badge[finished]") == 8
    assert len(store.runs.headlines()) == runs


def test_the_glossary_is_searched(new_screen):
    screen = new_screen("glossary")
    screen.sees("Membership attack")
    screen.fill("Search", "pathway salient")
    screen.sees("bias pathway")
    assert "membership attack" not in screen.text().lower()
