"""Attributions of the three models on the same samples, on one colour scale."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from PIL import Image
from plotly.subplots import make_subplots

from unlearn_core.plots.bands import add_bars
from unlearn_core.plots.images import Pictures, as_source, enlarged
from unlearn_core.plots.style import GUIDE, literal, styled
from unlearn_core.wording import shortened

_TILE, _GAP, _CAPTION = 56, 4, 13
# Clear at zero, so that the picture shows through.
_SCALE = [(0, "rgba(33,102,172,1)"), (0.5, "rgba(255,255,255,0)"), (1, "rgba(200,24,43,1)")]
_BAR = {"title": {"text": "Against the class ← → for it", "side": "right"}, "thickness": 14}
_MOST_FEATURES = 15
_TOKENS_A_LINE, _MOST_LINES = 14, 6


def heat_sheet(
    pictures: Pictures, maps: np.ndarray, roles: Sequence[str], headings: Sequence[str], answers: np.ndarray
) -> go.Figure:
    """`maps` and `answers` are by picture and role."""
    across, down = _TILE + _GAP, _TILE + _CAPTION
    canvas = Image.new("RGBA", (len(pictures) * across, (len(roles) + 1) * down))
    heat = np.full(canvas.size[::-1], np.nan, np.float32)
    figure = styled(height=(len(roles) + 1) * 128 + 16)
    for column, picture in enumerate(pictures):
        tile, left = enlarged(picture, _TILE), column * across
        canvas.paste(tile, (left, 0))
        for row, values in enumerate(maps[column], 1):
            canvas.paste(_faded(tile), (left, row * down))
            heat[row * down :, left:][:_TILE, :_TILE] = np.asarray(enlarged(values, _TILE))
        for row, text in enumerate([headings[column], *(f"says {name}" for name in answers[column])]):
            caption = {"text": literal(shortened(text, 17)), "hovertext": literal(text), "font_size": 12}
            figure.add_annotation(x=left + _TILE / 2, y=row * down + _TILE + 4, showarrow=False, **caption)
    # A few extreme pixels would otherwise leave the rest blank.
    top = float(np.quantile(np.abs(maps), 0.995)) or 1.0
    figure.add_image(source=as_source(canvas), hoverinfo="skip")
    figure.add_heatmap(z=heat, zmin=-top, zmax=top, colorscale=_SCALE, colorbar=_BAR | {"len": 0.75}, hoverinfo="skip")
    bare = {"showgrid": False, "zeroline": False, "fixedrange": True}
    middles = [row * down + _TILE / 2 for row in range(len(roles) + 1)]
    figure.update_yaxes(tickvals=middles, ticktext=["Image", *map(str.capitalize, roles)], **bare)
    return figure.update_xaxes(showticklabels=False, **bare).update_layout(margin_t=4)


def heat_row(picture: Pictures, maps: np.ndarray, roles: Sequence[str]) -> go.Figure:
    """One picture under each model's map."""
    side, top = 2 * _TILE, float(np.quantile(np.abs(maps), 0.995)) or 1.0
    figure = make_subplots(1, len(roles), subplot_titles=list(map(str.capitalize, roles)), horizontal_spacing=0.02)
    for column, values in enumerate(maps, 1):
        figure.add_image(source=as_source(_faded(enlarged(picture, side))), hoverinfo="skip", row=1, col=column)
        figure.add_heatmap(
            z=np.asarray(enlarged(values, side)), coloraxis="coloraxis", hoverinfo="skip", row=1, col=column
        )
    figure.update_layout(coloraxis={"colorscale": _SCALE, "cmin": -top, "cmax": top, "colorbar": _BAR})
    return styled(figure, height=270).update_xaxes(visible=False).update_yaxes(visible=False)


def _faded(tile: Image.Image) -> Image.Image:
    return tile.convert("L").point(lambda level: 140 + level * 115 // 255)


def object_shares(maps: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Return the share of the absolute attribution on the object, by picture and role. It is NaN if there is none."""
    size = np.abs(maps).astype(np.float64)
    with np.errstate(invalid="ignore"):
        return np.asarray((size * masks[:, None]).sum((2, 3)) / size.sum((2, 3)))


def share_bars(maps: np.ndarray, masks: np.ndarray, roles: Sequence[str], groups: Sequence[str]) -> go.Figure:
    table = pd.DataFrame(object_shares(maps, masks), columns=list(roles)).assign(group=list(groups))
    means = table.groupby("group").mean().reset_index().melt("group", var_name="role", value_name="share")
    figure = styled(height=320)
    add_bars(figure, means, "group", "share")
    figure.update_traces(texttemplate="%{y:.0%}", textposition="inside", insidetextanchor="start")
    line = {"color": GUIDE, "dash": "dash"}
    figure.add_hline(float(masks.mean()), line=line, name="The object's share of the area", showlegend=True)
    return figure.update_yaxes(title="On the object", tickformat=".0%", hoverformat=".1%", range=[0, 1])


def feature_bars(maps: np.ndarray, roles: Sequence[str], features: Sequence[str]) -> go.Figure:
    """The mean over the rows, for the features that matter most to any model."""
    means = maps.mean(0)
    chosen = np.argsort(-np.abs(means).max(0), kind="stable")[:_MOST_FEATURES]
    rows = [
        {"role": role, "feature": features[at], "mean": means[n, at]} for n, role in enumerate(roles) for at in chosen
    ]
    figure = styled(height=440)
    add_bars(figure, pd.DataFrame(rows), "feature", "mean")
    return figure.update_yaxes(title="Mean attribution, in log-odds", hoverformat=".3g")


def text_in(stored: np.ndarray) -> Any:
    """What an inspection keeps as JSON among its arrays."""
    return json.loads(stored.tobytes())


def token_sheet(
    tokens: Sequence[Sequence[str]],
    maps: np.ndarray,
    roles: Sequence[str],
    headings: Sequence[str],
    answers: np.ndarray,
) -> go.Figure:
    """Each text once for each model, with its tokens coloured. A long text goes on in further lines."""
    labels, words, values = list[str](), list[list[str]](), list[list[float]]()
    for number, own in enumerate(tokens):
        for column, role in enumerate(roles):
            for start in range(0, min(len(own), _MOST_LINES * _TOKENS_A_LINE), _TOKENS_A_LINE):
                line = own[start : start + _TOKENS_A_LINE]
                said = literal(shortened(answers[number][column], 24))
                labels.append(f"{role.capitalize()} says {said}" * (not start))
                words.append([literal(shortened(token, 11)) for token in line])
                values.append(maps[number, column, start : start + len(line)].tolist())
            if not column:
                at = len(labels) - 1 - start // _TOKENS_A_LINE
                labels.insert(at, f"<b>{literal(shortened(headings[number], 34))}</b>")
                words.insert(at, [])
                values.insert(at, [])
    top, figure = (
        float(np.quantile(np.abs(maps[maps != 0]), 0.98)) if maps.any() else 1.0,
        styled(height=24 * len(labels) + 40),
    )
    figure.add_heatmap(
        z=[row + [None] * (_TOKENS_A_LINE - len(row)) for row in values],
        text=[row + [""] * (_TOKENS_A_LINE - len(row)) for row in words],
        texttemplate="%{text}",
        textfont={"size": 12, "color": "#22252b"},
        hovertemplate="%{text}: %{z:.2f}<extra></extra>",
        hoverongaps=False,
        colorscale=[(0, "#7fb0dd"), (0.5, "#f4f4f4"), (1, "#ee8a8f")],
        colorbar=_BAR,
        zmin=-top,
        zmax=top,
        xgap=2,
        ygap=2,
    )
    bare = {"showgrid": False, "zeroline": False, "fixedrange": True}
    figure.update_yaxes(tickvals=list(range(len(labels))), ticktext=labels, autorange="reversed", **bare)
    return figure.update_xaxes(showticklabels=False, **bare).update_layout(margin_t=4)
