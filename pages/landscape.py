import streamlit as st

from unlearn_core.plots.landscape_views import VIEWS, common_stride
from unlearn_core.spec.inspections import Surface
from unlearn_core.stages import Arrays
from unlearn_core.teaching.classroom.limits import MOST_SAMPLES_IN_A_LANDSCAPE
from unlearn_core.ui import rights
from unlearn_core.ui.common import parts
from unlearn_core.ui.common.gallery import gallery
from unlearn_core.ui.inside.inspecting import work_out
from unlearn_core.ui.inside.landscape_controls import chosen_layout
from unlearn_core.ui.shell import ensure_shell

ensure_shell()

parts.heading(
    "Landscape",
    "The loss around a model's weights. Forgetting looks for a way up on the left that stays low on the right.",
)
run, files = parts.require_run("samples", "This run has no samples.")
linked = st.query_params.get("view")
view = st.segmented_control(
    "View",
    list(VIEWS),
    default=linked if linked in VIEWS else "models" if files.has("unlearned") else "random",
    required=True,
    format_func=lambda name: VIEWS[name][0],
    label_visibility="collapsed",
)
_, needed = VIEWS[view]
if not files.has(needed):
    if run.active:
        st.caption("This view fills in if the run gets there.")
    elif needed == "unlearned":
        st.info("This run looked inside the original, and forgot nothing.")
        parts.link("forget", "Launch a run that forgets")
    else:
        st.info("This view needs sharpness and pathways, which are CUPID's.")
        parts.look_inside_button(run)
    st.stop()

with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
    has_plane = view != "samples" and (view != "models" or files.has("retrained"))
    shapes = ["Contours", "3D", "Slices"]
    shape = st.segmented_control("Draw as", shapes, default=shapes[0], required=True) if has_plane else "Slices"
    own_controls = st.container(horizontal=True, vertical_alignment="bottom", gap="medium")
    log = st.toggle("Log scale", view != "samples")
    with st.popover("More"):
        zoom = st.select_slider(
            "Range", [0.1, 0.25, 0.5, 1.0, 2.0, 4.0], 1.0, "{:g}×".format, disabled=view == "models"
        )
        counts = [
            n for n in (32, 64, 128, 256, 1024, 4096) if n <= MOST_SAMPLES_IN_A_LANDSCAPE or not rights.is_visitor()
        ]
        most = st.select_slider("Samples behind each loss, at most", counts, 256)
with own_controls:
    layout = chosen_layout(Surface.parse({"view": view, "zoom": zoom, "samples": most}), files, shape == "Slices")


def draw(found: list[Arrays]) -> None:
    figure, caption = layout.drawn(found, log=log, solid=shape == "3D")
    parts.chart(figure, "landscape")
    st.caption(caption)
    if layout.samples is not None:
        gallery(run, layout.samples, "sharpness", ".1e")


work_out(run, layout.asked(shape == "Slices"), common_stride, draw)
