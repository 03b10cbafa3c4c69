"""What the screens of the runs on a linear head, on text and on a stream of tasks share."""

from collections.abc import Callable, Iterable

import pandas as pd
import streamlit as st

from unlearn_core.plots.panel import Panel
from unlearn_core.store.files import Folder
from unlearn_core.store.result import Result
from unlearn_core.ui import state
from unlearn_core.ui.common import parts, status
from unlearn_core.ui.common.run_list import redraw_when_any_ends
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.homes import PRESETS


def run_with_settings(
    scope: str, form: Callable[[], None], offer: str, ready: str, fold: str = "Change the data or the settings"
) -> tuple[Result, Folder] | None:
    """The settings and the run's state. Gives the run once its summary holds `ready`."""
    run = state.shown_run(scope)
    with st.container():
        if run is None:
            st.info(offer)
            parts.preset_button("Run the preset", PRESETS[scope])
        else:
            st.markdown(f"**{plain(run.name)}** {status.badge(run)} :gray[:small[{run.id}]]")
    with st.expander(fold):
        form()
    with st.container():
        if run:
            status.progress(run)
    with st.container():
        if run and run.active and run is not state.open_run():
            redraw_when_any_ends([run])
    if run is None:
        return None
    parts.outcome(run)
    parts.warnings(run)
    parts.notes(run)
    return (run, state.store().runs.files(run.id)) if ready in run.summary else None


def panels(shown: Iterable[Panel]) -> None:
    for panel in shown:
        parts.section(panel.title)
        if panel.figure is None:
            st.info(plain(panel.text))
        else:
            st.caption(plain(panel.text))
            parts.chart(panel.figure, panel.title)


def table(cells: pd.DataFrame, legend: str) -> None:
    st.table(cells.map(plain), border="horizontal", hide_index=True)
    st.caption(plain(legend))


def weights_button(run: Result, files: Folder) -> None:
    first = ", of the first split" * (run.summary.get("splits", 1) > 1)
    parts.weights_button(f"Unlearned weights{first}", files, run.id)
