import streamlit as st

from unlearn_core.convex.trade_off import DELTA, classic_epsilon_for, largest_gap
from unlearn_core.plots.figures import heads as figures
from unlearn_core.plots.heads import certified, tables
from unlearn_core.ui import rights, state
from unlearn_core.ui.common import parts, run_views
from unlearn_core.ui.heads.run_forms import scaling_form, stream_form
from unlearn_core.ui.shell import ensure_shell
from unlearn_core.ui.workspace.binding import bound
from unlearn_core.ui.workspace.heads import choose_head_scope, head_scope

ensure_shell()

STUDIES = {"certified-scaling": "The guarantee and its cost", "certified-stream": "A stream of requests"}

parts.heading(
    "Certified",
    "A Newton step brings a linear head within a radius r of retraining, and Gaussian noise of size r/ε hides the "
    "rest. Then no test can tell the two apart better than ε allows.",
)
study = head_scope("certified-scaling")
st.segmented_control(
    "Study",
    list(STUDIES),
    default=study,
    required=True,
    format_func=STUDIES.__getitem__,
    label_visibility="collapsed",
    **bound("study", study, choose_head_scope),
)

if study == "certified-stream":
    offer = "The preset sends a ledger 200 deletions, and checks each against exact retraining, in about a minute."
    if shown := run_views.run_with_settings(study, stream_form, offer, "requests"):
        for column, panel in zip(
            st.columns(2, gap="large"), figures.StreamFigures().panels(state.scene(shown[0])), strict=True
        ):
            with column:
                run_views.panels([panel])
        run_views.table(*tables.stream_table(shown[0])[1:])
    if not rights.is_visitor():
        parts.link("ledger", "Keep a ledger of your own")
    st.stop()

offer = "The preset measures this curve, and what the noise costs as models grow, in about a minute."
shown = run_views.run_with_settings(study, scaling_form, offer, "slopes")
run, draws = (shown[0], shown[1].read_arrays("draws")) if shown else (None, None)
picture, controls = st.columns([3, 2], gap="large")
with controls:
    own = run.spec["scaling"]["epsilon"] if run else 0.75
    epsilon = st.slider("ε", min(0.05, own), max(4.0, own), own, 0.05, help="Smaller hides more, and takes more noise.")
    with st.container(horizontal=True):
        st.metric("As (ε, δ)", f"({classic_epsilon_for(epsilon, DELTA):.2f}, 10⁻⁵)", help="Each point below holds.")
        if run and draws:
            gap = largest_gap(
                draws["retrained"], draws["unlearned"], run.summary["error_over_radius"]["worst"], epsilon
            )
            st.metric("Measured, off by", f"{gap:.3f}", help="The largest gap between the red dots and the curve.")
    parts.chart(certified.equivalents(epsilon), "equivalents")
with picture:
    parts.section("What any test can do")
    st.caption(figures.TRADE_OFF if run else "No test that sees one release gets below the blue curve.")
    parts.chart(certified.trade_off(epsilon, run, draws), "trade_off")
if shown is None:
    st.stop()

run, files = shown
parts.section("What the noise costs")
with st.container(horizontal=True, gap="medium"):
    places = {"ged": "On fresh rows (GED)", "ued": "On the deleted rows (UED)"}
    measure = st.segmented_control("Loss", list(places), default="ged", required=True, format_func=places.__getitem__)
    sizes = run.summary["removed"]
    removed = st.segmented_control("Rows in a request", sizes, default=sizes[0], required=True)
st.caption(figures.DIVERGENCES[measure])
parts.chart(certified.divergences(run, files.read_table("divergences"), measure, removed), "divergences")
run_views.table(*tables.slopes_table(run, measure)[1:])
