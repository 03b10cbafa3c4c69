"""Source-free estimates: how near they come to retraining, their Hessians, and the sweeps."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from unlearn_core.plots.style import COLOURS, GUIDE, SERIES, faint, styled, titled
from unlearn_core.spec.convex import ESTIMATORS
from unlearn_core.stages import Arrays
from unlearn_core.store.result import Result

_COLOURS = {
    **dict(zip(("closed-form", "public", "factorised", "sdp", "neggrad", "random-labels"), SERIES, strict=False)),
    "true-hessian": COLOURS["retrained"],
    "nothing": COLOURS["original"],
}
_PANELS = {
    "distance_ratio": "Distance to retraining (ratio)",
    "retain_accuracy": "Test accuracy",
    "attack_auc": "Attack AUC",
}


def against_retraining(run: Result, table: pd.DataFrame) -> go.Figure:
    """A large mark for the mean, and a small one for each split."""
    names = list(dict.fromkeys(table["estimator"]))
    figure = make_subplots(1, 3, shared_yaxes=True, horizontal_spacing=0.04, subplot_titles=list(_PANELS.values()))
    for column, key in enumerate(_PANELS, 1):
        for name in names:
            values, label = table.loc[table["estimator"] == name, key].astype(float), ESTIMATORS[name]
            common = {"mode": "markers", "showlegend": False, "name": "", "row": 1, "col": column}
            each = {"color": faint(_COLOURS[name], 0.35), "size": 6}
            figure.add_scatter(x=values, y=[label] * len(values), marker=each, hoverinfo="skip", **common)
            mean = {"color": _COLOURS[name], "size": 14, "symbol": "diamond"}
            figure.add_scatter(x=[values.mean()], y=[label], marker=mean, hovertemplate="%{y}: %{x:.3g}", **common)
        if band := (0, 0) if key == "distance_ratio" else run.band(key):
            green = {"fillcolor": faint(COLOURS["retrained"]), "line": {"color": COLOURS["retrained"], "width": 1.5}}
            figure.add_vrect(*band, **green, layer="below", row=1, col=column)
    figure.update_yaxes(autorange="reversed").update_xaxes(showgrid=True, zeroline=False)
    return (
        styled(figure, height=90 + 38 * len(names))
        .update_xaxes(tickformat=".0%", col=2)
        .update_annotations(font_size=14)
    )


def hessians_in(arrays: Arrays) -> list[str]:
    names = [name for name in ESTIMATORS if f"corner/{name}" in arrays]
    return sorted(names, key=lambda name: name != "true-hessian")


def heatmaps(arrays: Arrays) -> go.Figure:
    """Draw the matrices on one colour scale, which the entries off the diagonal set."""
    names = hessians_in(arrays)
    first = arrays[f"corner/{names[0]}"]
    apart = np.abs(first - np.diag(np.diag(first)))
    limit = float(np.quantile(apart, 0.99)) or float(np.abs(first).max())
    figure = make_subplots(1, len(names), horizontal_spacing=0.02, subplot_titles=[ESTIMATORS[it] for it in names])
    for column, name in enumerate(names, 1):
        hover = "Features %{x} and %{y}: %{z:.3g}<extra></extra>"
        figure.add_heatmap(z=arrays[f"corner/{name}"], coloraxis="coloraxis", hovertemplate=hover, row=1, col=column)
        figure.update_yaxes(autorange="reversed", scaleanchor=f"x{column}", constrain="domain", col=column)
    figure.update_layout(coloraxis={"colorscale": "RdBu_r", "cmin": -limit, "cmax": limit, "colorbar_thickness": 12})
    figure.update_xaxes(visible=False, constrain="domain").update_yaxes(visible=False)
    return styled(figure, height=290).update_annotations(font_size=14)


def spectra(arrays: Arrays) -> go.Figure:
    figure = styled(height=320)
    for name in hessians_in(arrays):
        values, line = (
            arrays[f"spectrum/{name}"],
            {"color": _COLOURS[name], "width": 4 if name == "true-hessian" else 2},
        )
        figure.add_scatter(x=np.arange(1, len(values) + 1), y=values, name=ESTIMATORS[name], line=line, mode="lines")
    return figure.update_xaxes(title="Rank", type="log", dtick=1).update_yaxes(title="Eigenvalue", type="log", dtick=1)


def bound_and_gradient(run: Result) -> go.Figure:
    found = {name: of for name, of in run.summary["estimators"].items() if name not in ("neggrad", "random-labels")}
    figure, labels = styled(height=100 + 56 * len(found)), [ESTIMATORS[name] for name in found]
    series = {"gradient_norm": ("Measured gradient norm", SERIES[1]), "papers_bound": ("The paper's bound", GUIDE)}
    for key, (title, colour) in series.items():
        values = [of[key] for of in found.values()]
        shown = {"text": [f"{value:.3g}" for value in values], "textposition": "outside", "cliponaxis": False}
        figure.add_bar(x=values, y=labels, orientation="h", name=title, marker_color=colour, **shown)
    return figure.update_yaxes(autorange="reversed").update_xaxes(showgrid=True).update_layout(margin_r=48)


def sweeps(table: pd.DataFrame) -> go.Figure:
    probed = table.loc[table["sweep"] == "probes", "dimension"].iloc[0]
    axes = {"probes": f"Probes, at d = {probed}", "share": "Share forgotten", "dimension": "Features"}
    figure = make_subplots(1, 3, shared_yaxes=True, horizontal_spacing=0.04)
    for column, (sweep, title) in enumerate(axes.items(), 1):
        part = table[table["sweep"] == sweep]
        for name, own in part.groupby("estimator", sort=False):
            means = own.groupby("value")["ratio"].mean()
            look = {"name": ESTIMATORS[str(name)], "legendgroup": name, "line_color": _COLOURS[str(name)]}
            figure.add_scatter(
                x=means.index, y=means, mode="lines+markers", showlegend=column == 1, **look, row=1, col=column
            )
        ticks = {"tickvals": part["value"].unique(), "tickformat": ".0%" if sweep == "share" else "d"}
        figure.update_xaxes(title=title, type="log", **ticks, col=column)
        figure.add_hline(1, line={"color": GUIDE, "dash": "dash"}, row=1, col=column)
    figure.update_yaxes(rangemode="tozero").update_yaxes(title="Distance ratio", col=1)
    return titled(figure, 360).update_layout(margin_t=40)
