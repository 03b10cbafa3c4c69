"""A report's page. The template escapes everything but the figures, whose labels `plots` has made safe."""

import hashlib
from datetime import UTC, datetime
from pathlib import Path

import plotly.graph_objects as go
import tomli_w
from jinja2 import Environment, StrictUndefined
from plotly.offline import get_plotlyjs

from unlearn_core.errors import InputError
from unlearn_core.plots.figures.registry import figures_of
from unlearn_core.plots.figures.scene import Scene
from unlearn_core.plots.privacy import anonymous, class_aliases
from unlearn_core.spec.audit import VERDICTS
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result
from unlearn_core.store.run_files import exported_ids, exported_weights


def report_html(store: Store, run_id: str, *, with_samples: bool = False) -> str:
    stored = store.runs.get(run_id)
    has_a_choice = not stored.active and stored.summary.get("chosen")  # a study that was stopped has one too
    if (stored.status != "done" and not has_a_choice) or stored.kind == "explore":
        raise InputError(
            f"Run {stored.id} has no report: it is a {stored.status} run of kind {stored.kind}. A report is of a "
            "finished run of another kind than explore."
        )
    run, aliases = (stored, {}) if with_samples else (anonymous(stored), class_aliases(stored))
    scene, figures = Scene(run, store, named=with_samples, class_aliases=aliases), figures_of(run)
    panels = list(figures.panels(scene))
    shows_ids = with_samples and "unlearned" in run.metrics and scene.files.has("splits")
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
        plotly=get_plotlyjs() if any(panel.figure for panel in panels) else "",
        with_samples=with_samples,
        figures=figures,
        facts=figures.facts(scene),
        panels=panels,
        tables=figures.report_tables(scene),
        hashes=_hashes(store, run),
        ids=exported_ids(scene.files, "forget") if shows_ids else "",
        pictures=figures.sample_pictures(scene) if with_samples else [],
    )


def _chart(figure: go.Figure) -> str:
    figure.update_layout(template="plotly_white", font_family="system-ui, sans-serif")
    config = {"displayModeBar": False, "responsive": True}
    return str(
        figure.to_html(config, include_plotlyjs=False, full_html=False, default_height=f"{figure.layout.height}px")
    )


def _hashes(store: Store, run: Result) -> dict[str, list[str]]:
    """Of the original weights, the exported weights and the request: for the run, or for each run of a comparison."""
    children = map(store.runs.get, run.summary.get("runs", []))
    hashes = {}
    for title, each in {run.id: run, **{f"{c.id}: {c.summary['method']['method']}": c for c in children}}.items():
        files = store.runs.files(each.id)
        if "unlearned" in each.metrics and files.has("splits") and not each.language_roles():
            contents = (
                exported_weights(files, "original"),
                exported_weights(files),
                exported_ids(files, "forget").encode(),
            )
            hashes[title] = [hashlib.sha256(content).hexdigest() for content in contents]
    return hashes
