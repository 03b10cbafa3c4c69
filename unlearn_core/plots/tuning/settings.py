"""How a measure hangs on the settings: one at a time, two together, and all at once."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import cycle, pairwise
from textwrap import wrap

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import make_colorscale, sample_colorscale
from plotly.subplots import make_subplots

from unlearn_core.plots.style import COLOURS, GUIDE, SERIES, literal, styled
from unlearn_core.plots.tuning.outcomes import add_band, add_trials
from unlearn_core.plots.tuning.view import Study, value_text
from unlearn_core.store.trials import Trial

_COLUMNS, _SCALE = 4, "Cividis"
# Both ends show on a light and on a dark background.
_LINES = ("rgb(0,114,178)", "rgb(160,160,160)", "rgb(230,159,0)")


def slices(study: Study, key: str) -> go.Figure:
    names = list(study.titles)
    columns, rows = min(_COLUMNS, len(names)), math.ceil(len(names) / _COLUMNS)
    figure = styled(make_subplots(rows, columns, shared_yaxes=True, horizontal_spacing=0.03), height=50 + 270 * rows)
    for number, name in enumerate(names):
        place = {"row": number // columns + 1, "col": number % columns + 1}
        add_trials(figure, study, partial(study.place, name), key, **place)
        add_band(figure, study, key, **place)
        figure.update_xaxes(**study.setting_axis(name), **place)
    return figure.update_yaxes(**study.measure_axis(key), col=1)


def importances(study: Study) -> go.Figure | None:
    found = {key: shares for key, shares in study.run.summary.get("importances", {}).items() if shares}
    if not found:
        return None
    figure = styled(height=110 + len(study.titles) * (14 + 20 * len(found)))
    for colour, (key, shares) in zip(cycle(SERIES), found.items()):
        values = [shares.get(name, 0) for name in study.titles]
        figure.add_bar(
            name=study.measures[key].label,
            y=list(map(literal, study.titles.values())),
            x=values,
            orientation="h",
            marker_color=colour,
            text=[f"{value:.0%}" for value in values],
            textposition="outside",
            hoverinfo="skip",
            showlegend=True,
        )
    across = {"title": "Share of the variance", "tickformat": ".0%", "range": [0, 1.15]}
    return figure.update_layout(xaxis=across, yaxis={"autorange": "reversed", "type": "category"})


def parallel_coordinates(study: Study, key: str, height: int = 380) -> go.Figure:
    """Drawn as plain lines: Plotly's own kind needs WebGL, and its lines cannot be clicked."""
    trials, figure = study.with_figures(key), styled(height=height)
    measure = study.measures[key]
    own = np.array([trial.metrics[key] for trial in trials], float)
    axes = [_axis_of(study, name, trials) for name in study.titles]
    axes.append((_shares(own), {0.0: measure.format(own.min()), 1.0: measure.format(own.max())}))
    colours = sample_colorscale(make_colorscale(list(_LINES)), axes[-1][0].tolist())
    for row in sorted(range(len(trials)), key=lambda row: (trials[row] == study.chosen, own[row])):
        is_chosen = trials[row] == study.chosen
        figure.add_scatter(
            x=list(range(len(axes))),
            y=[heights[row] for heights, _ in axes],
            mode="lines+markers",
            line={"color": COLOURS["unlearned"] if is_chosen else colours[row], "width": 5 if is_chosen else 1.2},
            marker_size=4,
            showlegend=False,
            **study.marks([trials[row]] * len(axes), key),
        )
    for place, (_, ticks) in enumerate(axes):
        figure.add_vline(place, line={"color": GUIDE, "width": 1})
        for at, text in ticks.items():
            shift = {0.0: -14, 1.0: 14}.get(at, 0)
            figure.add_annotation(
                x=place, y=at, text=literal(text), showarrow=False, xanchor="left", xshift=3, yshift=shift
            )
    titles = ["<br>".join(map(literal, wrap(title, 14))) for title in (*study.titles.values(), measure.label)]
    across = {
        "tickvals": list(range(len(axes))),
        "ticktext": titles,
        "tickangle": 0,
        "showgrid": False,
        "zeroline": False,
    }
    return figure.update_layout(
        xaxis={**across, "range": [-0.3, len(axes) - 0.5]}, yaxis={"visible": False, "range": [-0.12, 1.12]}
    )


def heatmap(study: Study, x: str, y: str, key: str, height: int = 460) -> go.Figure:
    """A grid's own cells. Other trials are gathered into cells of equal width, and a cell shows their mean."""
    trials, measure, figure = study.with_figures(key), study.measures[key], styled(height=height)
    count = min(10, max(3, math.isqrt(len(trials) // 2)))
    (columns, across), (rows, up) = (_cells(study, name, trials, count) for name in (x, y))
    table = pd.DataFrame(
        {"column": columns, "row": rows, "value": [trial.metrics[key] for trial in trials]}, dtype=float
    )
    means = table.pivot_table("value", "row", "column").reindex(index=range(len(up)), columns=range(len(across)))
    figure.add_heatmap(
        z=means.to_numpy(),
        text=[["" if np.isnan(value) else measure.format(value) for value in row] for row in means.to_numpy()],
        texttemplate="%{text}",
        colorscale=_SCALE,
        colorbar={"tickformat": study.measure_axis(key)["tickformat"], "thickness": 14},
        xgap=2,
        ygap=2,
        hoverinfo="skip",
    )
    # A heatmap takes no clicks.
    figure.add_scatter(
        x=columns,
        y=rows,
        mode="markers",
        marker={"size": 30, "opacity": 0},
        showlegend=False,
        **study.marks(trials, key),
    )
    for axis, name, labels in (("xaxis", x, across), ("yaxis", y, up)):
        ticks = {"tickvals": list(range(len(labels))), "ticktext": list(map(literal, labels))}
        plain = {"range": [-0.5, len(labels) - 0.5], "showgrid": False, "zeroline": False}
        figure.update_layout({axis: {"title": literal(study.titles[name]), **ticks, **plain}})
    return figure


def _levels(study: Study, name: str, trials: Sequence[Trial]) -> tuple[list[int], list[str]]:
    values = [trial.settings.get(name) for trial in trials]
    levels = sorted(set(values), key=lambda value: float(value or 0) if study.is_number(name) else str(value))
    return list(map(levels.index, values)), list(map(value_text, levels))


def _numbers(study: Study, name: str, trials: Sequence[Trial]) -> tuple[np.ndarray, np.ndarray]:
    """As they are, and on their axis's scale."""
    values = np.array([trial.settings[name] for trial in trials], float)
    return values, np.log(values) if study.is_log(name) and values.min() > 0 else values


def _cells(study: Study, name: str, trials: Sequence[Trial], count: int) -> tuple[list[int], list[str]]:
    places, labels = _levels(study, name, trials)
    if study.tune.search == "grid" or not study.is_number(name) or len(labels) <= count:
        return places, labels
    values, scaled = _numbers(study, name, trials)
    edges = (np.linspace if scaled is values else np.geomspace)(values.min(), values.max(), count + 1)
    cells = np.minimum((_shares(scaled) * count).astype(int), count - 1)
    return cells.tolist(), [f"{low:.2g} to {high:.2g}" for low, high in pairwise(edges)]


def _axis_of(study: Study, name: str, trials: Sequence[Trial]) -> tuple[np.ndarray, dict[float, str]]:
    """Each trial's height from 0 to 1, and the labels by height."""
    if study.is_number(name):
        values, scaled = _numbers(study, name, trials)
        return _shares(scaled), {0.0: f"{values.min():g}", 1.0: f"{values.max():g}"}
    places, labels = _levels(study, name, trials)
    return _shares(np.array(places)), dict(zip(_shares(np.arange(len(labels))).tolist(), labels, strict=True))


def _shares(values: np.ndarray) -> np.ndarray:
    return (values - values.min()) / span if (span := np.ptp(values)) else np.full(len(values), 0.5)
