"""What Compare and Audit show of a repair."""

import streamlit as st

from unlearn_core.plots.figures.repair import harm
from unlearn_core.store.files import Folder
from unlearn_core.store.result import Result
from unlearn_core.ui import state
from unlearn_core.ui.common import parts, run_views
from unlearn_core.ui.common.gallery import GALLERY_SIZE, gallery
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.results import verdict
from unlearn_core.wording import counted


def added_samples(run: Result, files: Folder) -> None:
    added = files.read_table("added")
    if added.empty:
        st.caption("The search found no more bad samples than those that were listed.")
        return
    parts.section(f"{counted(len(added), 'sample')} removed as well", "The most suspect first. “Ids” has them all.")
    gallery(run, added.assign(says=added["class"]), "score", ".1f", 2 * GALLERY_SIZE, "added")


def repair_audit() -> None:
    parts.heading("Audit", "Is the harm gone? Each check sets how often the model goes wrong against the usual rate.")
    run, _ = parts.require_run(None, "This run has repaired nothing.")
    parts.outcome(run)
    verdict.banner(run, brief=True)
    run_views.panels(harm(state.scene(run)))
    st.caption(
        plain(
            "A check can only find the fault that its samples show. This is no test of privacy: for that, launch the "
            "request as an erasure."
        )
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        parts.link("setup", "Add checks of your own", icon="tune", draft="run")
        verdict.report_button(run)
