"""Certified removal: what any test can do, what the noise costs, and a stream of requests."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import NDArray
from plotly.subplots import make_subplots

from unlearn_core.convex.trade_off import FALSE_ALARMS, classic_epsilon_for, gaussian_curve, measured_curve
from unlearn_core.plots.style import COLOURS, GUIDE, LOG_AXIS, SERIES, faint, styled, titled
from unlearn_core.spec.convex import MECHANISMS
from unlearn_core.store.result import Result

_COLOURS = dict(zip(MECHANISMS, (COLOURS["unlearned"], SERIES[1], SERIES[4], COLOURS["original"]), strict=True))
_DASHED = {"color": GUIDE, "dash": "dash", "width": 1.5}
_REQUESTS = {"worst": ("Measured, worst request", COLOURS["unlearned"]), "median": ("Median request", SERIES[2])}


def trade_off(epsilon: float, run: Result | None = None, draws: Mapping[str, NDArray[Any]] | None = None) -> go.Figure:
    figure, every = styled(height=400), np.concatenate([[0], FALSE_ALARMS, [1]])
    allowed = {"line": {"color": SERIES[1], "width": 3}, "fill": "tonexty", "fillcolor": faint(SERIES[1], 0.1)}
    figure.add_scatter(x=every, y=1 - every, name="Guessing", line=_DASHED, hoverinfo="skip")
    figure.add_scatter(x=every, y=gaussian_curve(every, epsilon), name="The guarantee", **allowed)
    for request, (name, colour) in _REQUESTS.items():
        if run and draws:
            shift, shown = epsilon * run.summary["error_over_radius"][request], FALSE_ALARMS[1::6]
            misses = measured_curve(draws["retrained"], draws["unlearned"], shift, shown)
            figure.add_scatter(x=shown, y=misses, name=name, mode="markers", marker={"color": colour, "size": 7})
    figure.update_xaxes(title="Retrained models called unlearned (α)", range=[0, 1], showgrid=True)
    return figure.update_yaxes(title="Unlearned models missed (β)", range=[0, 1])


def equivalents(epsilon: float) -> go.Figure:
    deltas = np.logspace(-10, -1, 37)
    values = [classic_epsilon_for(epsilon, float(delta)) for delta in deltas]
    figure = styled(height=240).update_layout(margin_t=8)
    figure.add_scatter(x=deltas, y=values, line_color=SERIES[1], hovertemplate="(%{y:.2f}, %{x:.0e})<extra></extra>")
    return figure.update_xaxes(title="δ", type="log", exponentformat="power").update_yaxes(
        title="Classic ε", rangemode="tozero"
    )


def divergences(run: Result, table: pd.DataFrame, measure: str, removed: int) -> go.Figure:
    """Plot the divergence against p, ε and m, each with the other two held fixed."""
    held = {"size": table["size"].max(), "epsilon": run.spec["scaling"]["epsilon"], "removed": removed}
    symbols = {"size": "p", "epsilon": "ε", "removed": "m"}
    titles = [", ".join(f"{symbols[key]} = {held[key]:,g}" for key in held if key != across) for across in held]
    figure = make_subplots(1, 3, shared_yaxes=True, horizontal_spacing=0.04, subplot_titles=titles)
    labels = {"size": "Rows and features p", "epsilon": "ε", "removed": "Rows in a request m"}
    for column, across in enumerate(held, 1):
        part = table[np.all([table[key] == value for key, value in held.items() if key != across], axis=0)]
        for name, label in MECHANISMS.items():
            means = part[part["mechanism"] == name].groupby(across)[measure].mean()
            look = {"name": label, "legendgroup": name, "line": _line_of(name), "showlegend": column == 1}
            figure.add_scatter(x=means.index, y=means, mode="lines+markers", **look, row=1, col=column)
        figure.update_xaxes(
            title=labels[across], type="log", tickvals=part[across].unique(), tickformat=".4~g", col=column
        )
    figure.update_yaxes(type="log", exponentformat="power", dtick=1).update_yaxes(title=measure.upper(), col=1)
    return titled(figure, 400)


def cost_by_size(means: pd.DataFrame) -> go.Figure:
    """`means` holds the GED, with a row for each size and a column for each mechanism."""
    figure = styled(height=400)
    for name, label in MECHANISMS.items():
        figure.add_scatter(x=means.index, y=means[name], name=label, mode="lines+markers", line=_line_of(name))
    figure.update_xaxes(title="Rows and features", type="log", tickvals=means.index)
    return figure.update_yaxes(title="GED", **LOG_AXIS)


def _line_of(mechanism: str) -> dict[str, Any]:
    return {"color": _COLOURS[mechanism], "dash": "dash" if mechanism == "nothing" else "solid", "width": 2}


def stream_errors(run: Result, table: pd.DataFrame) -> go.Figure:
    figure = styled(height=340)
    series = {
        "idle_error": ("Never updated", COLOURS["original"], "lines"),
        "bound": ("Certified bound", SERIES[1], "markers"),
        "error": ("True distance", COLOURS["unlearned"], "markers"),
    }
    for key, (name, colour, mode) in series.items():
        figure.add_scatter(x=table["request"], y=table[key], name=name, mode=mode, line_color=colour, marker_size=5)
    figure.add_scatter(x=[0, len(table)], y=[run.summary["radius"]] * 2, name="Radius", mode="lines", line=_DASHED)
    return figure.update_xaxes(title="Request").update_yaxes(title="Distance to retraining", **LOG_AXIS)


def stream_accuracy(table: pd.DataFrame) -> go.Figure:
    figure = styled(height=340)
    for role, name, width in (("retrained", "retrained", 5), ("unlearned", "released", 1.5)):
        line = {"color": COLOURS[role], "width": width}
        figure.add_scatter(
            x=table["request"], y=table[f"{name}_accuracy"], name=name.capitalize(), line=line, mode="lines"
        )
    values = table[["released_accuracy", "retrained_accuracy"]].to_numpy()
    span = [max(0, values.min() - 0.02), min(1.005, values.max() + 0.02)]
    return figure.update_xaxes(title="Request").update_yaxes(title="Test accuracy", tickformat=".1~%", range=span)
