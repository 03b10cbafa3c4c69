import streamlit as st

from unlearn_core.plots.figures.scene import DATA_MOVED
from unlearn_core.spec.inspections import Question, Suspicion
from unlearn_core.ui import state
from unlearn_core.ui.common import parts
from unlearn_core.ui.common.datasets import preview_of_run
from unlearn_core.ui.common.launching import launcher
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.homes import home_of
from unlearn_core.ui.repair.questions import known_samples, wrong_answers
from unlearn_core.ui.repair.ranking import QUESTION, ranked_suspects
from unlearn_core.ui.shell import ensure_shell
from unlearn_core.ui.workspace import drafts

ensure_shell()

QUESTIONS: dict[Question, str] = {
    "labels": "Which labels look wrong?",
    "wrong": "What drove a wrong answer?",
    "like": "Which are like these bad ones?",
}
SCORES = {
    "labels": "The score is how much likelier another class looks, to a probe that did not see the sample.",
    "wrong": "The score is how far a sample pulls the weights toward that answer, in standard deviations of its "
    "class. Samples of the other classes get the lowest score.",
    "like": "The score is how far a sample stands out as the known ones do, in standard deviations.",
}
SEARCHED = ("seed", "data", "model", "recipe", "evaluation")


def offers() -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        parts.preset_button("Try it on a planted backdoor", "suspects-backdoor", "secondary")
        parts.link("setup", "Choose your own data and model", icon="tune")
    launcher("suspects", "Search the data that Setup has")


parts.heading("Suspects", "Find the training samples that taught the model something wrong, and then remove them.")
opened = state.open_run()
if opened is None or home_of(opened).notice:
    st.info("This screen needs a classifier and its training data. It needs no request to forget.")
    offers()
    st.stop()
if any(drafts.given().get(name) != drafts.start().get(name) for name in SEARCHED):
    st.info(f"Setup has other data or another model than run {opened.id}. Search that, or reset the draft.")
    offers()
    st.stop()
run, files = parts.require_run("predictions", "This run has no classifier to ask.")
if run.active and run.kind == "suspects":
    st.caption("This screen fills in as soon as the labels are checked.")
    st.stop()
source = preview_of_run(run)
if source is None:
    st.info(DATA_MOVED)
    st.stop()

with st.container(horizontal=True, vertical_alignment="center"):
    st.session_state.setdefault(QUESTION, "labels")
    st.segmented_control(
        "Question",
        QUESTIONS,
        required=True,
        format_func=QUESTIONS.__getitem__,
        key=QUESTION,
        label_visibility="collapsed",
    )
    st.space("stretch")
    with st.popover("Another model", on_change="rerun") as other:
        if other.open:
            offers()
question, found = st.session_state[QUESTION], run.metrics["original"]
accuracies = [f"{each.in_a_sentence} {each.format(found[key])}" for key, each in run.measures.items() if key in found]
st.caption(plain(f"The original of run {run.id}" + f": {', '.join(accuracies)}" * (run.kind == "suspects") + "."))

ids = [] if question == "labels" else wrong_answers(run, source) if question == "wrong" else known_samples(run, source)
if ids or question == "labels":
    parts.section("The training samples, the most suspect first", SCORES[question])
    ranked_suspects(run, source, Suspicion(question=question, ids=ids))
