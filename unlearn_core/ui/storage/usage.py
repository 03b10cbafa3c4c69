"""The Storage screen's disk use and damaged runs, and what its forms share."""

from pathlib import Path

import pandas as pd
import streamlit as st

from unlearn_core.errors import DamagedRun
from unlearn_core.runs.purging import delete_run
from unlearn_core.store.disk import bytes_text
from unlearn_core.store.housekeeping import PARTS, Usage, clear_caches, clear_uploads, damaged_runs, usage
from unlearn_core.store.result import Result
from unlearn_core.ui import state
from unlearn_core.ui.common import parts
from unlearn_core.ui.common.reporting import reporting
from unlearn_core.ui.common.text import plain

_NOTICE = "storage/notice"
_MOST_OFFERED, _MOST_DAMAGED = 300, 10
_GOES = {
    "results": "With their run",
    "cache": "By clearing",
    "derived": "By clearing",
    "uploads": "Not while named",
    "unused_uploads": "By removing",
    "downloads": "Only by hand",
    "ledgers": "By discarding",
    "other": "Never",
}


def notice() -> None:
    with st.container():  # always there, so that a notice does not shift and rebuild the page
        if sentence := st.session_state.pop(_NOTICE, None):
            st.success(plain(sentence))


def announce(sentence: str) -> None:
    """Draws the page again, with the new sizes."""
    st.session_state[_NOTICE] = sentence
    _looked_through.clear()
    st.rerun()


def run_choice(label: str, runs: list[Result]) -> Result:
    """Starts at the open run. The choice stays when other runs end or go."""
    by_id, opened = {run.id: run for run in runs}, state.open_run()
    start = list(by_id).index(opened.id) if opened and opened.id in by_id else 0
    return by_id[
        st.selectbox(
            label,
            by_id,
            start,
            format_func=lambda run_id: f"{by_id[run_id].name} · {run_id}",
            key=f"storage/{label}/{opened and opened.id}",
        )
    ]


def ended_runs() -> list[Result]:
    """The newest, and the open one however old it is."""
    runs, opened = state.store().runs.newest(_MOST_OFFERED, children=False), state.open_run()
    if opened and opened.id not in {run.id for run in runs}:
        runs.append(opened)
    return [run for run in runs if not run.active]


def disk_use() -> None:
    used, _ = _looked_through(state.store().home)
    table, actions = st.columns([3, 2], gap="large")
    with table:
        _parts_table(used)
        st.caption(f"In {plain(state.store().home)}. UNLEARN\\_LAB\\_HOME moves it.")
    with actions:
        total, free = st.columns(2, border=True)
        total.metric("In the store", bytes_text(used.total))
        free.metric("Free on its disk", bytes_text(used.free))
        with st.container(horizontal=True):
            clear = st.button("Clear the caches", type="primary", icon=":material/mop:")
            remove = st.button("Remove unused uploads", disabled=not used.parts["unused_uploads"])
        st.caption(
            f"Clearing frees {bytes_text(used.clearable)} and keeps every result. The next run trains its original "
            "and its retrained models again. What a running run uses stays."
        )
        with reporting():
            if clear:
                announce(clear_caches(state.store()).sentence())
    if remove:
        _confirm_removing_uploads(used.parts["unused_uploads"])


def damaged() -> None:
    _, found = _looked_through(state.store().home)
    with st.container():
        if found:
            parts.section(
                "Damaged runs", "Judged by their records and their files' sizes. `unlearn-lab doctor` reads all."
            )
        for damage in found[:_MOST_DAMAGED]:
            with st.container(border=True, horizontal=True, vertical_alignment="center"):
                st.markdown(f":red-badge[damaged] Run {damage.run_id}: {plain(damage.cause)}.", width="stretch")
                if st.button("Delete", key=f"delete/{damage.run_id}", type="tertiary", icon=":material/delete:"):
                    _confirm_deleting(damage.run_id)
        if len(found) > _MOST_DAMAGED:
            st.caption(f"And {len(found) - _MOST_DAMAGED:,} more.")


@st.cache_resource(ttl=10, show_spinner="Looking through the store…")
def _looked_through(home: Path) -> tuple[Usage, list[DamagedRun]]:
    """It visits every file, which is too slow for every click."""
    return usage(state.store()), list(damaged_runs(state.store(), contents=False))


def _parts_table(used: Usage) -> None:
    rows = [
        {"Part": PARTS[part], "Size": bytes_text(size), "Share": 100 * size / max(1, used.total), "Goes": _GOES[part]}
        for part, size in used.parts.items()
    ]
    share = st.column_config.ProgressColumn(format="%.0f%%", min_value=0, max_value=100)
    st.dataframe(pd.DataFrame(rows), hide_index=True, column_config={"Share": share})


@st.dialog("Remove the unused uploads?")
def _confirm_removing_uploads(size: int) -> None:
    st.markdown(f"These are {bytes_text(size)} of files that no run or draft names. They go for good.")
    if st.button("Remove for good", type="primary"):
        with reporting():
            announce(clear_uploads(state.store()).sentence())


@st.dialog("Delete the damaged run?")
def _confirm_deleting(run_id: str) -> None:
    with reporting():
        whole = state.store().runs.outermost(run_id)
        st.markdown(
            f"Run {run_id} goes for good, with what is left of its results and any runs inside it."
            if whole == run_id
            else f"Run {run_id} is part of run {whole}, which goes for good with all the runs inside it."
        )
        if st.button("Delete for good", type="primary"):
            delete_run(state.store(), whole)
            announce(f"Deleted run {whole}.")
