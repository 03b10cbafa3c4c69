"""A figure or a table, with the words that say how to read it."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import pandas as pd
import plotly.graph_objects as go

from unlearn_core.plots.style import literal


class Panel(NamedTuple):
    """A figure with its caption."""

    title: str
    text: str  # how to read it, or why it has no figure
    figure: go.Figure | None
    values: Mapping[str, Any] = MappingProxyType({})  # what can be read off the figure, for a lesson's text
    is_pending: bool = False  # it has no figure until something has been worked out from the models

    def standing_alone(self) -> go.Figure:
        """The figure with its title, for where nothing is written around it."""
        figure = go.Figure(self.figure)
        title = {"text": literal(self.title), "x": 0, "xref": "paper", "y": 1, "yanchor": "top", "pad_t": 12}
        room = {"margin_t": (figure.layout.margin.t or 0) + 44, "height": (figure.layout.height or 400) + 44}
        figure.update_xaxes(automargin=True).update_yaxes(automargin=True)
        return figure.update_layout(template="plotly_white", title=title, **room)


class ResultTable(NamedTuple):
    """A table of text with its caption."""

    title: str
    cells: pd.DataFrame
    legend: str
