import streamlit as st

from unlearn_core.plots.figures import continual as figures
from unlearn_core.ui import state
from unlearn_core.ui.common import parts, run_views
from unlearn_core.ui.continual import views
from unlearn_core.ui.continual.form import continual_form
from unlearn_core.ui.shell import ensure_shell

ensure_shell()

VIEWS = ("Accuracy", "AFLC and RAER", "Attacks", "Tables")

parts.heading(
    "Continual",
    "A model that learns tasks in turn forgets the early ones by accident, and training against attacks makes that "
    "worse. Two modules are meant to help: AFLC shields the old classes' outputs, and RAER replays only images that "
    "are hard to attack.",
)
offer = "The preset has five variants learn clothes, two kinds at a time, on five seeds. It takes about two minutes."
shown = run_views.run_with_settings("continual", continual_form, offer, "tasks")
if shown is None:
    st.stop()

run, files = shown
is_ready = "measures" in run.summary
view = st.segmented_control(
    "View", VIEWS, default=VIEWS[0], required=True, disabled=not is_ready, label_visibility="collapsed"
)
if view == "Accuracy" or not is_ready:
    views.task_by_task(run, files)
    with st.container():
        if is_ready:
            run_views.panels(figures.module_shares(state.scene(run)))
        elif run.active:
            st.caption("The comparison appears once every variant has had its first seed.")
    if is_ready:
        run_views.panels(figures.side_by_side(state.scene(run)))
        views.bridge(run, files)
elif view == "AFLC and RAER":
    views.modules(run, files)
elif view == "Attacks":
    views.under_attack(run, files)
else:
    for title, cells, legend in figures.ContinualFigures().summary_tables(run):
        parts.section(title)
        run_views.table(cells, legend)
