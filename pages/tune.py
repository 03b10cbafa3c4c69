import streamlit as st

from unlearn_core.plots.tuning import tables
from unlearn_core.plots.tuning.view import Study
from unlearn_core.ui import state
from unlearn_core.ui.common import parts, run_views, status
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.homes import TUNE, home_page_of
from unlearn_core.ui.results import verdict
from unlearn_core.ui.shell import ensure_shell
from unlearn_core.ui.tuning import views
from unlearn_core.ui.tuning.form import study_form

ensure_shell()

VIEWS = {
    "Front": views.front,
    "History": views.history,
    "Settings": views.by_setting,
    "Heatmap": views.heatmap,
    "Trials": views.every_trial,
}

parts.heading(
    "Tune",
    "State a goal and get settings. Trials are judged on validation data, and the choice is then confirmed on test "
    "data and fresh seeds.",
)
offer = "The preset gives SAUL 30 trials to forget sneakers and keep the most, in a few minutes."
shown = run_views.run_with_settings(TUNE, study_form, offer, "setting_titles", "Set up a study")
if shown is None:
    if unfinished := state.shown_run(TUNE):
        views.go_on(unfinished)
    else:
        parts.preset_button("Or see which of CUPID's settings matter", "cupid-sensitivity", "secondary")
    st.stop()

run, files = shown
study = Study.of(run, files)
counts = f" {tables.count_words(run.summary)}{' so far' * run.active}." if "trials" in run.summary else ""
lines = [f"**Goal:** {plain(tables.goal_words(study))}{counts}"]
if chosen := run.summary.get("chosen"):
    word = "Best so far" if run.active else "Chosen" if chosen["meets_goal"] else "Nearest"
    lines.append(f"**{word}:** trial {chosen['number']}. {plain(study.settings_text(chosen['settings']))}.")
st.markdown("  \n".join(lines))
with st.container(horizontal=True, vertical_alignment="center"):
    view = st.segmented_control("View", list(VIEWS), default="Front", required=True, label_visibility="collapsed")
    if not status.pause_toggle(run) or st.session_state.get("study", study).run.id != run.id:
        st.session_state["study"] = study
    study = st.session_state.setdefault("study", study)
    views.go_on(run)
    if not run.active and run.summary.get("chosen"):
        verdict.report_button(run)
    if run.parent:
        parts.link("trade_offs", "Back to the comparison", run, "arrow_back")
if not study.trials:
    st.caption("The trials appear as they finish." if run.active else "No trial has finished.")
    st.stop()

picture, side = st.columns([3, 1], gap="medium")
with picture:
    # A failed trial has nothing to draw.
    VIEWS[view if any(trial.metrics for trial in study.trials) else "Trials"](study, side)
with side:
    views.selected_trial(study)
if study.run.summary.get("chosen"):
    title, cells, legend = tables.choice_table(study)
    parts.section(title)
    run_views.table(cells, legend)
    with st.container(horizontal=True):
        for number, run_id in enumerate((study.run.summary.get("confirmation") or {}).get("runs", []), 1):
            confirming = state.store().runs.get(run_id)
            parts.link(home_page_of(confirming), f"Confirming run {number}", confirming)
