"""Loss surfaces and slices, with the forget loss and the retain loss side by side."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from unlearn_core.plots.bands import named
from unlearn_core.plots.style import COLOURS, GUIDE, LOG_AXIS, SYMBOLS, literal, titled
from unlearn_core.spec.inspections import STRIDES
from unlearn_core.stages import Arrays

# Where each model stands, by its role.
Places = Mapping[str, tuple[float, ...]]

_SETS = ("forget", "retain")
TITLES = ("Loss on the forgotten data", "Loss on the retained data")
# Losses more than this many decades below the highest share the lowest colour.
_DECADES = 5
_HEIGHT = 500


class Slice(NamedTuple):
    name: str
    colour: str
    arrays: Arrays
    places: Places


def known_stride(arrays: Arrays) -> int | None:
    """The finest grid that is complete."""
    if "forget" not in arrays:
        return None
    complete = [stride for stride in STRIDES if not np.isnan(_thinned(arrays["forget"], stride)).any()]
    return min(complete, default=None)


def slices(curves: Sequence[Slice], across: str, log: bool, titles: Sequence[str] = TITLES) -> go.Figure:
    figure = make_subplots(1, 2, subplot_titles=list(map(literal, titles)), horizontal_spacing=0.07)
    for side, name in enumerate(_SETS):
        place = {"row": 1, "col": side + 1}
        for number, curve in enumerate(curves):
            stride = known_stride(curve.arrays) or STRIDES[0]
            figure.add_scatter(
                name=literal(curve.name),
                x=curve.arrays["axes"][0, ::stride],
                y=curve.arrays[name][::stride],
                mode="lines",
                line={"color": COLOURS[curve.colour], "width": 3, "dash": "dash" if number == 1 else "solid"},
                hovertemplate="%{y:.3g} at %{x:.3g}",
                legendgroup=str(number),
                showlegend=not side,
                **place,
            )
        for curve in curves:
            for role, (x,) in curve.places.items():
                loss = curve.arrays[f"at/{role}"][side]
                figure.add_scatter(x=[x], y=[loss], **_mark(figure, role, loss), **place)
    scale = LOG_AXIS if log else {"rangemode": "tozero"}
    return titled(figure, _HEIGHT - 60).update_xaxes(title=literal(across)).update_yaxes(**scale)


def surface(
    arrays: Arrays, axes: Sequence[str], places: Places, trail: pd.DataFrame | None, *, log: bool, solid: bool
) -> go.Figure:
    """Contours, or two surfaces in three dimensions, on one colour scale."""
    stride = known_stride(arrays) or STRIDES[0]
    (across, up), losses = arrays["axes"][:, ::stride], np.array([_thinned(arrays[name], stride).T for name in _SETS])
    top = max(losses[np.isfinite(losses)].max(initial=0), 1e-30)

    def height(loss: Any) -> Any:
        return np.log10(np.clip(loss, top / 10**_DECADES, top)) if log else np.minimum(loss, top)

    heights = height(losses)
    low, high = heights.min(), max(heights.max(), heights.min() + 1e-9)
    lift = 0.02 * (high - low)  # what lies exactly on a surface or on the floor flickers
    ticks = _log_ticks(low, high) if log else {}
    specs = [[{"type": "scene" if solid else "xy"}] * 2]
    figure = make_subplots(1, 2, specs=specs, subplot_titles=TITLES, horizontal_spacing=0.02 if solid else 0.07)
    for side in range(2):
        place = {"row": 1, "col": side + 1}
        grid = {"x": across, "y": up, "z": heights[side], "coloraxis": "coloraxis", **place}
        hover = {
            "text": np.strings.mod("%.3g", losses[side]),
            "hovertemplate": "%{text} at %{x:.2f}, %{y:.2f}",
            "name": "Loss",
        }
        if solid:
            figure.add_surface(**grid, **hover, opacity=0.92)
        else:
            levels = {"start": low, "end": high, "size": (high - low) / 16}
            figure.add_contour(**grid, **hover, contours=levels, line={"width": 0.5, "color": "rgba(255,255,255,0.4)"})
        draw = figure.add_scatter3d if solid else figure.add_scatter
        if trail is not None:
            lifted = {"z": _heights_at(across, up, heights[side] + lift, trail)} if solid else {}
            draw(x=trail["across"], y=trail["up"], **lifted, **_path(trail, solid), showlegend=not side, **place)
        for role, (x, y) in places.items():
            loss = arrays[f"at/{role}"][side]
            lifted = {"z": [height(loss) + lift]} if solid else {}
            draw(x=[x], y=[y], **lifted, **_mark(figure, role, loss, 7 if solid else 15), **place)
    bar = {"title": "Loss", "thickness": 14, **ticks}
    figure.update_layout(coloraxis={"colorscale": "Cividis", "cmin": low, "cmax": high, "colorbar": bar})
    titled(figure, _HEIGHT + 60 * solid)
    axes = list(map(literal, axes))
    figure.update_scenes(
        xaxis_title=axes[0],
        yaxis_title=axes[1],
        zaxis={"title": "Loss", "range": [low - lift, high + 3 * lift], **ticks},
        aspectratio={"x": 1, "y": 1, "z": 0.7},
        camera_eye={"x": -1.35, "y": -1.45, "z": 0.9},
    )
    figure.update_xaxes(title=axes[0], range=across[[0, -1]]).update_yaxes(range=up[[0, -1]])
    return figure.update_yaxes(title=axes[1], col=1)


def _thinned(values: np.ndarray, stride: int) -> np.ndarray:
    return values[(slice(None, None, stride),) * values.ndim]


def _log_ticks(low: float, high: float) -> dict[str, Any]:
    values = [first * 10.0**power for power in range(int(np.floor(low)), int(high) + 1) for first in (1, 2, 5)]
    values = values[::3] if high - low > 2.5 else values
    return {"tickvals": np.log10(values), "ticktext": [f"{value:g}" for value in values]}


def _mark(figure: go.Figure, role: str, loss: float, size: int = 14) -> dict[str, Any]:
    marker = {"color": COLOURS[role], "symbol": SYMBOLS[role], "size": size, "line": {"color": "white", "width": 2}}
    return {
        "mode": "markers",
        "marker": marker,
        "hovertext": f"{loss:.3g}",
        "hoverinfo": "text+name",
        **named(figure, role),
    }


def _path(trail: pd.DataFrame, solid: bool) -> dict[str, Any]:
    return {
        "name": "The unlearning's path",
        "legendgroup": "path",
        "mode": "lines+markers",
        "line": {"color": COLOURS["unlearned"], "width": 5 if solid else 2},
        "marker": {"size": 2 if solid else 6, "line": {"color": GUIDE, "width": 0}},
        "hovertext": [
            f"Step {step}, {off:.2g} off this plane" for step, off in zip(trail["step"], trail["off"], strict=True)
        ],
        "hoverinfo": "text",
    }


def _heights_at(across: np.ndarray, up: np.ndarray, heights: np.ndarray, trail: pd.DataFrame) -> list[float]:
    places = zip(trail["across"], trail["up"], strict=True)
    return [float(np.interp(y, up, [np.interp(x, across, row) for row in heights])) for x, y in places]
