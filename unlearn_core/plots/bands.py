"""Tables with a `role` column as curves or bars: the original, the unlearned model, and the band of retrained ones."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go

from unlearn_core.plots.style import COLOURS, SYMBOLS, faint, literal

# The original is drawn broad and first, so that it still shows where the unlearned model lies on it.
_WIDTHS = {"retrained": 1.5, "original": 6, "unlearned": 2.5}
_RANKS = {"original": 1, "unlearned": 2, "retrained": 3}


def add_curves(figure: go.Figure, table: pd.DataFrame, x: str, y: str, *, marks: bool = True, **place: Any) -> None:
    for role, width in _WIDTHS.items():
        spread = _spread(table, role, x, y)
        if spread.empty:
            continue
        across = spread.index.tolist()
        if (spread["max"] > spread["min"]).any():
            figure.add_scatter(
                x=across + across[::-1],
                y=[*spread["max"], *spread["min"][::-1]],
                fill="toself",
                fillcolor=faint(COLOURS[role], 0.28),
                mode="none",
                hoverinfo="skip",
                legendgroup=role,
                showlegend=False,
                **place,
            )
        figure.add_scatter(
            x=across,
            y=spread["mean"],
            mode="lines+markers" if marks else "lines",
            line={"color": COLOURS[role], "width": width},
            marker={"symbol": SYMBOLS[role], "size": 6 + width},
            **named(figure, role),
            **place,
        )


def add_bars(figure: go.Figure, table: pd.DataFrame, x: str, y: str, **place: Any) -> None:
    """Whiskers span the retrained models."""
    for role in _RANKS:
        spread = _spread(table, role, x, y)
        if spread.empty:
            continue
        figure.add_bar(
            x=list(map(literal, spread.index)),
            y=spread["mean"],
            marker_color=COLOURS[role],
            error_y=whiskers(spread),
            **named(figure, role),
            **place,
        )
    figure.update_xaxes(type="category", **place)


def whiskers(spread: pd.DataFrame) -> dict[str, Any]:
    """Make error bars from the columns `mean`, `min` and `max`."""
    return {
        "array": spread["max"] - spread["mean"],
        "arrayminus": spread["mean"] - spread["min"],
        "visible": bool((spread["max"] > spread["min"]).any()),
        "color": COLOURS["original"],
        "thickness": 1.5,
    }


def named(figure: go.Figure, role: str) -> dict[str, Any]:
    """A role is in the legend once, however many panels draw it."""
    is_first = not any(trace.name == role.capitalize() for trace in figure.data)
    return {"name": role.capitalize(), "legendgroup": role, "legendrank": _RANKS[role], "showlegend": is_first}


def _spread(table: pd.DataFrame, role: str, x: str, y: str) -> pd.DataFrame:
    return table[table["role"] == role].groupby(x, sort=False)[y].agg(["mean", "min", "max"]).dropna()
