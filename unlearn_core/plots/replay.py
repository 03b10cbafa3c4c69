"""A finished unlearning, held at one of its steps."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from unlearn_core.plots.style import COLOURS, GUIDE


def at_step(curves: go.Figure, step: int) -> go.Figure:
    """Marks the step on each curve, and fades what is still to come."""
    for trace in list(curves.data):
        known = [(x, y) for x, y in zip(trace.x, trace.y, strict=True) if y is not None and x <= step]
        across, up = zip(*known, strict=True) if known else ((), ())
        marker = {"size": [0] * (len(known) - 1) + [11], "opacity": 1}
        curves.add_scatter(name=trace.name, x=across, y=up, mode="lines+markers", line=trace.line, marker=marker)
        trace.update(opacity=0.2, showlegend=False, hoverinfo="skip")
    return curves.add_vline(step, line={"color": GUIDE, "width": 1})


def with_position(landscape: go.Figure, trail: pd.DataFrame, step: int) -> go.Figure:
    """The weights' place at that step, in both panels of a landscape between the models."""
    across, up = (np.interp(step, trail["step"], trail[axis]) for axis in ("across", "up"))
    if not any(trace.type == "contour" for trace in landscape.data):
        return landscape.add_vline(across, line={"color": COLOURS["unlearned"], "width": 3})
    ring = {"symbol": "circle-open", "size": 24, "color": "white", "line_width": 4}
    for column in (1, 2):
        landscape.add_scatter(
            name=f"Step {step}", x=[across], y=[up], mode="markers", marker=ring, showlegend=False, row=1, col=column
        )
    return landscape


def lost_at(replay: pd.DataFrame, is_right: "pd.Series[bool]") -> "pd.Series[float]":
    """By id, the step from which a sample is never right again. NaN if it ends right."""
    last_right = replay["step"].where(is_right, -1).groupby(replay["id"]).transform("max")
    return replay["step"].where(replay["step"] > last_right).groupby(replay["id"]).min()
