import re

import pytest
from hypothesis import given

from tests.support import damaged
from tests.toy_lessons import SMALL, write_lesson
from unlearn_core.cli.main import main
from unlearn_core.errors import InputError
from unlearn_core.teaching.classroom.sharing import latest_run
from unlearn_core.teaching.lessons.lesson import filled_in, holds, step_result
from unlearn_core.teaching.lessons.library import glossary, lesson_files, lesson_named
from unlearn_core.ui.common.text import plain

BUILT_IN = ["deleting", "shortcuts", "pathways", "enough", "hiding", "certificates", "by-accident", "repair"]


def test_the_built_in_lessons_are_whole(store):
    assert list(lesson_files(store)) == BUILT_IN
    for lesson in (lesson_named(name, store) for name in BUILT_IN):
        assert 5 <= lesson.minutes <= 10
        assert set(lesson.terms) <= set(glossary())
        for step in lesson.steps:
            assert "{{" in step.explanation
            assert len({(lesson.spec_of(step, it).to_toml(), str(it.show)) for it in step.options}) == len(step.options)


def test_a_lecturers_lesson_is_prepared_once_and_the_run_decides_the_answer(store, capsys):
    write_lesson(store, name="8-mine")
    assert list(lesson_files(store)) == [*BUILT_IN, "mine"]
    assert [main(["prepare", "mine"]), main(["prepare", "mine"])] == [0, 0]
    assert re.fullmatch(
        r"mine: ready \(2 runs computed in .*\nmine: ready \(nothing to compute\).\n", capsys.readouterr().out
    )

    lesson = lesson_named("mine", store)
    (step,) = lesson.steps
    runs = [latest_run(store, lesson.spec_of(step, option)) for option in step.options]
    nothing, hidden = (step_result(step, option, run, store) for option, run in zip(step.options, runs, strict=True))
    assert (nothing.right, nothing.explanation) == (
        1,
        f"Nothing leaves {runs[0].metrics['original']['forget_accuracy']:.1%}.",
    )
    assert (hidden.right, hidden.explanation) == (0, "Head only leaves 0.0%.\n\nIt is hidden.")
    assert store.requests.runs_of("") == []

    store.runs.delete(runs[0].id)
    assert main(["prepare", "mine"]) == 0
    assert "1 run computed" in capsys.readouterr().out

    write_lesson(
        store, SMALL.replace("unlearned.forget_accuracy | percent", "retrained.forget_accuracy | percent"), "8-mine"
    )
    assert main(["prepare", "mine"]) == 2
    assert "mine, step 1, 'Nothing': The lesson asks for something that this run lacks" in capsys.readouterr().err
    write_lesson(store, SMALL.replace('"classes"\n', '"tests"\n'), "8-mine")
    assert main(["prepare", "mine"]) == 2
    assert "The picture 'tests' cannot be drawn" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            'picture = "classes"',
            'picture = "clases"',
            "steps 1 picture: there is no picture 'clases'. Did you mean 'classes'?",
        ),
        ("question =", "questoin =", "steps 1 question: is missing.\nsteps 1 questoin: is no key of a lesson."),
        ("{{ choice }}", "{{ choice", "steps 1 explanation: line 1 cannot be filled in"),
        ("| percent(1)", "| precent", "No filter named 'precent'"),
        ('when = "true"', 'when = "1 <"', "steps 1 answers 2 when"),
        ('"head-only"', '"head-onyl"', "wrong run in step 1, for 'Head only': method.name: there is no method"),
        ('set.method.name = "none"', "show.percent = 3", "the picture 'classes' takes no 'percent'"),
        ("minutes = 1", 'minutes = 1\nterms = ["Shortcat"]', "Did you mean 'Shortcut'?"),
        ("minutes = 1", "minutes =", "is not valid TOML"),
        ('"cupid-fashion"', '"gone.toml"', "gone.toml' is neither a spec file nor a preset"),
        ("One step.", "x" * 200_001, "is larger than the 200 kB"),
    ],
    ids=range(11),
)
def test_a_mistake_is_named(store, old, new, message):
    write_lesson(store, SMALL.replace(old, new))
    with pytest.raises(InputError, match=f"(?s)^The lesson mine.toml .*{re.escape(message)}"):
        lesson_named("mine", store)


def test_a_file_as_windows_saves_it_and_a_spec_beside_it(store):
    write_lesson(store, SMALL)
    write_lesson(store, SMALL.replace("\n", "\r\n").encode("utf-8-sig"), "windows")
    assert lesson_named("windows", store) == lesson_named("mine", store)
    write_lesson(store, SMALL.encode("utf-16"), "wide")
    with pytest.raises(InputError, match="Save it as UTF-8"):
        lesson_named("wide", store)

    (store.home / "lessons" / "specs").mkdir()
    write_lesson(store, 'seed = 7\nforget.classes = ["Bag"]', "specs/own")
    write_lesson(store, SMALL.replace('"cupid-fashion"', '"specs/own.toml"'), "own")
    assert [spec.seed for spec in lesson_named("own", store).specs()] == [7, 7]


@given(content=damaged(SMALL.encode()))
def test_any_damage_gives_a_lesson_or_a_clear_error(store, content):
    name = f"damaged{abs(hash(content))}"
    write_lesson(store, content, name)
    try:
        assert lesson_named(name, store).steps
    except InputError as error:
        assert str(error).startswith(f"The lesson {name}.toml ")


def test_names_from_the_data_stay_text_and_the_lessons_own_words_are_markdown():
    assert filled_in("**{{ name }}**", {"name": "![a](b)"}, plain) == r"**\!\[a\]\(b\)**"
    text = "{{ 0.5 | percent }}, {{ -0.0123 | points }}, {{ 1234.5 | number(1) }}, {{ 0.00001234 | significant }}"
    assert filled_in(text, {}) == "50%, −1.2 points, 1,234.5, 0.000012"


@pytest.mark.parametrize("expression", ["spec.__class__.__mro__", "spec.clear()", "missing > 0"])
def test_a_lesson_reaches_nothing_but_the_runs_figures(expression):
    facts = {"spec": {"seed": 0}}
    with pytest.raises(InputError, match="The lesson asks for something"):
        holds(expression, facts)
    assert facts == {"spec": {"seed": 0}}
