import streamlit as st

from unlearn_core.plots.tuning import tables
from unlearn_core.plots.tuning.view import Study
from unlearn_core.ui import live, parts, run_views, state, study_views, verdict
from unlearn_core.ui.shell import ensure_shell
from unlearn_core.ui.study_form import study_form
from unlearn_core.ui.text import plain

ensure_shell()

VIEWS = {
    "Front": study_views.front,
    "History": study_views.history,
    "Settings": study_views.by_setting,
    "Heatmap": study_views.heatmap,
    "Trials": study_views.every_trial,
}

parts.heading(
    "Tune",
    "State a goal and get settings. Trials are judged on validation data, and the choice is then confirmed on test "
    "data and fresh seeds.",
)
offer = "The preset gives SAUL 30 trials to forget sneakers and keep the most, in about two minutes."
shown = run_views.run_with_settings(state.TUNE, study_form, offer, "setting_titles")
if shown is None:
    if unfinished := run_views.shown_run(state.TUNE):
        study_views.go_on(unfinished)
    else:
        parts.preset_button("Or see which of CUPID's settings matter", "cupid-sensitivity", "secondary")
    st.stop()

run, files = shown
study = Study.of(run, files)
with st.container(horizontal=True, vertical_alignment="center"):
    counts = f" {tables.count_words(run.summary)}{' so far' * run.active}." if "trials" in run.summary else ""
    st.markdown(f"**Goal:** {plain(tables.goal_words(study))}{counts}", width="stretch")
    if not live.pause_toggle(run) or st.session_state.get("study", study).run.id != run.id:
        st.session_state["study"] = study
    study = st.session_state.setdefault("study", study)
    study_views.go_on(run)
    if run.status == "done":
        verdict.report_button(run)
    if run.parent:
        parts.link("trade_offs", "Back to the comparison", run, "arrow_back")
if not any(trial.metrics for trial in study.trials):
    st.caption("The trials appear as they finish." if run.active else "No trial has figures.")
    if study.trials:
        study_views.every_trial(study)
    st.stop()

view = st.segmented_control("View", list(VIEWS), default="Front", required=True, label_visibility="collapsed")
picture, choice = (
    st.columns([3, 2], gap="large") if view in ("Front", "History", "Heatmap") else (st.container(), st.container())
)
with picture:
    VIEWS[view](study)
with choice:
    if study.run.summary.get("chosen"):
        title, cells, legend = tables.choice_table(study)
        parts.section(title)
        run_views.table(cells, legend)
    study_views.selected_trial(study)
