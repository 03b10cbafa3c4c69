"""Membership attacks, from a run's table of scores."""

import math

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from unlearn_core.evaluation.attack_scores import (
    ATTACKS,
    FALSE_POSITIVE_RATES,
    LEAST_FALSE_POSITIVES,
    Attack,
    by_person,
    column,
    models_in,
)
from unlearn_core.evaluation.measures import ORIGINAL, ModelKey
from unlearn_core.plots.bands import add_curves
from unlearn_core.plots.style import COLOURS, GUIDE, SYMBOLS, literal, styled

SCORE_TITLES = {
    "loss": "Log-odds of the true class",
    "confidence": "Log-odds of the predicted class",
    "entropy": "−log of the entropy",
    "ulira": "Log of the likelihood ratio",
}
NO_UNSEEN = "The attacks need test samples of the forgotten samples' class and group, and there are none."
PEOPLE_LEGEND = (
    "The most exposed come first. Exposure is the share of test samples of the same class and group that a model is "
    "less sure of, so it is 0.5 on average for someone whom it never saw. Some are high by chance: the share of unseen "
    "ones that are as exposed says how many."
)
_HEIGHT = 380


def attacks_in(scores: pd.DataFrame) -> list[str]:
    """List the attacks that have both members and unseen samples."""
    return [name for name in ATTACKS if models_in(scores, name) and Attack.of(scores, name, ORIGINAL).unseen_worth()]


def roc_curves(scores: pd.DataFrame, attack: str) -> go.Figure:
    """Plot ROC curves on logarithmic axes, which show the few samples that are found with confidence."""
    least = min(0.1, 1 / Attack.of(scores, attack, ORIGINAL).unseen_worth())
    rates, rows = np.geomspace(least, 1, 120), []
    for key in models_in(scores, attack):
        found = Attack.of(scores, attack, key).figures(rates.tolist())[1:]
        rows.append(pd.DataFrame({"role": key[0], "false": rates, "true": np.maximum(found, least / 3)}))
    figure = styled(height=_HEIGHT)
    guess = {"color": GUIDE, "dash": "dot", "width": 1.5}
    figure.add_scatter(name="Guessing", x=[least, 1], y=[least, 1], mode="lines", line=guess, showlegend=False)
    add_curves(figure, pd.concat(rows), "false", "true", marks=False)
    ticks = [first * 10.0**power for power in range(-6, 1) for first in ((1, 3) if least > 1e-3 else (1,))]
    axis = {
        "type": "log",
        "tickvals": ticks,
        "ticktext": [f"{100 * tick:g}%" for tick in ticks],
        "hoverformat": ".2%",
        "showgrid": True,
    }
    figure.update_xaxes(title="Unseen samples wrongly called members", range=[math.log10(least), 0.02], **axis)
    return figure.update_yaxes(title="Forgotten samples found", range=[math.log10(least / 2), 0.05], **axis)


def score_histogram(
    scores: pd.DataFrame, attack: str, key: ModelKey, selected: tuple[float, float] | None
) -> go.Figure:
    members, unseen, weights = Attack.of(scores, attack, key).sides()
    edges, figure = np.histogram_bin_edges(np.concatenate([members, unseen]), 40), styled(height=_HEIGHT - 56)
    for name, values, weight, colour in (("Unseen", unseen, weights, "retain"), ("Forgotten", members, None, "forget")):
        counts = np.histogram(values, edges, weights=weight)[0]
        figure.add_bar(
            name=f"{name} ({len(values):,})",
            x=(edges[:-1] + edges[1:]) / 2,
            y=counts / counts.sum(),
            width=edges[1] - edges[0],
            marker={"color": COLOURS[colour], "opacity": 0.6},
            unselected_marker_opacity=0.6,
            hovertemplate="%{y:.1%} near %{x:.1f}",
        )
    if selected:
        figure.add_vrect(*selected, fillcolor=GUIDE, opacity=0.18, line_width=0, layer="below")
    figure.update_xaxes(title=SCORE_TITLES[attack]).update_yaxes(title="Share", tickformat=".0%", fixedrange=True)
    return figure.update_layout(barmode="overlay", dragmode="select", selectdirection="h")


def attack_table(scores: pd.DataFrame, attack: str) -> tuple[pd.DataFrame, str]:
    """Return the attack's results as a table of text, and its legend."""
    attacks = {key: Attack.of(scores, attack, key) for key in models_in(scores, attack)}
    rates = attacks[ORIGINAL].supported_rates()
    titles = ["AUC", *(f"Found at {100 * rate:g}% false alarms" for rate in rates)]

    def row(label: str, values: np.ndarray, ends: np.ndarray | None) -> dict[str, str]:
        cells = {"Model": label}
        for at, title in enumerate(titles):
            form = "{:.1%}" if at else "{:.3f}"
            span = "" if ends is None else f" ({' to '.join(map(form.format, ends[:, at]))})"
            cells[title] = form.format(values[at]) + span
        return cells

    rows = [
        row(k[0].capitalize(), each.figures(rates), each.intervals(rates)) for k, each in attacks.items() if not k[1]
    ]
    if retrained := [each.figures(rates) for key, each in attacks.items() if key[1]]:
        rows.append(row(f"Retrained ({len(retrained)})", np.mean(retrained, 0), np.quantile(retrained, [0, 1], axis=0)))
    units = "people" if "person" in scores else "samples"
    legend = f"In brackets: a 95% interval from resampling {units}; for the retrained models, their range."
    if "(" not in rows[0]["AUC"]:
        legend += f" An interval needs two or more {units} on each side."
    if missing := [rate for rate in FALSE_POSITIVE_RATES if rate not in rates]:
        legend += (
            f" A false-alarm rate of {100 * missing[-1]:g}% needs {LEAST_FALSE_POSITIVES / missing[-1]:,.0f} unseen "
            f"samples like the forgotten ones, and those at hand are worth {attacks[ORIGINAL].unseen_worth():,.0f}."
        )
    return pd.DataFrame(rows), legend


def people_table(found: pd.DataFrame) -> pd.DataFrame:
    """The table of `by_person` as text."""
    table = {"Person or sample": found["person"], "Samples": found["samples"].map("{:,}".format)}
    for name in found.columns[2:]:
        title = "Unseen as exposed" if name.startswith("unseen") else name.replace("_", ", ").capitalize()
        form = "{:.2f}" if name.startswith("exposure") else "{:.0%}"
        table[title] = found[name].map(form.format, na_action="ignore").fillna("n/a")
    return pd.DataFrame(table)


def scored(scores: pd.DataFrame, attack: str, key: ModelKey) -> pd.DataFrame:
    """The samples that have a `score`, the likeliest members first."""
    table = scores.assign(score=scores[column(attack, key)]).dropna(subset="score")
    return table.sort_values("score", ascending=False)


def exposures(scores: pd.DataFrame, *, named: bool) -> go.Figure:
    """Each forgotten person or sample, before against after."""
    found, figure = by_person(scores), styled(height=_HEIGHT)
    figure.add_scatter(x=[0, 1], y=[0, 1], mode="lines", line={"color": GUIDE, "dash": "dot"}, name="Unchanged")
    for role in (role for role in ("retrained", "unlearned") if f"exposure_{role}" in found):
        figure.add_scatter(
            name=role.capitalize(),
            x=found["exposure_original"],
            y=found[f"exposure_{role}"],
            mode="markers",
            marker={"color": COLOURS[role], "symbol": SYMBOLS[role], "size": 10 if len(found) < 100 else 5},
            hovertext=list(map(literal, found["person"])) if named else None,
        )
    axis = {"range": [-0.03, 1.03], "hoverformat": ".2f"}
    return figure.update_xaxes(title="Exposure in the original", **axis).update_yaxes(
        title="Exposure afterward", **axis
    )
