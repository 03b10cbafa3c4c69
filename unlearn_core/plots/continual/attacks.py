"""The variants under attack: pictures, accuracy against strength, and the direction of their gradients."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from unlearn_core.evaluation.continual.scores import spread
from unlearn_core.plots.continual.tables import colour_of
from unlearn_core.plots.images import sheet
from unlearn_core.plots.style import GUIDE, faint, literal, styled
from unlearn_core.spec.continual import NORMS, Attack, Norm
from unlearn_core.store.result import Result


def attacked_copies(run: Result, found: Mapping[str, np.ndarray]) -> go.Figure:
    clean, attacked = np.broadcast_to(found["pixels"], (*found["pixels"].shape[:-1], 3))
    change = attacked.astype(float) - clean
    stretched = (127.5 + 127.5 * change / max(1, np.abs(change).max())).astype(np.uint8)
    figure = sheet({"": [clean.copy(), stretched, attacked.copy()]}, ["Image", "Change", "Attacked"], row_height=100)
    names = [literal(name[:12]) for name in run.provenance["classes"]]
    width = 2 * figure.layout.xaxis.tickvals[0] / len(clean)
    for place, truth in enumerate(found["labels"]):
        for row, (y, anchor) in enumerate(((1, "bottom"), (0, "top"))):
            said = found["said"][row, place]
            text = f"{names[said]}<br>{'✓' if said == truth else '✗'} {found['confidence'][row, place]:.0%}"
            at = {"x": (place + 0.5) * width, "y": y, "yref": "y domain", "yanchor": anchor}
            figure.add_annotation(text=text, showarrow=False, font_size=13, **at)
    return figure.update_layout(margin={"t": 44, "b": 44}, height=390).update_xaxes(showticklabels=False)


def by_strength(run: Result, strengths: pd.DataFrame, attack: Attack, norm: Norm) -> go.Figure:
    figure, in_norm = styled(height=380), strengths[strengths["norm"] == norm]
    for name, own in in_norm.groupby("variant", sort=False):
        colour = colour_of(run, str(name))
        _curve(figure, own[own["attack"] == attack], "radius", "accuracy", str(name), colour)
        if len(square := own[(own["attack"] == "square") & (own["radius"] > 0)]):
            figure.add_scatter(
                x=square["radius"][:1],
                y=[square["accuracy"].mean()],
                mode="markers",
                marker={"symbol": "square-open", "size": 12, "color": colour, "line_width": 2},
                legendgroup=name,
                showlegend=False,
                hovertemplate=f"{name}, without gradients: %{{y:.1%}}<extra></extra>",
            )
    if norm == run.summary["attack"]["norm"]:
        figure.add_vline(run.summary["attack"]["radius"], line={"color": GUIDE, "dash": "dot"})
    figure.update_xaxes(title=f"Radius ε in {NORMS[norm]}")
    return figure.update_yaxes(title="Accuracy among all classes", tickformat=".0%", rangemode="tozero")


def cosines(run: Result, table: pd.DataFrame) -> go.Figure:
    figure, sizes = styled(height=380), sorted(set(table["memory"]))
    table = table.assign(place=table["memory"].map(sizes.index))
    for name in (name for name in run.spec["continual"]["variants"] if name in set(table["variant"])):
        _curve(figure, table[table["variant"] == name], "place", "cosine", name, colour_of(run, name))
    figure.update_xaxes(title="Memory size", tickvals=list(range(len(sizes))), ticktext=[f"{size:,}" for size in sizes])
    return figure.update_yaxes(title="Cosine to joint training's gradient", rangemode="tozero")


def _curve(figure: go.Figure, table: pd.DataFrame, x: str, y: str, name: str, colour: str) -> None:
    """The mean over seeds, with whiskers of one standard deviation."""
    points = pd.DataFrame({at: spread(list(each[y])) for at, each in table.groupby(x)}, dtype=float).T
    figure.add_scatter(
        x=points.index,
        y=points["mean"],
        error_y={"array": points["deviation"].fillna(0), "color": faint(colour, 0.6), "width": 3},
        name=name,
        legendgroup=name,
        showlegend=True,
        mode="lines+markers",
        line_color=colour,
        hovertemplate="%{y:.3f}",
    )
