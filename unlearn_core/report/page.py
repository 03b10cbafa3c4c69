"""A report's page. The template escapes everything but the figures, whose labels `plots` has made safe."""

from datetime import UTC, datetime
from pathlib import Path

import plotly.graph_objects as go
import tomli_w
from jinja2 import Environment, StrictUndefined
from plotly.offline import get_plotlyjs

from unlearn_core.errors import InputError
from unlearn_core.report import privacy
from unlearn_core.report.contents import contents_of
from unlearn_core.spec.audit import VERDICTS
from unlearn_core.store.home import Store


def report_html(store: Store, run_id: str, *, with_samples: bool = False) -> str:
    stored = store.runs.get(run_id)
    has_a_choice = not stored.active and stored.summary.get("chosen")  # a study that was stopped has one too
    if (stored.status != "done" and not has_a_choice) or stored.kind == "explore":
        raise InputError(
            f"Run {stored.id} has no report: it is a {stored.status} run of kind {stored.kind}. A report is of a "
            "finished run of another kind than explore."
        )
    run = stored if with_samples else privacy.anonymous(stored)
    contents = contents_of(store, run, with_samples)
    template = Path(__file__).with_name("template.html").read_text(encoding="utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["chart"] = _chart
    software = {**run.provenance["versions"], "device": run.provenance["device"]}
    return environment.from_string(template).render(
        run=run,
        meanings=VERDICTS,
        written=datetime.now(UTC),
        spec=tomli_w.dumps(run.spec),
        versions={**software, **{f"plug-in {name}": version for name, version in run.provenance["plugins"].items()}},
        plotly=get_plotlyjs() if any(panel.figure for panel in contents.panels) else "",
        with_samples=with_samples,
        **vars(contents),
    )


def _chart(figure: go.Figure) -> str:
    figure.update_layout(template="plotly_white", font_family="system-ui, sans-serif")
    config = {"displayModeBar": False, "responsive": True}
    return str(
        figure.to_html(config, include_plotlyjs=False, full_html=False, default_height=f"{figure.layout.height}px")
    )
