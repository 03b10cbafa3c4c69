"""The scores of suspects, and the symptoms of a fault before and after its repair."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from unlearn_core.plots.style import COLOURS, GUIDE, LOG_AXIS, literal, styled

_BINS = 50


def score_histogram(scores: "pd.Series[float]", marked: "pd.Series[bool]", name: str, height: int = 220) -> go.Figure:
    """`name` says what the marked samples are. The counts are on a logarithmic axis, since they are few."""
    edges, figure = np.histogram_bin_edges(scores, _BINS), styled(height=height)
    for label, own, colour in (("Others", scores[~marked], "bias"), (name, scores[marked], "forget")):
        figure.add_bar(
            name=f"{label} ({len(own):,})",
            x=(edges[:-1] + edges[1:]) / 2,
            y=np.histogram(own, edges)[0],
            width=0.92 * (edges[1] - edges[0]),
            marker={"color": COLOURS[colour], "opacity": 0.9},
            unselected_marker_opacity=0.9,
            hovertemplate="%{y} samples near %{x:.2f}",
        )
    top = np.log10(np.histogram(scores, edges)[0].max()) + 0.2
    figure.update_yaxes(**LOG_AXIS, dtick=1, title="Samples", range=[-0.3, top], fixedrange=True)
    return figure.update_layout(barmode="overlay", dragmode="select", selectdirection="h", xaxis_title="Score")


def symptom_bars(symptoms: Sequence[Mapping[str, Any]], height: int | None = None) -> go.Figure:
    figure = styled(height=height or 110 * len(symptoms) + 80)
    rows = ["<br>".join(map(literal, textwrap.wrap(each["what"].removeprefix("the "), 30))) for each in symptoms]
    bars = (
        ("Original", "before", COLOURS["original"]),
        ("Repaired", "after", COLOURS["unlearned"]),
        ("Usual, on ordinary samples", "usual_after", COLOURS["all"]),
    )
    for name, key, colour in bars:
        values = [each[key] for each in symptoms]
        figure.add_bar(
            name=name,
            y=rows,
            x=values,
            orientation="h",
            marker_color=colour,
            text=[f"{value:.0%}" for value in values],
            textposition="outside",
            hoverinfo="name+text",
        )
    figure.update_xaxes(tickformat=".0%", range=[0, 1.1], fixedrange=True)
    return figure.update_yaxes(autorange="reversed", fixedrange=True)


def accuracy_bars(values: Mapping[str, float], height: int) -> go.Figure:
    figure = styled(height=height)
    figure.add_bar(
        x=list(map(literal, values)),
        y=list(values.values()),
        marker_color=GUIDE,
        text=[f"{value:.0%}" for value in values.values()],
        textposition="outside",
        hoverinfo="x+text",
    )
    return figure.update_yaxes(tickformat=".0%", range=[0, 1.1], fixedrange=True)
