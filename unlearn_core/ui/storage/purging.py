"""Purging a request's samples, after showing what would go and what would stay."""

import pandas as pd
import streamlit as st

from unlearn_core.runs.purging import NOT_TOUCHED, Purge, planned_purge, purge
from unlearn_core.store.disk import bytes_text
from unlearn_core.ui import state
from unlearn_core.ui.common import parts
from unlearn_core.ui.common.messages import worded
from unlearn_core.ui.common.reporting import reporting
from unlearn_core.ui.storage.usage import announce, ended_runs, run_choice

_LOOKED_FOR = "storage/looked for"


def purge_form() -> None:
    parts.section("Purge a request's samples")
    st.caption("Forgotten samples linger in decoded images, per-sample figures and cached models.")
    runs = [run for run in ended_runs() if run.kind_schema.forgets]
    if not runs:
        st.info("No run has been asked to forget anything yet. The demonstration takes about half a minute.")
        parts.preset_button(look="secondary")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        run = run_choice("The request of", runs)
        if st.button("Find its samples", icon=":material/search:"):  # it reads a table of every run on that data
            st.session_state[_LOOKED_FOR] = run.id
    if st.session_state.get(_LOOKED_FOR) == run.id:
        with reporting():
            _show(planned_purge(state.store(), run.id))


def _show(plan: Purge) -> None:
    is_cached = bool(plan.entries or plan.derived or plan.drafts)
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        found = f"A purge removes {plan.contents()}. That frees {bytes_text(plan.size)}."
        st.markdown(found if is_cached else "The caches hold nothing of these samples.", width="stretch")
        is_pressed = st.button("Purge", type="primary", disabled=not is_cached, icon=":material/delete_sweep:")
    with reporting():
        if is_pressed:
            done, freed = purge(state.store(), plan.run)
            announce(f"Purged {done.contents()}. That freed {bytes_text(freed)}.")
    header, *rows = plan.model_table()
    if rows:
        parts.section(
            "Stored models that still saw them",
            "How many of the samples each was trained on. Being asked to forget them does not undo that.",
        )
        st.dataframe(pd.DataFrame(rows, columns=header), hide_index=True, height=min(38 + 35 * len(rows), 283))
    for remark in plan.remarks():
        st.warning(worded(remark))
    st.caption(NOT_TOUCHED)
