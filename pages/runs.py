from typing import get_args

import streamlit as st

from unlearn_core.store.result import Status
from unlearn_core.ui import parts, state
from unlearn_core.ui.run_list import methods_of, redraw_when_any_ends, run_row
from unlearn_core.ui.shell import ensure_shell

ensure_shell()

PAGE_SIZE = 10

parts.heading("Runs", "Every run is kept, from here, the command line or Python. To link to one, copy its Open link.")
runs = state.store().runs.newest(children=st.session_state.get("children", False))
if not runs:
    st.info("There is no run yet. The demonstration takes about half a minute.")
    parts.preset_button()
    st.stop()

searching, by_status, by_method = st.columns([2, 1, 1])
words = searching.text_input("Search", placeholder="Name, id, class or data").casefold().split()
statuses = by_status.multiselect("Status", get_args(Status), placeholder="Any")
methods = by_method.multiselect("Method", sorted(set().union(*map(methods_of, runs))), placeholder="Any")
shown = [
    run
    for run in runs
    if (not statuses or run.status in statuses)
    and (not methods or methods_of(run) & set(methods))
    and all(
        word in f"{run.name} {run.id} {run.spec.get('forget', '')} {run.spec['data']['source']}".casefold()
        for word in words
    )
]

with st.container(horizontal=True, vertical_alignment="center"):
    st.caption(f"{len(shown):,} of {len(runs):,} runs, newest first.")
    st.toggle("Include the runs inside comparisons and studies", key="children")
rows = st.container()
pages = -(-len(shown) // PAGE_SIZE)
page = st.pagination(pages) if pages > 1 else 1
with rows:
    for run in shown[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]:
        run_row(run, manage=True)
if active := [run for run in runs if run.active]:
    redraw_when_any_ends(active)
