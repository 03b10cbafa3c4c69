import pandas as pd
import streamlit as st

from unlearn_core.data.dataset import CONFLICTING
from unlearn_core.geometry.partition import knee_count, purity, top_count, top_mask
from unlearn_core.plots.sharpness import histogram, log_sharpness
from unlearn_core.ui.common import parts
from unlearn_core.ui.common.gallery import GALLERY_SIZE, gallery
from unlearn_core.ui.common.text import percent
from unlearn_core.ui.inside.landscape_controls import OPENED_SAMPLE
from unlearn_core.ui.inside.shares import ShareSlider
from unlearn_core.ui.shell import ensure_shell
from unlearn_core.ui.workspace import drafts

ensure_shell()

parts.heading(
    "Sharpness",
    "Samples that a shortcut explains lie in flat regions of the loss. The sharp ones had to be learned the hard "
    "way, and CUPID calls them the causal set.",
)
run, files = parts.require_run("samples", "This run has no samples.")
samples = parts.kept(run, "samples", lambda: files.read_table("samples"))
if "sharpness" not in samples:
    st.info("This run's method does not measure sharpness.")
    parts.look_inside_button(run)
    st.stop()
omega, has_groups = samples["sharpness"].to_numpy(), "group" in samples
used = int(samples["causal"].sum())

knee = parts.kept(run, "knee", lambda: knee_count(omega))
dragged = parts.RangeOf("histogram", run.id)
selected = dragged.ends


def partition() -> None:
    slider, colouring = st.columns([3, 2], gap="large", vertical_alignment="center")
    k_used = round(100 * used / len(omega), 1)
    share = ShareSlider(run, "causal_share", k_used, {"method.partition": "top"})
    k = slider.select_slider(
        "Causal share of the samples",
        sorted({0.2, 0.5, 1.5, 2.5, *range(1, 21), *range(25, 101, 5), share.percent}),
        share.percent,
        format_func=lambda value: f"{value:g}%",
        help=f"The paper's k. This run used {k_used:g}%. The knee of the distribution is at {knee / len(omega):.1%}.",
        **share.widget(share.percent),
    )
    colour_by = colouring.segmented_control(
        "Colour by",
        ["Partition", "True group"],
        default="Partition",
        required=True,
        disabled=not has_groups,
        help="The true groups are never shown to the method." if has_groups else "This data has no groups.",
    )
    causal = top_mask(omega, used if k == k_used else top_count(k / 100, len(omega)))
    if colour_by == "True group":
        names = pd.Categorical(samples["group"])
    else:
        names = pd.Categorical.from_codes(causal.astype(int), pd.Index(["bias", "causal"]))

    picture, figures = st.columns([4, 1], gap="medium")
    with picture:
        dragged.chart(histogram(omega, names, causal, selected=selected, height=340))
    with figures:
        st.metric("Causal set", f"{causal.sum():,}", help=f"Of {len(omega):,} samples to forget.")
        if run.summary["causal_purity"] is not None:
            precision, recall = purity(causal, (samples["group"] == CONFLICTING).to_numpy())
            st.metric("Purity", percent(precision), help="The share of the causal set that is truly conflicting.")
            st.metric("Conflicting found", percent(recall), help="The share of conflicting samples in the causal set.")
        else:
            st.caption("Purity needs aligned and conflicting groups, as in fashion-shortcut.")
        if not run.is_repair:
            share.forget_button()


def landscape_button(label: str, ids: list[str]) -> None:
    if st.button(label, icon=":material/landscape:", disabled=not ids):
        st.session_state[OPENED_SAMPLE] = ids[0]
        parts.go_to("landscape", run.id, view="samples")


partition()
if "sharpness_error" in run.summary:
    st.caption(
        f"This is a first-order estimate. On {samples['exact_sharpness'].count()} samples that were also measured "
        f"exactly, it is off by {run.summary['sharpness_error']:.1%}, and at worst by "
        f"{run.summary['sharpness_worst_error']:.1%}."
    )
sharpest_first = parts.kept(run, "sharpest first", lambda: samples.sort_values("sharpness", ascending=False))
if selected:
    positions = log_sharpness(sharpest_first["sharpness"].to_numpy())
    chosen = sharpest_first[(positions >= selected[0] - 1e-9) & (positions <= selected[1] + 1e-9)]
    with st.container(horizontal=True, vertical_alignment="center"):
        parts.section(f"{len(chosen):,} samples from {10 ** selected[0]:.1e} to {10 ** selected[1]:.1e}")
        dragged.clear_button()
        if st.button("Forget only these", icon=":material/ink_eraser:", disabled=chosen.empty):
            drafts.take_up(run)
            drafts.change({"forget": {"ids": chosen["id"].tolist()}})
            parts.go_to("forget", run.id)
        landscape_button("Landscape of the sharpest of these", chosen["id"].head(1).tolist())
    gallery(run, chosen, "sharpness", ".1e", 3 * GALLERY_SIZE)
else:
    st.caption("Drag across the histogram to see any range's samples, or to forget only those. Click one to follow it.")
    with st.container(horizontal=True, vertical_alignment="center"):
        parts.section("The sharpest")
        landscape_button("See a sharp and a flat sample's landscape", sharpest_first["id"].head(1).tolist())
    gallery(run, sharpest_first.head(GALLERY_SIZE), "sharpness", ".1e", place="sharp")
    parts.section("The flattest")
    gallery(run, sharpest_first.tail(GALLERY_SIZE).iloc[::-1], "sharpness", ".1e")
