"""One step of a lesson: a question, and then its result with one control."""

from collections import Counter
from collections.abc import Callable

import plotly.graph_objects as go
import streamlit as st

from unlearn_core.errors import InputError
from unlearn_core.store.result import Result
from unlearn_core.teaching.classroom.sharing import latest_run
from unlearn_core.teaching.lessons.lesson import Lesson, Option, Step, StepResult, draw_picture, step_result
from unlearn_core.teaching.lessons.library import queue
from unlearn_core.ui import gate, presentation, rights, state
from unlearn_core.ui.common import own_code, parts, status
from unlearn_core.ui.common.launching import cost_line
from unlearn_core.ui.common.reporting import reporting
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.homes import home_page_of
from unlearn_core.ui.workspace import memory
from unlearn_core.wording import counted

# A talk should need no scrolling, whatever the projector.
_FILL_THE_SCREEN = """<style>
:has(> .st-key-picture) {height: clamp(20rem, 100vh - 12.5rem, 36rem) !important; flex: none !important}
.st-key-picture {height: 100% !important; overflow: hidden}
</style>"""


def prediction_of(name: str, number: int) -> int | None:
    guess: int | None = memory.recalled(f"prediction/{name}/{number}")
    return guess


def was_right(name: str, lesson: Lesson, number: int) -> bool:
    step, guess = lesson.steps[number - 1], prediction_of(name, number)
    first = None if guess is None else _outcome(step, 0, _run(lesson, step, step.options[0]))
    return first is not None and first.right == guess


def draw_step(name: str, lesson: Lesson, number: int) -> None:
    step, guess = lesson.steps[number - 1], prediction_of(name, number)
    words, picture = st.columns([2, 3], gap="large")
    if guess is None:
        with words:
            st.markdown(step.text)
            st.markdown(f"**{step.question}**")
            for at, answer in enumerate(step.answers):
                key = f"answer-{number}-{at}"
                st.button(answer.text, key, on_click=_predict, args=(name, number, at), width="stretch")
            _with_votes(
                lambda votes: st.caption(f"{counted(len(votes), 'vote')} in the room" * bool(votes)), name, number
            )
        with picture:
            _before_the_answer(lesson, step)
        return
    with picture:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(step.control, width="content")
            chosen = st.segmented_control(
                step.control,
                range(len(step.options)),
                default=0,
                required=True,
                format_func=lambda at: step.options[at].label,
                key=f"control/{name}/{number}",
                label_visibility="collapsed",
            )
        option = step.options[chosen]
        run = _run(lesson, step, option)
        if outcome := _outcome(step, chosen, run):
            _fitted(outcome.figure, "lesson")
        else:
            _offer_to_compute(lesson, step, option)
    with words:
        if outcome and chosen:
            st.markdown(f"**{step.control}: {option.label}**")
        else:
            st.markdown(f"**{step.question}**")
            _with_votes(lambda votes: _judge(step, guess, outcome, votes), name, number)
        if outcome:
            with st.container(key="explanation"):
                st.markdown(outcome.explanation)
        with st.container(horizontal=True, vertical_alignment="center"):
            st.button("Ask again", type="tertiary", icon=":material/undo:", on_click=_ask_again, args=(name, number))
            if outcome and run and not presentation.is_on() and rights.can_open(run):
                parts.link(home_page_of(run), "Open this run", run)


def _before_the_answer(lesson: Lesson, step: Step) -> None:
    run = _run(lesson, step, step.options[0])
    if run is None or run.status != "done":
        _offer_to_compute(lesson, step, step.options[0])
    elif name := step.opening_picture:
        figure = parts.kept(run, f"lesson/{name}", lambda: draw_picture(name, run, state.whole_store(), {})[0])
        _fitted(figure, "opening")
    else:
        with st.container(border=True, height=360, horizontal_alignment="center", vertical_alignment="center"):
            st.caption("Make your prediction, and the result appears here.", width="content")


def _fitted(figure: go.Figure, key: str) -> None:
    st.html(_FILL_THE_SCREEN)
    with st.container(height=400, border=False, key="picture"):
        parts.chart(figure, key, height="stretch")


def _with_votes(draw: Callable[[dict[str, int]], object], name: str, number: int) -> None:
    """The lecturer's screen is on the projector, so it follows the room."""

    @st.fragment(run_every=status.POLL_SECONDS if gate.is_classroom() and not rights.is_visitor() else None)
    @reporting()
    def redraw() -> None:
        draw(_votes().get((name, number), {}))

    redraw()


def _judge(step: Step, guess: int, outcome: StepResult | None, votes: dict[str, int]) -> None:
    counts, lines = Counter(list(votes.values())), []  # others may be voting
    for at, answer in enumerate(step.answers):
        is_right = outcome is not None and at == outcome.right
        text = (
            f":green[:material/check_circle: **{answer.text}**]"
            if is_right
            else f":gray[:material/circle:] {answer.text}"
        )
        yours = f" :{'green' if is_right else 'gray'}-badge[your prediction]" * (at == guess)
        lines.append(f"{text}{yours}{f' :blue-badge[{counts[at]} in the room]' * bool(counts[at])}")
    with st.container(key="answers"):
        st.markdown("  \n".join(lines))
    if outcome and outcome.right is None:
        st.caption("This run did what none of the answers foresaw.")


def _offer_to_compute(lesson: Lesson, step: Step, option: Option) -> None:
    spec, run = lesson.spec_of(step, option), _run(lesson, step, option)
    with st.container(border=True):
        if run and run.active:
            st.markdown("This step's run is under way.")
            _progress(run)
            return
        if run:
            status.progress(rights.as_shown(run))
        st.markdown("This step's run has not been computed yet. `unlearn-lab prepare` does all of them beforehand.")
        cost_line(spec, state.whole_store())
        if st.button("Compute it, and the rest of this lesson", type="primary", icon=":material/play_arrow:"):
            queue(state.whole_store(), [spec, *lesson.specs()], own_code.plugins())
            st.rerun()


@st.fragment(run_every=status.POLL_SECONDS)
@reporting()
def _progress(drawn: Result) -> None:
    try:
        run = state.whole_store().runs.get(drawn.id)
    except InputError:
        st.rerun()
    if not run.active:
        st.rerun()
    status.bar(run)
    if not rights.is_visitor():
        st.button("Cancel", on_click=status.cancel, args=(run.id,))


def _run(lesson: Lesson, step: Step, option: Option) -> Result | None:
    """From the whole store: what a lecturer puts in a lesson is meant for the room."""
    return latest_run(state.whole_store(), lesson.spec_of(step, option))


def _outcome(step: Step, at: int, run: Result | None) -> StepResult | None:
    if run is None or run.status != "done":
        return None
    return _kept_outcome(run.id, step.model_dump_json(), at, step, run)


@st.cache_resource(max_entries=256, show_spinner=False)
def _kept_outcome(run_id: str, step_json: str, at: int, _step: Step, _run: Result) -> StepResult:
    return step_result(_step, _step.options[at], _run, state.whole_store(), plain)


def _predict(name: str, number: int, answer: int) -> None:
    memory.remember(f"prediction/{name}/{number}", answer)
    if gate.is_classroom() and rights.is_visitor():  # only a first prediction is one
        _votes().setdefault((name, number), {}).setdefault(state.guest().name, answer)


def _ask_again(name: str, number: int) -> None:
    memory.remember(f"prediction/{name}/{number}", None)


@st.cache_resource(show_spinner=False)
def _votes() -> dict[tuple[str, int], dict[str, int]]:
    """The room's, for as long as the server runs."""
    return {}
