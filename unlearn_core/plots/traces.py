"""The curves of an unlearning, step by step: accuracy, loss and the multiplier."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle, groupby
from typing import Any, Literal

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from unlearn_core.plots.style import COLOURS, GUIDE, LOG_AXIS, SERIES, faint, literal, styled
from unlearn_core.store.result import Result

Traces = Mapping[str, Sequence[float | None]]

# The start of a trace's name -> its label, colour and dashes.
_SETS = {
    "forget": ("Forget set", "forget", "solid"),
    "causal": ("Causal set", "causal", "dash"),
    "bias": ("Bias set", "bias", "dot"),
    "retain_validation": ("Retained (held out)", "retain", "solid"),
}


def curves(traces: Traces, quantity: Literal["accuracy", "loss"], height: int = 300) -> go.Figure:
    figure = styled(height=height)
    for name, (label, colour, dash) in _SETS.items():
        if values := traces.get(f"{name}_{quantity}"):
            figure.add_scatter(
                name=label,
                x=traces["step"],
                y=values,
                mode="lines" if len(values) > 2 else "lines+markers",
                connectgaps=True,
                line={"color": COLOURS[colour], "dash": dash, "width": 2.5},
            )
    if quantity == "accuracy":
        figure.update_yaxes(title="Accuracy", tickformat=".0%", range=[-0.03, 1.03])
    else:
        figure.update_yaxes(title="Loss", hoverformat=".3g", rangemode="tozero")
    return figure.update_xaxes(title="Step").update_layout(hovermode="x unified", showlegend=True)


_DWARFING = 5
_ROWS = {"forget_loss": "Forget loss", "multiplier": "Multiplier λ", "retain_validation_loss": "Retain loss"}


def resting(traces: Traces) -> list[tuple[int, int]]:
    """The stretches in which no forget step was taken, each from the step before it to its last."""
    stretches, step = [], 0
    for forgetting, steps in groupby(traces.get("forgetting", [])[1:], bool):
        start, step = step, step + len(list(steps))
        if not forgetting:
            stretches.append((start, step))
    return stretches


def multiplier_chart(run: Result, others: Sequence[Result]) -> go.Figure:
    shown = [each for each in (run, *others) if each.traces]
    rows = [key for key in _ROWS if any(key in each.traces for each in shown)]
    heights = [2 if key == "forget_loss" else 1 for key in rows]
    figure = styled(make_subplots(len(rows), shared_xaxes=True, row_heights=heights, vertical_spacing=0.04), height=600)
    _draw_spread(figure, run.traces)
    colours = [COLOURS["forget"], *(colour for colour, _ in zip(cycle(SERIES[1:]), others))]
    for each, colour in zip(shown, colours, strict=False):
        for number, key in enumerate(rows, 1):
            figure.add_scatter(
                name="This run" if each is run else literal(f"{each.name.partition(' forgets')[0]} · {each.id}"),
                x=each.traces["step"],
                y=each.traces.get(key, []),
                mode="lines",
                line={"color": colour, "width": 2.5 if each is run else 2},
                connectgaps=True,
                legendgroup=each.id,
                legendrank=1,
                showlegend=number == 1,
                row=number,
                col=1,
            )
    if (target := run.summary.get("forget_target")) is not None:
        line = {"color": GUIDE, "dash": "dash"}
        ends = [0, max(each.traces["step"][-1] or 0 for each in shown)]
        figure.add_scatter(
            name=f"Target α = {target:.3g}",
            x=ends,
            y=[target] * 2,
            mode="lines",
            line=line,
            hoverinfo="skip",
            row=1,
            col=1,
        )
    _draw_rests(figure, resting(run.traces))
    for number, key in enumerate(rows, 1):
        figure.update_yaxes(
            title=_ROWS[key], hoverformat=".3g", **_scale([each.traces for each in shown], key), row=number
        )
    return figure.update_xaxes(title="Step", row=len(rows)).update_layout(hovermode="x unified")


def _scale(runs: Sequence[Traces], key: str) -> dict[str, Any]:
    """Logarithmic where one run would flatten the others."""
    peaks = [peak for traces in runs if (peak := max(filter(None, traces.get(key, [])), default=0)) > 0]
    if not peaks or max(peaks) < _DWARFING * min(peaks):
        return {"rangemode": "tozero"}
    return {**LOG_AXIS, "range": [math.log10(min(peaks) / 100), math.log10(2 * max(peaks))]}


def _draw_spread(figure: go.Figure, traces: Traces) -> None:
    """A gap would tear a band's outline apart."""
    measured = [step for step, loss in enumerate(traces["forget_loss_min"]) if loss is not None]
    for name, low, high, opacity in (("All samples", "min", "max", 0.1), ("Middle 80%", "p10", "p90", 0.2)):
        lows, highs = ([traces[f"forget_loss_{end}"][step] for step in measured] for end in (low, high))
        figure.add_scatter(
            name=name,
            x=[*measured, *measured[::-1]],
            y=[*lows, *highs[::-1]],
            mode="none",
            fill="toself",
            fillcolor=faint(COLOURS["forget"], opacity),
            hoverinfo="skip",
            row=1,
            col=1,
        )


def _draw_rests(figure: go.Figure, stretches: list[tuple[int, int]]) -> None:
    """As one path, since there may be hundreds."""
    if not stretches:
        return
    outline = " ".join(f"M{start},0 V1 H{end} V0 Z" for start, end in stretches)
    figure.add_shape(
        type="path",
        path=outline,
        xref="x",
        yref="paper",
        fillcolor=faint(GUIDE, 0.16),
        line_width=0,
        layer="below",
        name="Forgetting is off",
        showlegend=True,
    )
