"""Each method's path through two measures, with the retrained band as the target and the Pareto front."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from unlearn_core.evaluation.front import on_front, shortfall
from unlearn_core.plots.style import COLOURS, GUIDE, SERIES, faint, literal, styled
from unlearn_core.plots.tables import marked
from unlearn_core.spec.measures import Measure
from unlearn_core.store.result import Result

Bands = Mapping[str, tuple[float, float] | None]
Axes = Mapping[str, Measure]

_MARK_SIZE = 0.03  # as a share of the axes
_SYMBOLS = ("diamond", "square", "triangle-up", "hexagon", "triangle-down", "star", "pentagon", "cross")


def bands_of(run: Result) -> Bands:
    """Where the retrained models of one of the compared runs lie, or else each measure's ideal."""
    retrain = run.seconds["retrain"]
    bands = {key: run.band(key) if each.ideal is None else (each.ideal, each.ideal) for key, each in run.axes.items()}
    return {**bands, "seconds": (retrain, retrain) if retrain else None}


def front_of(points: pd.DataFrame, x: str, y: str, bands: Bands) -> pd.DataFrame:
    """Return the Pareto front of the methods' points. The original and the controls do not compete."""
    rivals = points[~points["is_control"] & (points["step"] > 0)].sort_values("final", ascending=False, kind="stable")
    costs = [shortfall(key, rivals[key].to_numpy(float), bands[key]) for key in (x, y)]
    return rivals[on_front(*costs)].sort_values(x)


def paths(points: pd.DataFrame, x: str, y: str, bands: Bands, axes: Axes, height: int = 500) -> go.Figure:
    """`points` are of one seed and one of the terms. A point's first custom datum is the id of its run."""
    figure = styled(height=height)
    if axes[x].ideal is None and axes[y].ideal is None:
        draw_target(figure, bands[x], bands[y])
    looks = zip(cycle(SERIES), cycle(_SYMBOLS))
    for (label, is_control, uses_retain), path in points.groupby(["method", "is_control", "uses_retain"], sort=False):
        colour, symbol = (GUIDE, "x") if is_control else next(looks)
        shown = path[path["final"]] if is_control else path
        figure.add_scatter(
            name=literal(marked(str(label), bool(uses_retain))),
            mode="lines+markers",
            line={"color": faint(colour, 0.6), "width": 1.5, "dash": "solid" if uses_retain else "dot"},
            marker={"color": colour, "symbol": symbol, "size": np.where(shown["final"], 15, 6), "opacity": 1},
            **_clickable(shown, x, y, axes),
        )
    ring = {"symbol": "circle-open", "size": 23, "color": GUIDE, "line_width": 1.5}
    front = _clickable(front_of(points, x, y, bands), x, y, axes)
    figure.add_scatter(
        name="Pareto front", mode="lines+markers", line={"color": GUIDE, "width": 1}, marker=ring, **front
    )
    start = points[points["step"] == 0].head(1)
    dot = {"color": COLOURS["original"], "size": 17}
    figure.add_scatter(name="Original", x=start[x], y=start[y], mode="markers", marker=dot, hoverinfo="name+x+y")
    for axis, key in (("xaxis", x), ("yaxis", y)):
        shape = {"title": axes[key].label, "tickformat": ".2~%" if axes[key].is_share else None, "zeroline": False}
        figure.update_layout({axis: shape})
    return figure.update_layout(legend={"orientation": "v", "x": 1.01, "yanchor": "top"}, dragmode="zoom")


def runs_near(points: pd.DataFrame, x: str, y: str, across: float, up: float) -> pd.DataFrame:
    """One point of each run whose mark covers that place. Where runs end, the paths through it do not count."""
    drawn = points[points["final"] | ~points["is_control"]]
    gaps = [(drawn[key] - at).abs() / (np.ptp(points[key]) or 1) for key, at in ((x, across), (y, up))]
    near = drawn[np.hypot(gaps[0], gaps[1]) <= _MARK_SIZE]
    return (near[near["final"]] if near["final"].any() else near).drop_duplicates("run")


def _clickable(points: pd.DataFrame, x: str, y: str, axes: Axes) -> dict[str, object]:
    hover = [
        f"{literal(row['method'])}, step {row['step']:.0f}<br>"
        + "<br>".join(f"{axes[key].label}: {axes[key].format(row[key])}" for key in (x, y))
        for _, row in points.iterrows()
    ]
    runs = [[run] for run in points["run"]]
    return {"x": points[x], "y": points[y], "customdata": runs, "hovertext": hover, "hoverinfo": "text"}


def draw_target(figure: go.Figure, x: tuple[float, float] | None, y: tuple[float, float] | None) -> None:
    if x is None or y is None:
        return
    green = COLOURS["retrained"]
    figure.add_vrect(*x, fillcolor=faint(green, 0.1), line={"color": faint(green, 0.35), "width": 1}, layer="below")
    figure.add_hrect(*y, fillcolor=faint(green, 0.1), line_width=0, layer="below")
    figure.add_scatter(
        name="Retrained (the target)",
        x=[x[0], x[1], x[1], x[0], x[0]],
        y=[y[0], y[0], y[1], y[1], y[0]],
        mode="lines",
        line={"color": green, "width": 5},
        fill="toself",
        fillcolor=faint(green, 0.35),
        hoverinfo="skip",
    )
