import streamlit as st

from unlearn_core.plots.figures import heads as figures
from unlearn_core.plots.heads import tables
from unlearn_core.spec.convex import ESTIMATORS
from unlearn_core.spec.measures import MEASURES
from unlearn_core.ui import state
from unlearn_core.ui.common import parts, run_views
from unlearn_core.ui.heads.run_forms import source_free_form
from unlearn_core.ui.shell import ensure_shell

ensure_shell()

parts.heading(
    "Source-free",
    "The training data is gone: only a linear head's weights and the rows to forget are left. See how near an "
    "estimate of the missing Hessian brings them to retraining.",
)
offer = "The preset forgets a tenth of 1,000 clothes images, with seven estimators side by side, in about a minute."
shown = run_views.run_with_settings("source-free", source_free_form, offer, "distance_ratio")
if shown is None:
    st.stop()
run, files = shown

if run.summary["distance_ratio"] is None:
    run_views.table(*tables.own_head_table(run)[1:])
    run_views.weights_button(run, files)
    run_views.panels(figures.hessians(state.scene(run)))
    st.stop()

ratio, *others = st.columns(3, border=True)
explanation = "‖W′ − W_retrained‖ / ‖W − W_retrained‖. Retraining scores 0, and doing nothing 1."
ratio.metric("Distance to retraining", f"{run.summary['distance_ratio']:.2f}", help=explanation)
ratio.caption(f"{ESTIMATORS[run.spec['source_free']['estimator']]}; doing nothing is 1")
for column, key in zip(others, ("retain_accuracy", "attack_auc"), strict=True):
    measure = MEASURES[key]
    original, unlearned, retrained = (
        measure.format(run.metrics[role][key]) for role in ("original", "unlearned", "retrained")
    )
    column.metric(measure.label, unlearned, help=measure.help)
    column.caption(f"Original {original}, retrained {retrained}")

views = {
    "Estimators": figures.estimators,
    "Hessians": figures.hessians,
    "The paper's bound": figures.bound,
    "Sweeps": figures.sweeps,
}
view = st.segmented_control("View", list(views), default="Estimators", required=True, label_visibility="collapsed")
run_views.panels(views[view](state.scene(run)))
if view == "Estimators":
    run_views.table(*tables.estimators_table(run)[1:])
    run_views.weights_button(run, files)
