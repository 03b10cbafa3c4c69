"""The distribution of sharpness over the forget set."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import NDArray

from unlearn_core.plots.style import COLOURS, GUIDE, legend_name, styled

_BINS = 50
# Values more than this many decades below the sharpest share the first bin.
_DECADES = 12


def log_sharpness(sharpness: NDArray[np.float64]) -> NDArray[np.float64]:
    """Where each sample stands on the axis. Values that a logarithm cannot place go to its left end."""
    positive = sharpness[sharpness > 0]
    floor = max(positive.min(), positive.max() / 10**_DECADES) if len(positive) else 10.0**-_DECADES
    return np.log10(np.maximum(sharpness, floor))


def _ticks(low: float, high: float) -> tuple[list[float], list[str]]:
    """At the decades, if the axis has two of them."""
    decades = range(int(np.ceil(low)), int(np.floor(high)) + 1)
    if len(decades) > 1:
        return list(decades), [f"10<sup>{decade}</sup>" for decade in decades]
    places, digits = np.linspace(low, high, 5).tolist(), max(1, int(np.ceil(-np.log10((high - low) / 4))))
    return places, [f"{10**place:.{digits}e}" for place in places]


def histogram(
    sharpness: NDArray[np.float64],
    names: "NDArray[np.str_] | pd.Categorical",
    causal: NDArray[np.bool_],
    *,
    selected: tuple[float, float] | None = None,
    height: int = 380,
) -> go.Figure:
    """One colour for each value of `names`, and a line where the causal set begins. The x values are log10."""
    positions = log_sharpness(sharpness)
    edges = np.histogram_bin_edges(positions, _BINS)
    figure = styled(height=height)
    codes, kinds = pd.factorize(names, sort=True)
    bins = np.minimum(np.searchsorted(edges, positions, "right") - 1, _BINS - 1)
    by_kind = np.bincount(codes * _BINS + bins, minlength=len(kinds) * _BINS).reshape(-1, _BINS)
    for code in np.argsort(-by_kind.sum(1)):  # the rarer kind is drawn in front
        kind, counts = str(kinds[code]), by_kind[code]
        figure.add_bar(
            name=f"{legend_name(kind)} ({counts.sum():,})",
            x=(edges[:-1] + edges[1:]) / 2,
            y=counts,
            width=(edges[1] - edges[0]) * 0.92,
            customdata=(10 ** np.stack([edges[:-1], edges[1:]], 1)).tolist(),
            marker={"color": COLOURS.get(kind), "opacity": 0.9},
            unselected_marker_opacity=0.9,
            hovertemplate="%{y} samples from %{customdata[0]:.1e} to %{customdata[1]:.1e}",
        )
    # By assignment, as in `styled`, since a slider draws this again at each step.
    layout, start = figure.layout, float(positions[causal].min())
    layout.shapes = [
        {"type": "line", "x0": start, "x1": start, "y0": 0, "y1": 1, "yref": "paper"}
        | {"line": {"color": GUIDE, "dash": "dash"}}
    ]
    layout.annotations = [
        {"text": " causal set →", "font": {"size": 13}, "showarrow": False}
        | {"x": start, "xanchor": "left", "y": 1, "yref": "paper", "yanchor": "top"}
    ]
    if selected:
        figure.add_vrect(*selected, fillcolor=GUIDE, opacity=0.18, line_width=0, layer="below")
    x, y = layout.xaxis, layout.yaxis
    x.title.text, (x.tickvals, x.ticktext) = "Sharpness ω", _ticks(edges[0], edges[-1])
    # A logarithm here too, or the few sharp samples would vanish beside the many flat ones.
    ticks = [first * 10**power for power in range(7) for first in (1, 3)]
    top = np.log10(by_kind.sum(0).max()) + 0.25
    y.title.text, y.type, y.tickvals, y.range, y.fixedrange = "Samples", "log", ticks, [-0.3, top], True
    layout.barmode, layout.dragmode, layout.selectdirection, layout.showlegend = "overlay", "select", "h", True
    return figure
