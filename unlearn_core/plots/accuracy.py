"""Figures from the table of test predictions, counted by model, class, group and predicted class."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from unlearn_core.plots.bands import whiskers
from unlearn_core.plots.style import COLOURS, legend_name, literal, styled


def accuracies(predictions: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Each model's accuracy for each value of the columns `by`, as the mean, least and most over a role's models."""
    table = predictions.assign(right=predictions["count"] * (predictions["class"] == predictions["predicted"]))
    sums = table.groupby(["role", "number", *by], sort=False)[["right", "count"]].sum()
    return _over_models(sums["right"] / sums["count"], by)


def destinations(predictions: pd.DataFrame, forgotten: Sequence[str]) -> pd.DataFrame:
    """The share of the forgotten classes' test images that each class receives."""
    chosen = predictions[predictions["class"].isin(forgotten)]
    counts = chosen.groupby(["role", "number", "predicted"], sort=False)["count"].sum().unstack(fill_value=0)
    shares: Any = counts.div(counts.sum(axis=1), axis=0).stack()
    return _over_models(shares, ["predicted"])


def original_by_group(predictions: pd.DataFrame, height: int = 300) -> go.Figure:
    table = accuracies(predictions[predictions["role"] == "original"], ["class", "group"])
    figure = _bars(table.sort_values("group", kind="stable"), "group", "class", height)
    return figure.update_yaxes(title="Test accuracy", range=[0, 1.02])


def by_class(predictions: pd.DataFrame, group: str | None) -> go.Figure:
    chosen = predictions if group is None else predictions[predictions["group"] == group]
    return _bars(accuracies(chosen, ["class"]), "role", "class", 320).update_yaxes(title="Accuracy", range=[0, 1.02])


def where_predictions_went(predictions: pd.DataFrame, forgotten: Sequence[str], most: int = 12) -> go.Figure:
    table = destinations(predictions, forgotten)
    largest = table.groupby("predicted")["mean"].max().nlargest(most).index
    figure = _bars(table[table["predicted"].isin(largest)], "role", "predicted", 320)
    return figure.update_yaxes(title="Share of the samples").update_xaxes(title="Predicted as")


def _over_models(values: "pd.Series[float]", by: Sequence[str]) -> pd.DataFrame:
    return values.groupby(["role", *by], sort=False).agg(["mean", "min", "max"]).reset_index()


def _bars(table: pd.DataFrame, colour_by: str, x: str, height: int) -> go.Figure:
    figure = styled(height=height)
    for name, rows in table.groupby(colour_by, sort=False):
        figure.add_bar(
            name=legend_name(name),
            x=rows[x].map(literal),
            y=rows["mean"],
            marker_color=COLOURS.get(str(name)),
            error_y=whiskers(rows),
            hovertemplate="%{x}: %{y:.1%}",
        )
    return figure.update_xaxes(type="category").update_yaxes(tickformat=".0%")


def forgotten_by_group(predictions: pd.DataFrame, forgotten: Sequence[str], height: int) -> go.Figure:
    figure = styled(height=height)
    for role, rows in accuracies(predictions[predictions["class"].isin(forgotten)], ["group"]).groupby(
        "role", sort=False
    ):
        figure.add_bar(
            name=str(role).capitalize(),
            x=rows["group"].map(literal),
            y=rows["mean"],
            marker_color=COLOURS[str(role)],
            texttemplate="%{y:.0%}",
            textposition="outside",
            hoverinfo="skip",
        )
    return figure.update_yaxes(title="Accuracy on forgotten data", tickformat=".0%", range=[0, 1.1])
