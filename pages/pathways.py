import streamlit as st

from unlearn_core.plots import pathways
from unlearn_core.ui.common import parts
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.inside.shares import ShareSlider
from unlearn_core.ui.shell import ensure_shell

ensure_shell()

parts.heading(
    "Pathways",
    "The weights that the causal samples rely on most form the causal pathway, and the rest the bias pathway. "
    "CUPID sends each a different part of the gradient.",
)
run, files = parts.require_run("samples", "This run has no samples.")
has_mask, has_moved = files.has("layers"), files.has("movement")
if not has_mask:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.info("This run has no pathways, which are CUPID's. Once it has forgotten, you see where the weights moved.")
        parts.look_inside_button(run)
    if not has_moved:
        st.stop()
layers = files.read_table("layers" if has_mask else "movement")
names = layers["layer"].tolist()

slider, viewing = st.columns([3, 2], gap="large", vertical_alignment="center")
view = viewing.segmented_control(
    "Show",
    ["Pathways", "Movement"],
    default="Pathways" if has_mask else "Movement",
    required=True,
    disabled=not (has_mask and has_moved),
    help="Movement is how far forgetting changed the weights." + ("" if has_moved else " It needs a run that forgot."),
)
used = max(1, round(100 * run.spec["method"].get("mask_share", 0.5)))
drafted = ShareSlider(run, "mask_share", used)
percent = max(1, round(drafted.percent))
share = slider.slider(
    "Causal share of the weights",
    1,
    100,
    percent,
    format="%d%%",
    help=f"The paper's mask m: the weights with the highest saliency, ½ θ² H. This run used {used}%.",
    disabled=view == "Movement",
    **drafted.widget(percent),
)

layer_key = f"layer/{run.id}"


def choose_layer() -> None:
    for point in st.session_state["layers"].selection.points:
        st.session_state[layer_key] = names[point["point_index"]]


def choose_channel(key: str) -> None:
    for point in st.session_state["channels"].selection.points:
        st.session_state[key] = point["point_index"]


parts.section("By layer", "Click a layer to look into it.")
if view == "Movement":
    figure = pathways.movement_by_layer(files.read_table("movement"))
else:
    figure = pathways.mask_by_layer(layers, share)
parts.chart(figure, "layers", on_select=choose_layer, selection_mode="points")

of_channels, of_weights = st.columns(2, gap="large")
st.session_state.setdefault(layer_key, names[layers["weights"].argmax()])
layer = of_channels.selectbox("Layer", names, key=layer_key, persist_state="session")
if view == "Movement":
    values = files.read_array("unlearned", layer) - files.read_array("original", layer)
else:
    values = files.read_array("saliency", layer)
channel_key = f"channel/{run.id}/{layer}"
if channel_key not in st.session_state:
    st.session_state[channel_key] = int(abs(values).reshape(len(values), -1).sum(1).argmax())
channel = of_weights.number_input("Output channel", 0, len(values) - 1, key=channel_key, persist_state="session")
if view == "Movement":
    by_channel, by_weight = pathways.movement_by_channel(values), pathways.movement_of_weights(values[channel])
    count, what = (values[channel] != 0).sum(), "moved"
else:
    inside = files.read_array("entry_percent", layer) <= share
    by_channel, by_weight = pathways.mask_by_channel(inside), pathways.mask_of_weights(inside[channel], values[channel])
    count, what = inside[channel].sum(), "are in the causal pathway"

with of_channels:
    parts.section(f"By channel, in {plain(layer)}", "Click a channel to see its weights.")
    parts.chart(by_channel, "channels", on_select=lambda: choose_channel(channel_key), selection_mode="points")
with of_weights:
    parts.section(f"Single weights, in channel {channel}", "In a convolution, each tile is one input channel's kernel.")
    parts.chart(by_weight, "weights")
    st.caption(f"{count:,} of its {values[channel].size:,} weights {what}.")

if view == "Pathways":
    drafted.forget_button()
