"""The original and the unlearned model against the band of retrained models."""

from collections.abc import Mapping, Sequence
from typing import Any

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from unlearn_core.plots.style import COLOURS, SYMBOLS, faint, styled
from unlearn_core.spec.measures import Metrics
from unlearn_core.store.result import Result

# By name, a model's metrics and its marker.
Marks = Mapping[str, tuple[Metrics, dict[str, Any]]]

_ROW_HEIGHT = 34


def against_retraining(
    result: Result, keys: Sequence[str], height: int | None = None, unlearned: Marks | None = None
) -> go.Figure:
    """A row for each measure. The shares have one axis together, and every other measure has its own.

    `unlearned` takes the place of the run's own unlearned model.
    """
    marks = {
        role.capitalize(): (
            result.metrics.get(role, {}),
            {"color": COLOURS[role], "symbol": SYMBOLS[role], "size": size},
        )
        for role, size in (("original", 18), ("unlearned", 12))  # so that neither hides the other
    }
    marks = {"Original": marks["Original"], **unlearned} if unlearned else marks
    shares = [key for key in keys if result.measures[key].is_share]
    panels = [panel for panel in (shares, *([key] for key in keys if key not in shares)) if panel]
    height = height or _ROW_HEIGHT * (len(keys) + len(panels)) + 40
    sizes = list(map(len, panels))
    figure = styled(make_subplots(len(panels), row_heights=sizes, vertical_spacing=44 / height), height=height)
    for number, panel in enumerate(panels, 1):
        _draw_panel(figure, result, marks, panel, number)
        labels = [result.measures[key].label for key in panel]
        rows = {"tickvals": list(range(len(panel))), "ticktext": labels, "range": [len(panel) - 0.5, -0.5]}
        figure.update_yaxes(**rows, zeroline=False, fixedrange=True, row=number)
        if panel is shares:
            figure.update_xaxes(tickformat=".0%", range=[-0.03, 1.03], row=number)
        else:
            figure.update_xaxes(rangemode="tozero", range=[-0.03, 1.03] if "auc" in panel[0] else None, row=number)
    return figure.update_xaxes(showgrid=True, zeroline=False).update_layout(legend={"x": 1, "xanchor": "right"})


def _draw_panel(figure: go.Figure, result: Result, marks: Marks, keys: Sequence[str], number: int) -> None:
    place = {"row": number, "col": 1}
    bands = {row: band for row, key in enumerate(keys) if (band := result.band(key))}
    if bands:
        figure.add_bar(
            name=f"Retrained{' without the listed samples' * result.is_repair} ({len(result.references)})",
            y=list(bands),
            base=[low for low, _ in bands.values()],
            x=[high - low for low, high in bands.values()],
            orientation="h",
            width=0.72,
            marker={"color": faint(COLOURS["retrained"], 0.35), "line": {"color": COLOURS["retrained"], "width": 2.5}},
            hovertext=[" to ".join(map(result.measures[keys[row]].format, band)) for row, band in bands.items()],
            hoverinfo="text+name",
            legendgroup="retrained",
            legendrank=2000,
            showlegend=number == 1,
            **place,
        )
    for name, (metrics, marker) in marks.items():
        values = [metrics.get(key) for key in keys]
        figure.add_scatter(
            name=name,
            x=values,
            y=list(range(len(keys))),
            mode="markers",
            marker=marker,
            hovertext=[result.measures[key].format(value) for key, value in zip(keys, values, strict=True)],
            hoverinfo="text+name",
            legendgroup=name,
            showlegend=number == 1,
            **place,
        )
