"""What a study's trials came to: the front, and the course of the search."""

from collections.abc import Callable
from typing import Any

import plotly.graph_objects as go

from unlearn_core.plots.style import COLOURS, GUIDE, faint, styled
from unlearn_core.plots.trade_offs import draw_target
from unlearn_core.plots.tuning.view import Study
from unlearn_core.runs.tune import judging
from unlearn_core.store.trials import Trial

_GOOD = {"color": COLOURS["unlearned"], "symbol": "diamond", "size": 11}
_LOOKS: dict[str, dict[str, Any]] = {
    "Trial": _GOOD,
    "Meets the goal": _GOOD,
    "Misses the goal": {"color": COLOURS["retain"], "symbol": "diamond-open", "size": 10, "line_width": 1.5},
    "Pruned": {"color": GUIDE, "symbol": "x", "size": 9},
}


def add_trials(
    figure: go.Figure, study: Study, x: Callable[[Trial], object], y: str, *shown: str, **place: Any
) -> None:
    trials = study.with_figures(y, *shown)
    for standing, marker in _LOOKS.items():
        if own := [trial for trial in trials if study.standing(trial) == standing]:
            figure.add_scatter(
                name=standing,
                x=list(map(x, own)),
                y=[trial.metrics[y] for trial in own],
                mode="markers",
                marker=marker,
                legendgroup=standing,
                showlegend=not any(trace.name == standing for trace in figure.data),
                **study.marks(own, *shown, y),
                **place,
            )


def front(study: Study, x: str, y: str, selected: int | None = None, height: int = 440) -> go.Figure:
    figure, known = styled(height=height), study.with_figures(x, y)
    if not known:
        return figure
    base = study.chosen or known[0]
    if not study.run.is_repair:
        draw_target(figure, base.band(x), base.band(y))
    for each in study.tune.requirements():
        if each.key in (x, y) and (limit := judging.limit_of(each, base)) is not None:
            (figure.add_vline if each.key == x else figure.add_hline)(
                limit, line={"color": GUIDE, "dash": "dash", "width": 1}
            )
    add_trials(figure, study, lambda trial: trial.metrics[x], y, x)

    def ring(name: str, trials: list[Trial], mode: str, **marker: Any) -> None:
        trials = sorted((trial for trial in trials if trial in known), key=lambda trial: trial.metrics[x] or 0)
        across, up = ([trial.metrics[key] for trial in trials] for key in (x, y))
        line = {"color": GUIDE, "width": 1}
        figure.add_scatter(name=name, x=across, y=up, mode=mode, line=line, marker=marker, **study.marks(trials, x, y))

    is_flat = {x, y} == {aim.key for aim in study.tune.front_aims()}  # or else a line would zigzag
    ring(
        "Front",
        study.front,
        "lines+markers" if is_flat else "markers",
        symbol="circle-open",
        size=20,
        color=GUIDE,
        line_width=1.5,
    )
    if study.chosen:
        ring("Chosen", [study.chosen], "markers", symbol="star", size=20, color=COLOURS["conflicting"])
    if picked := [trial for trial in known if trial.number == selected and trial != study.chosen]:
        ring("Selected", picked, "markers", symbol="square-open", size=22, color=COLOURS["causal"], line_width=2)
    if None not in (start := [base.original.get(key) for key in (x, y)]):
        dot = {"color": COLOURS["original"], "size": 16}
        figure.add_scatter(name="Original", x=start[:1], y=start[1:], mode="markers", marker=dot, hoverinfo="name+x+y")
    return figure.update_layout(xaxis=study.measure_axis(x), yaxis=study.measure_axis(y), dragmode="zoom")


def history(study: Study, key: str, height: int = 400) -> go.Figure:
    figure = styled(height=height)
    add_band(figure, study, key)
    choices = _choices_so_far(study)
    figure.add_scatter(
        name="The choice so far",
        x=list(choices),
        y=[trial.metrics.get(key) for trial in choices.values()],
        mode="lines",
        line={"color": COLOURS["conflicting"], "shape": "hv"},
        hoverinfo="skip",
    )
    add_trials(figure, study, lambda trial: trial.number, key)
    return figure.update_layout(
        xaxis={"title": "Trial", "tickformat": "d", "zeroline": False}, yaxis=study.measure_axis(key)
    )


def add_band(figure: go.Figure, study: Study, key: str, **place: Any) -> None:
    if study.chosen and (band := study.chosen.band(key)):
        green = COLOURS["retrained"]
        figure.add_hrect(
            *band,
            fillcolor=faint(green, 0.15),
            line={"color": faint(green, 0.5), "width": 1},
            layer="below",
            name="Retrained",
            showlegend=not figure.layout.shapes,
            exclude_empty_subplots=False,
            **place,
        )


def _choices_so_far(study: Study) -> dict[int, Trial]:
    """A trial that is off the front never comes back onto it, so only the front is carried along."""
    choices, rivals = {}, list[Trial]()
    for trial in study.trials:
        rivals = judging.contenders(study.tune, [*rivals, trial])
        if best := judging.chosen(study.tune, rivals):
            choices[trial.number] = best
    return choices
