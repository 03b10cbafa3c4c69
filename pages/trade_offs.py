import streamlit as st

from unlearn_core.plots.tables import terms_of
from unlearn_core.spec.compare import TERMS
from unlearn_core.ui import state
from unlearn_core.ui.common import parts, status
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.homes import LANGUAGE, home_of
from unlearn_core.ui.results.comparisons import comparison_form, front_chart, result_table
from unlearn_core.ui.shell import ensure_shell

ensure_shell()

EXPLANATIONS = {
    "own": "Each method runs with its own rate and its own stop rule.",
    "budget": "Each method that takes optimiser steps gets the same number of them, at the same rate.",
    "matched": "Each method runs at its own rate, and stops as soon as it has forgotten as much as the others.",
}

run = state.open_run()
aim = "" if run and run.is_repair else " toward the green band of retrained models"
parts.heading(
    "Trade-offs",
    f"Every method pays for forgetting with something. Follow each one's path from the original{aim}, and click a "
    "point to open its run.",
)
is_on_text = run is not None and home_of(run).scope == LANGUAGE
if run and run.parent and state.store().runs.get(run.parent).kind == "compare":
    parts.go_to("trade_offs", run.parent)
if run is None or run.kind != "compare":
    if is_on_text:
        parts.link("language", "The form below is for classifiers. Methods on text are compared from Language")
    with st.container(border=True):
        comparison_form()
    if run and terms_of(run):
        with st.expander(f"The open run's own table: {plain(run.name)}"):
            result_table(run, "own", "field")
    runs = state.store().runs
    for earlier in runs.several([each.id for each in runs.headlines(children=False) if each.kind == "compare"][:3]):
        parts.link("trade_offs", f"Earlier: {plain(earlier.name)} ({earlier.id})", earlier)
    st.stop()

if is_on_text:
    parts.link("language", "Compare other methods")
else:
    with st.expander("Compare other methods"):
        comparison_form()
with st.container():
    status.progress(run)
if "table" not in run.summary:
    st.caption("The paths appear as the methods finish." if run.active else "No method finished.")
    parts.warnings(run)
    st.stop()

points = state.store().runs.files(run.id).read_table("points")
with st.container(horizontal=True, gap="medium"):
    offered = [terms for terms in TERMS if terms in set(points["terms"])]
    terms = st.segmented_control(
        "Terms", offered, default=offered[0], required=True, format_func=TERMS.__getitem__, key=f"terms/{run.id}"
    )
    points = points[points["terms"] == terms]
    axes = [key for key in run.axes if points[key][points["final"]].notna().all()]
    labels = {key: measure.label for key, measure in run.axes.items()}
    x = st.selectbox("Across", axes, format_func=labels.__getitem__, key=f"across/{run.id}", width=300)
    y = st.selectbox("Up", axes, 1, format_func=labels.__getitem__, key=f"up/{run.id}", width=300)
    seed = st.selectbox("Seed", points["seed"].unique(), width=90, key=f"seed/{run.id}")
front = (
    "No point beats a ringed one on both measures."
    if run.references or run.is_repair
    else "A front needs retrained models."
)
st.caption(f"{EXPLANATIONS[terms]} Large marks are where the runs end. {front}")
front_chart(points[points["seed"] == seed], x, y)

result_table(run, terms, "field" if "group_gap" in points and points["group_gap"].isna().all() else "cupid")
with st.container(horizontal=True):
    for tuned in run.summary.get("tuning", []):
        parts.link("tune", f"{plain(tuned['method'])}'s study", state.store().runs.get(tuned["run"]))
parts.warnings(run)
parts.notes(run)
