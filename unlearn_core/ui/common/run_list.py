"""Runs as rows of a list, with what can be done to each."""

from functools import partial

import streamlit as st

from unlearn_core.errors import InputError
from unlearn_core.runs.purging import delete_run
from unlearn_core.store.result import Result
from unlearn_core.store.runs import MAX_NAME_LENGTH
from unlearn_core.ui import rights, state
from unlearn_core.ui.common import parts
from unlearn_core.ui.common.messages import worded
from unlearn_core.ui.common.reporting import reporting
from unlearn_core.ui.common.status import POLL_SECONDS, badge, cancel
from unlearn_core.ui.common.text import percent, plain
from unlearn_core.ui.homes import home_of, home_page_of
from unlearn_core.ui.workspace import drafts, memory
from unlearn_core.ui.workspace.binding import bound

BESIDE = "side by side"


def run_row(run: Result, *, manage: bool) -> None:
    with st.container(border=True, key=f"row-{run.id}"):
        about, actions = st.columns([4, 8] if manage else [6, 1], vertical_alignment="center")
    about.markdown(f"**{plain(run.name)}** {badge(run)}  \n:gray[:small[{_details(run)}]]")
    with actions, st.container(horizontal=True, horizontal_alignment="right", vertical_alignment="center"):
        parts.link(home_page_of(run), "Open", run)
        if not manage:
            return
        if "unlearned" in run.metrics and run.kind == "unlearn":
            beside = run.id in memory.recalled(BESIDE, [])
            st.checkbox("Side by side", beside, **bound(f"beside/{run.id}", beside, partial(_put_beside, run.id)))
        if st.button("Repeat with changes", key=f"repeat/{run.id}", type="tertiary", icon=":material/replay:"):
            drafts.take_up(run)
            parts.go_to(home_of(run).form_page, run.id)
        if not rights.can_change(run):
            return
        if st.button("Rename", key=f"rename/{run.id}", type="tertiary", icon=":material/edit:"):
            _rename(run)
        if run.active:
            st.button(
                "Cancel", f"cancel/{run.id}", on_click=cancel, args=(run.id,), type="tertiary", icon=":material/stop:"
            )
        elif not run.parent and st.button("Delete", key=f"delete/{run.id}", type="tertiary", icon=":material/delete:"):
            _delete(run)


@st.fragment(run_every=2 * POLL_SECONDS)
@reporting()
def redraw_when_any_ends(runs: list[Result]) -> None:
    if any(state.refreshed(run).status != run.status for run in runs):
        st.rerun()


def _details(run: Result) -> str:
    details = [run.id, f"{run.created.astimezone():%d %b %Y, %H:%M}", f"seed {run.spec['seed']}"]
    if run.parent:
        details.append(f"part of {run.parent}")
    after = run.metrics.get("unlearned", {})
    labels = ("bad labels", "test accuracy") if run.is_repair else ("forgotten data", "retained")
    for label, key in zip(labels, ("forget_accuracy", "retain_accuracy"), strict=True):
        if after.get(key) is not None:
            details.append(f"{label} {percent(run.metrics['original'][key])} → {percent(after[key])}")
    if "outcome" in run.summary and not run.is_repair:
        words = {True: "forgotten", False: "not forgotten", None: "not confirmed"}[run.summary["forgotten"]]
        details.append("damaged" if run.summary["damaged"] else words)
    if verdict := run.summary.get("verdict"):
        details.append(f"verdict: {verdict}")
    return " · ".join(details)


@st.dialog("Rename the run")
def _rename(run: Result) -> None:
    with st.form("rename", border=False):
        name = st.text_input("Name", run.name, max_chars=MAX_NAME_LENGTH)
        if st.form_submit_button("Save", type="primary"):
            try:
                state.store().runs.rename(run.id, name)
            except InputError as error:
                st.error(worded(error))
            else:
                st.rerun()


@st.dialog("Delete the run?")
def _delete(run: Result) -> None:
    st.markdown(
        f"**{plain(run.name)}** ({run.id}) goes for good, with its results, its weights and any runs inside it."
    )
    runs = state.store().runs.headlines()
    doomed = {run.id, *(each.id for each in runs if each.parent == run.id)}
    if built_on := [each.id for each in runs if each.builds_on in doomed and not each.parent]:
        st.warning(f"These runs build on it, and could then no longer start or be repeated: {', '.join(built_on)}.")
    if st.button("Delete for good", type="primary"):
        try:
            delete_run(state.store(), run.id)
        except InputError as error:
            st.error(worded(error))
        else:
            st.rerun()


def _put_beside(run_id: str, is_chosen: bool) -> None:
    memory.remember(BESIDE, [each for each in memory.recalled(BESIDE, []) if each != run_id] + [run_id] * is_chosen)
