"""The list of lessons, and what surrounds a lesson's steps."""

import streamlit as st

from unlearn_core.errors import InputError
from unlearn_core.paths import APP_ROOT
from unlearn_core.teaching.classroom.sharing import latest_run
from unlearn_core.teaching.lessons.lesson import Lesson
from unlearn_core.teaching.lessons.library import glossary, lesson_files, lesson_named, queue
from unlearn_core.ui import presentation, rights, state
from unlearn_core.ui.common import own_code, parts
from unlearn_core.ui.common.messages import worded
from unlearn_core.ui.common.run_list import redraw_when_any_ends
from unlearn_core.ui.lessons.step import draw_step, prediction_of, was_right
from unlearn_core.wording import counted

_END = "end"


def overview() -> None:
    store, missing, active = state.whole_store(), [], []
    offer = st.container()
    for place, name in enumerate(lesson_files(store), 1):
        try:
            lesson = lesson_named(name, store)
        except InputError as error:
            if not rights.is_visitor():
                st.error(worded(error))
            continue
        runs = [(spec, latest_run(store, spec)) for spec in lesson.specs()]
        left = [(spec, run) for spec, run in runs if not run or run.status != "done"]
        active += [run for _, run in left if run and run.active]
        missing += [spec for spec, run in left if not run or not run.active]
        marks = [f":gray-badge[{counted(len(left), 'run')} to compute]"] * bool(left)
        marks += [":green-badge[finished]"] * _is_finished(name, lesson)
        with st.container(border=True, horizontal=True, vertical_alignment="center", key=f"lesson-{place}"):
            about = f"**{place}. {lesson.title}** {' '.join(marks)}  \n:gray[{lesson.summary}]"
            st.markdown(about, width="stretch")
            st.caption(f"{lesson.minutes} min", width="content")
            _link("Start", name, 1, "arrow_forward")
    with offer:
        if missing and not rights.is_visitor():
            with st.container(horizontal=True, vertical_alignment="center"):
                advice = "It takes some minutes, once. After that no lesson waits, and none needs a network."
                st.caption(f"{counted(len(missing), 'run')} still to compute. {advice}", width="stretch")
                if st.button(
                    "Prepare all lessons", icon=":material/play_arrow:", help="As `unlearn-lab prepare` does."
                ):
                    with st.spinner("Queueing the runs…"):
                        queue(store, missing, own_code.plugins())
                    st.rerun()
        if active:
            st.caption(f"{counted(len(active), 'run')} under way. You can start a lesson meanwhile.")
            redraw_when_any_ends(active[:1])


def lesson_view(name: str, linked_step: str) -> None:
    try:
        lesson = lesson_named(name, state.whole_store())
    except InputError as error:
        st.error(worded(error))
        _link("All lessons", None, icon="arrow_back")
        return
    presentation.hide_the_sidebar()
    count = len(lesson.steps)
    number = {str(each): each for each in range(1, count + 1)}.get(linked_step, None if linked_step == _END else 1)
    st.html("<style>.st-key-lesson-title {margin-block: -0.75rem -0.25rem}</style>")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f"{lesson.title} · {f'step {number} of {count}' if number else 'the end'}", width="stretch")
        if lesson.terms:
            with st.popover("Terms", icon=":material/dictionary:", type="tertiary"):
                st.markdown("\n\n".join(f"**{term}.** {glossary()[term].meaning}" for term in lesson.terms))
        presentation.button("lesson")
        _link("All lessons", None, icon="list")
    with st.container(horizontal=True, vertical_alignment="center", key="lesson-title"):
        st.header(lesson.steps[number - 1].title if number else "What to take away", anchor=False, width="stretch")
        if number != 1:
            _link("Back", name, (number or count + 1) - 1, "arrow_back")
        if number:
            _link("Next", name, number + 1 if number < count else _END, "arrow_forward")
    if number:
        draw_step(name, lesson, number)
    else:
        _ending(name, lesson)


def _ending(name: str, lesson: Lesson) -> None:
    words, record = st.columns([3, 2], gap="large")
    numbers = range(1, len(lesson.steps) + 1)
    right = [was_right(name, lesson, number) for number in numbers]
    with words:
        st.markdown(lesson.takeaway)
        names = list(lesson_files(state.whole_store()))
        for following in names[names.index(name) + 1 :][:1]:
            _link("The next lesson", following, 1, "arrow_forward")
        parts.link("setup", "Try it with other data or settings", icon="tune")
    with record, st.container(border=True):
        made = sum(prediction_of(name, number) is not None for number in numbers)
        parts.section(f"{sum(right)} of your {counted(made, 'prediction')} held" if made else "No prediction yet")
        for number, step in enumerate(lesson.steps, 1):
            icon = (
                "circle" if prediction_of(name, number) is None else "check_circle" if right[number - 1] else "cancel"
            )
            _link(step.title, name, number, icon)


def _is_finished(name: str, lesson: Lesson) -> bool:
    return all(prediction_of(name, number) is not None for number in range(1, len(lesson.steps) + 1))


def _link(label: str, name: str | None, step: int | str = 1, icon: str = "") -> None:
    address = {"lesson": name, "step": str(step)} if name else {}
    st.page_link(APP_ROOT / "pages" / "lessons.py", label=label, icon=f":material/{icon}:", query_params=address)
