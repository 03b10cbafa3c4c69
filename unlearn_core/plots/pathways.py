"""The causal pathway and the movement of the weights: by layer, by channel and weight by weight."""

import math
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import NDArray

from unlearn_core.plots.style import COLOURS, faint, literal, styled

Array = NDArray[Any]

_HORIZONTAL_UP_TO = 24
_SEPARATE_UP_TO = 128


def mask_by_layer(layers: pd.DataFrame, percent: int, height: int = 360) -> go.Figure:
    share = np.array([counts[percent] for counts in layers["inside"]]) / layers["weights"].to_numpy()
    figure = styled(height=height)
    for role, values in (("causal", share), ("bias", 1 - share)):
        _add_layer_bars(figure, layers["layer"], values, role, f"{role.capitalize()} pathway", ".0%", layers["weights"])
    return figure.update_layout(barmode="stack")


def movement_by_layer(movement: pd.DataFrame, height: int = 360) -> go.Figure:
    figure = styled(height=height)
    relative = (movement["change"] / movement["norm"].where(movement["norm"] > 0)).to_numpy()
    _add_layer_bars(figure, movement["layer"], relative, "unlearned", "Change, relative to the layer's size", ".1%")
    return figure.update_layout(showlegend=True)


def mask_by_channel(inside: Array) -> go.Figure:
    share = _by_channel(inside).mean(1)
    figure = _channel_figure("Share of its weights", ".0%")
    look = {"hovertemplate": "Channel %{x}: %{y:.0%}", "unselected": {"marker": {"opacity": 1}}}
    figure.add_bar(name="Causal pathway", y=share, marker_color=COLOURS["causal"], **look)
    if len(share) <= _SEPARATE_UP_TO:
        return figure.add_bar(name="Bias pathway", y=1 - share, marker_color=COLOURS["bias"], **look)
    # Each bar is an element for the browser to draw, and among so many, one backdrop looks the same.
    backdrop = {"type": "rect", "x0": -0.5, "x1": len(share) - 0.5, "y0": 0, "y1": 1, "layer": "below"}
    figure.add_shape(**backdrop, fillcolor=COLOURS["bias"], line_width=0, name="Bias pathway", showlegend=True)
    return figure.update_layout(bargap=0, hovermode="x", showlegend=True)


def movement_by_channel(change: Array) -> go.Figure:
    figure = _channel_figure("Mean absolute change", ".1e")
    figure.add_bar(y=np.abs(_by_channel(change)).mean(1), marker_color=COLOURS["unlearned"])
    return figure.update_traces(hovertemplate="Channel %{x}: %{y:.2e}<extra></extra>", unselected_marker_opacity=1)


def mask_of_weights(inside: Array, saliency: Array) -> go.Figure:
    """One output channel's weights."""
    scale = [[0, COLOURS["bias"]], [1, COLOURS["causal"]]]
    return _weights(inside, saliency, "saliency", colorscale=scale, zmin=0, zmax=1, showscale=False)


def movement_of_weights(change: Array) -> go.Figure:
    scale = [[0, COLOURS["aligned"]], [0.5, faint(COLOURS["original"], 0.1)], [1, COLOURS["unlearned"]]]
    bar = {"thickness": 10, "tickformat": ".0e"}
    return _weights(change, change, "change", colorscale=scale, zmid=0, colorbar=bar)


def tiled(values: Array) -> Array:
    """A channel's weights on a plane: its kernels side by side with gaps between them, or else its weights in rows."""
    kernels = values.reshape(-1, *values.shape[-2:]) if values.ndim == 3 else values.reshape(-1, 1, 1)
    gap = int(kernels[0].size > 1)
    columns = min(len(kernels), math.ceil(math.sqrt(2.5 * len(kernels))))
    rows, (height, width) = -(-len(kernels) // columns), kernels.shape[1:]
    cells = np.full((rows * columns, height + gap, width + gap), np.nan)
    cells[: len(kernels), :height, :width] = kernels
    return cells.reshape(rows, columns, height + gap, width + gap).swapaxes(1, 2).reshape(rows * (height + gap), -1)


def _weights(shown: Array, hovered: Array, word: str, **heatmap: Any) -> go.Figure:
    index = np.arange(shown.size).reshape(shown.shape)
    figure = styled(height=280).add_heatmap(
        z=tiled(shown),
        customdata=np.stack([tiled(index), tiled(hovered)], -1),
        hovertemplate=f"Weight %{{customdata[0]}}: {word} %{{customdata[1]:.2e}}<extra></extra>",
        hoverongaps=False,
        xgap=1,
        ygap=1,
        **heatmap,
    )
    return figure.update_xaxes(visible=False).update_yaxes(visible=False, autorange="reversed", scaleanchor="x")


def _by_channel(values: Array) -> Array:
    return values.reshape(len(values), -1)


def _channel_figure(title: str, tick_format: str) -> go.Figure:
    figure = styled(height=280).update_layout(barmode="stack", bargap=0.1)
    return figure.update_xaxes(title="Output channel").update_yaxes(title=title, tickformat=tick_format)


def _add_layer_bars(
    figure: go.Figure,
    names: "pd.Series[str]",
    values: Array,
    role: str,
    label: str,
    number_format: str,
    sizes: "pd.Series[int] | None" = None,
) -> None:
    """Few layers read best as a list, and a ResNet's many as a profile from input to output."""
    layer, value = ("y", "x") if len(names) <= _HORIZONTAL_UP_TO else ("x", "y")
    total = "" if sizes is None else " of %{customdata:,} weights"
    figure.add_bar(
        **{layer: names.map(literal), value: values},
        orientation="h" if layer == "y" else "v",
        name=label,
        customdata=sizes,
        marker_color=COLOURS[role],
        unselected_marker_opacity=1,
        hovertemplate=f"%{{{layer}}}: %{{{value}:{number_format}}}{total}<extra></extra>",
    )
    order = {"autorange": "reversed", "dtick": 1} if layer == "y" else {"tickangle": -60, "tickfont_size": 11}
    figure.update_layout({f"{layer}axis": {"type": "category", **order}, f"{value}axis_tickformat": number_format})
