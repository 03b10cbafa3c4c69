"""Accuracy on the forgotten classes, group by group."""

from collections.abc import Sequence

import pandas as pd
import plotly.graph_objects as go

from unlearn_core.plots.accuracy import accuracies
from unlearn_core.plots.style import COLOURS, literal, styled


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
