import streamlit as st

from unlearn_core.plots import landscape
from unlearn_core.spec.inspections import GRID, Surface
from unlearn_core.stages import Arrays
from unlearn_core.teaching.classroom.limits import MOST_SAMPLES_IN_A_LANDSCAPE
from unlearn_core.ui import rights
from unlearn_core.ui.common import parts
from unlearn_core.ui.common.gallery import gallery
from unlearn_core.ui.inside import landscape_views
from unlearn_core.ui.inside.inspecting import work_out
from unlearn_core.ui.shell import ensure_shell

ensure_shell()

# Each view's title, its layout, and the file of the run that it needs.
VIEWS = {
    "models": ("Between the models", landscape_views.between_models, "unlearned"),
    "random": ("Random directions", landscape_views.random_directions, "original"),
    "cupid": ("Causal against bias", landscape_views.cupids_directions, "saliency"),
    "hessian": ("Hessian eigenvectors", landscape_views.eigenvectors, "original"),
    "samples": ("A sharp and a flat sample", landscape_views.two_samples, "saliency"),
}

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
_, lay_out, needed = VIEWS[view]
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
    layout = lay_out(Surface.parse({"view": view, "zoom": zoom, "samples": most}), files, shape == "Slices")
plane = None if shape == "Slices" else layout.plane


def stride(found: list[Arrays]) -> int | None:
    """That of the coarsest, if all have one."""
    strides = [landscape.known_stride(arrays) for arrays in found]
    return max(filter(None, strides)) if all(strides) else None


def draw(found: list[Arrays]) -> None:
    if plane:
        figure = landscape.surface(found[0], layout.axes, layout.places, layout.trail, log=log, solid=shape == "3D")
    else:
        pairs = zip(layout.lines, found, strict=True)
        curves = [landscape.Slice(line.name, line.colour, arrays, line.places) for line, arrays in pairs]
        figure = landscape.slices(curves, layout.across, log, layout.titles)
    parts.chart(figure, "landscape")
    points, (forgotten, retained) = len(range(0, GRID, stride(found) or 1)), found[0]["samples"]
    grid = f"{points} × {points}" if plane else points
    st.caption(
        f"{layout.caption(found)} {grid} points, on {forgotten:,} forgotten and {retained:,} retained training samples."
    )
    if layout.samples is not None:
        gallery(run, layout.samples, "sharpness", ".1e")


work_out(run, [plane] if plane else [line.asked for line in layout.lines], stride, draw)
