from typing import get_args

import streamlit as st

from unlearn_core.store.result import ACTIVE, Status
from unlearn_core.ui import gate, state
from unlearn_core.ui.common import parts
from unlearn_core.ui.common.run_list import BESIDE, redraw_when_any_ends, run_row
from unlearn_core.ui.shell import ensure_shell
from unlearn_core.ui.workspace import memory

ensure_shell()

PAGE_SIZE = 10

parts.heading("Runs", "Every run is kept, from here, the command line or Python. To link to one, copy its Open link.")
store = state.store().runs
runs = store.headlines(children=st.session_state.get("children", False))
if not runs:
    st.info("There is no run yet. The demonstration takes about half a minute.")
    parts.preset_button()
    st.stop()

searching, by_status, by_method = st.columns([2, 1, 1])
words = searching.text_input("Search", placeholder="Name, id, class or data").casefold().split()
statuses = by_status.multiselect("Status", get_args(Status), key="runs/status", placeholder="Any")
methods = by_method.multiselect(
    "Method", sorted({method for run in runs for method in run.methods}), key="runs/method", placeholder="Any"
)
own = set(state.store().requests.runs_of(state.guest().name))
others = {run.id for run in runs if not run.parent} - own
with_others = st.session_state.setdefault("others", not own)
shown = [
    run.id
    for run in runs
    if (with_others or not others & {run.id, run.parent})
    and (not statuses or run.status in statuses)
    and (not methods or run.methods & set(methods))
    and all(word in run.words for word in words)
]

with st.container(horizontal=True, vertical_alignment="center"):
    st.caption(f"{len(shown):,} of {len(runs):,} runs, newest first.")
    if len(beside := store.several(memory.recalled(BESIDE, []))) > 1:
        parts.link("side_by_side", f"See the {len(beside)} ticked runs side by side", icon="compare")
    if others:
        st.toggle("Include other people's runs" if gate.is_classroom() else "Include the lessons' runs", key="others")
    st.toggle("Include the runs inside comparisons and studies", key="children")
rows = st.container()
pages = -(-len(shown) // PAGE_SIZE)
page = st.pagination(pages) if pages > 1 else 1
with rows:
    for run in store.several(shown[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]):
        run_row(run, manage=True)
if active := store.several(run.id for run in runs if run.status in ACTIVE):
    redraw_when_any_ends(active)
