"""Charts that follow runs while they are working."""

from collections.abc import Callable

import streamlit as st

from unlearn_core.store.result import Result
from unlearn_core.ui import state
from unlearn_core.ui.reporting import reporting
from unlearn_core.ui.status import POLL_SECONDS


def follow(draw: Callable[..., None], *runs: Result, paused: bool = False) -> None:
    """Calls `draw` with the runs as they now stand, again and again until their traces are complete."""
    growing = any(map(_is_growing, runs)) and not paused

    @st.fragment(run_every=POLL_SECONDS if growing else None)
    @reporting()
    def redraw() -> None:
        now = [state.refreshed(run) for run in runs] if growing else runs
        if growing and not any(map(_is_growing, now)):
            st.rerun()
        draw(*now)

    redraw()


def pause_toggle(run: Result) -> bool:
    explanation = "A chart that is redrawn loses its zoom. The run itself goes on."
    return run.active and st.toggle("Pause the charts", help=explanation)


def _is_growing(run: Result) -> bool:
    return run.active and "steps" not in run.summary
