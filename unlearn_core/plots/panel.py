"""A figure or a table, with the words that say how to read it."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import pandas as pd
import plotly.graph_objects as go


class Panel(NamedTuple):
    """A figure with its caption."""

    title: str
    text: str  # how to read it, or why it has no figure
    figure: go.Figure | None
    values: Mapping[str, Any] = MappingProxyType({})  # what can be read off the figure, for a lesson's text


class ResultTable(NamedTuple):
    """A table of text with its caption."""

    title: str
    cells: pd.DataFrame
    legend: str
