"""The two modules at work: AFLC's offsets, and what RAER lets into the memory."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import NDArray

from unlearn_core.plots.continual.tables import colour_of
from unlearn_core.plots.style import COLOURS, GUIDE, literal, styled
from unlearn_core.store.result import Result

_MOST_NAMED_CLASSES = 20


def offsets(run: Result, values: NDArray[np.float64]) -> go.Figure:
    """`values` is [tasks, spans, classes]."""
    order, (tasks, spans, _) = _in_order(run), values.shape
    # A short task has fewer steps than spans.
    over_time = pd.DataFrame(values.reshape(tasks * spans, -1)[:, order]).ffill().to_numpy().T
    heatmap = go.Heatmap(
        z=over_time.round(2),
        x=0.5 + (np.arange(tasks * spans) + 0.5) / spans,
        y=np.arange(len(order)),
        colorscale="Viridis",
        colorbar={"thickness": 12, "title": "v"},
        hovertemplate="v = %{z}<extra></extra>",
    )
    figure = styled(go.Figure(heatmap), height=360).update_layout(margin_t=8)
    for border in range(1, tasks):
        figure.add_vline(border + 0.5, line={"color": "white", "width": 1})
    figure.update_xaxes(title="While learning task", dtick=1, showgrid=False)
    return figure.update_yaxes(autorange="reversed", showgrid=False, zeroline=False, **_class_axis(run))


def difficulty(run: Result, judged: pd.DataFrame) -> go.Figure:
    threshold, steps = (run.spec["continual"][key] for key in ("threshold", "attack_steps"))
    ks, counts = np.arange(steps + 1), np.bincount(judged["k"], minlength=steps + 1)
    figure = styled(height=300)
    for name, chosen, role in (("Admitted", ks < threshold, "retain"), ("Refused", ks >= threshold, "forget")):
        share = counts[chosen].sum() / counts.sum()
        figure.add_bar(
            x=ks[chosen], y=counts[chosen], name=f"{name}: {share:.0%}", marker_color=COLOURS[role], width=0.8
        )
    figure.add_vline(
        min(threshold, steps + 1) - 0.5,
        line={"color": GUIDE, "dash": "dash"},
        annotation_text=f" threshold {threshold}",
    )
    figure.update_xaxes(title="k, the PGD steps that fooled the model", dtick=max(1, steps // 10))
    return figure.update_yaxes(title="Training images").update_layout(barmode="overlay", showlegend=True)


def memory_by_class(run: Result, classes: pd.DataFrame, variants: list[str]) -> go.Figure:
    figure, order = styled(height=300), _in_order(run)
    for name in variants:
        stored = classes[classes["variant"] == name].groupby("label")["stored"].mean()
        figure.add_bar(y=stored.loc[order], name=name, marker_color=colour_of(run, name), hovertemplate="%{y:.1f}")
    figure.update_xaxes(tickangle=-45, **_class_axis(run))
    return figure.update_yaxes(title="Images in the memory").update_layout(showlegend=True)


def _in_order(run: Result) -> list[int]:
    return [label for task in run.summary["tasks"] for label in task]


def _class_axis(run: Result) -> dict[str, object]:
    names = [literal(run.provenance["classes"][label][:24]) for label in _in_order(run)]
    if len(names) > _MOST_NAMED_CLASSES:
        return {"title": "Classes, in the stream's order"}
    return {"tickvals": list(range(len(names))), "ticktext": names}
