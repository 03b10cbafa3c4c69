"""What the variants know: task by task, side by side, and what each module adds."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from unlearn_core.plots.continual.tables import classes_of_tasks, colour_of
from unlearn_core.plots.style import GUIDE, literal, styled
from unlearn_core.spec.continual import STREAM_MEASURES
from unlearn_core.store.result import Result
from unlearn_core.wording import some_of

_MOST_LABELLED_TASKS = 10


def matrix(run: Result, cells: pd.DataFrame, key: str) -> go.Figure:
    """Means over the seeds in `cells`."""
    tasks = classes_of_tasks(run)
    places = list(range(len(tasks)))
    values = 100 * cells.pivot_table(key, "after", "task").reindex(index=places, columns=places)
    texts = values.map(lambda value: "" if pd.isna(value) else f"{value:.0f}")
    heatmap = go.Heatmap(
        z=values.to_numpy(),
        x=[place + 1 for place in places],
        y=[place + 1 for place in places],
        text=texts.to_numpy(),
        texttemplate="%{text}" if len(tasks) <= _MOST_LABELLED_TASKS else "",
        textfont_size=16,
        customdata=[[literal(some_of(names, 5)) for names in tasks]] * len(tasks),
        hovertemplate="%{z:.1f} % on task %{x} (%{customdata}), after task %{y}<extra></extra>",
        hoverongaps=False,
        colorscale="Blues",
        zmin=0,
        zmax=100,
        xgap=2,
        ygap=2,
        colorbar={"thickness": 12, "ticksuffix": " %"},
    )
    figure = styled(go.Figure(heatmap), height=340)
    plain = {"showgrid": False, "zeroline": False, "dtick": max(1, len(tasks) // 10), "fixedrange": True}
    if sum(map(len, tasks)) <= 12:
        names = [
            "<br>".join([f"<b>{number}</b>", *(literal(it[:14]) for it in each)])
            for number, each in enumerate(tasks, 1)
        ]
        figure.update_xaxes(tickvals=[place + 1 for place in places], ticktext=names, tickangle=0)
    figure.update_xaxes(title="Tested on task", range=[0.5, len(tasks) + 0.5], **plain)
    return figure.update_yaxes(title="After task", range=[len(tasks) + 0.5, 0.5], **plain).update_layout(margin_t=8)


def side_by_side(run: Result) -> go.Figure:
    rows = [(name, colour_of(run, name), measures) for name, measures in run.summary["measures"].items()]
    return _intervals(rows, list(STREAM_MEASURES), "{:.1f}").update_xaxes(range=[-5, 105], dtick=50, ticksuffix=" %")


def shares(run: Result) -> go.Figure:
    rows = [
        (f"{share['module']} on {share['added_to']}", colour_of(run, share["variant"]), share)
        for share in run.summary["modules"]
    ]
    figure = _intervals(rows, ["class_clean", "class_attacked", "last_task"], "{:+.1f}")
    figure.add_vline(0, line_color=GUIDE, line_width=1, layer="below")
    return figure.update_xaxes(matches="x", zeroline=False, nticks=5)


def _intervals(rows: Sequence[tuple[str, str, Mapping[str, Any]]], keys: list[str], form: str) -> go.Figure:
    titles = [STREAM_MEASURES[key].replace(", ", ",<br>") for key in keys]
    figure = make_subplots(1, len(keys), shared_yaxes=True, subplot_titles=titles, horizontal_spacing=0.15 / len(keys))
    for column, key in enumerate(keys, 1):
        for name, colour, measures in rows:
            mean, margin = 100 * measures[key]["mean"], 100 * (measures[key]["margin"] or 0)
            dot = go.Scatter(
                x=[mean],
                y=[name],
                error_x={"array": [margin], "width": 4, "thickness": 2},
                mode="markers+text",
                text=[form.format(mean)],
                textposition="top center",
                textfont_size=12,
                cliponaxis=False,
                marker={"color": colour, "size": 9},
                hovertemplate=f"{name}: {form.format(mean)} ± {margin:.1f}<extra></extra>",
            )
            figure.add_trace(dot, 1, column)
    styled(figure, height=100 + 38 * len(rows)).update_annotations(font_size=14)
    figure.update_xaxes(showgrid=True, tickangle=0).update_yaxes(range=[len(rows) - 0.6, -0.8], showgrid=False)
    return figure.update_layout(showlegend=False, margin_t=48)


def variant_bars(run: Result, key: str, names: Sequence[str]) -> go.Figure:
    found = [run.summary["measures"][name][key] for name in names]
    figure = styled(height=380)
    figure.add_bar(
        x=[f"{name}<br><b>{each['mean']:.0%}</b>" for name, each in zip(names, found, strict=True)],
        y=[each["mean"] for each in found],
        error_y={"array": [each["margin"] or 0 for each in found]},
        marker_color=[colour_of(run, name) for name in names],
        hovertemplate="%{y:.1%}<extra></extra>",
    )
    return figure.update_yaxes(title=STREAM_MEASURES[key], tickformat=".0%", range=[0, 1.03])
