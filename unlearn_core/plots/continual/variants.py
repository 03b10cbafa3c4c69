"""One measure of a continual run's variants, large enough for a projector."""

from collections.abc import Sequence

import plotly.graph_objects as go

from unlearn_core.plots.continual.labels import colour_of
from unlearn_core.plots.style import styled
from unlearn_core.spec.continual import STREAM_MEASURES
from unlearn_core.store.result import Result


def variant_bars(run: Result, key: str, names: Sequence[str]) -> go.Figure:
    found = [run.summary["measures"][name][key] for name in names]
    figure = styled(height=380)
    figure.add_bar(
        x=[f"{name}<br><b>{each['mean']:.0%}</b>" for name, each in zip(names, found, strict=True)],
        y=[each["mean"] for each in found],
        error_y={"array": [each["margin"] or 0 for each in found]},
        marker_color=[colour_of(run, name) for name in names],
        hovertemplate="%{y:.1%}<extra></extra>",
    )
    return figure.update_yaxes(title=STREAM_MEASURES[key], tickformat=".0%", range=[0, 1.03])
