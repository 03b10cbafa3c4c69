"""A report's page. The template escapes everything but the figures, whose labels `plots` has made safe."""

import hashlib
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import plotly.graph_objects as go
import tomli_w
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from unlearn_core.errors import InputError
from unlearn_core.plots.figures.registry import figures_of
from unlearn_core.plots.figures.scene import Scene
from unlearn_core.plots.privacy import anonymous, class_aliases
from unlearn_core.spec.audit import VERDICTS
from unlearn_core.store.home import Store
from unlearn_core.store.run_files import exported_ids, exported_weights


def report_html(store: Store, run_id: str, *, with_samples: bool = False) -> str:
    """With those landscapes and views of the audit that have been worked out already."""
    return report_of(Scene(store.runs.get(run_id), store), with_samples=with_samples)


def shown(scene: Scene, *, named: bool) -> Scene:
    """The scene as it may be shared."""
    if named:
        return scene
    return replace(scene, run=anonymous(scene.run), named=False, class_aliases=class_aliases(scene.run))


def rendered(template: str, **values: Any) -> str:
    loader = FileSystemLoader(Path(__file__).parent)
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, loader=loader
    )
    environment.filters["chart"] = _chart
    return environment.get_template(template).render(meanings=VERDICTS, written=datetime.now(UTC), **values)


def report_of(scene: Scene, *, with_samples: bool = False) -> str:
    stored = scene.run
    has_a_choice = not stored.active and stored.summary.get("chosen")  # a study that was stopped has one too
    if stored.status != "done" and not has_a_choice:
        raise InputError(f"Run {stored.id} has no report: it is {stored.status}. A report is of a finished run.")
    scene = shown(scene, named=with_samples)
    run, figures = scene.run, figures_of(scene.run)
    panels = list(figures.panels(scene))
    shows_ids = with_samples and "unlearned" in run.metrics and scene.files.has("splits")
    software = {**run.provenance["versions"], "device": run.provenance["device"]}
    return rendered(
        "template.html",
        run=run,
        spec=tomli_w.dumps(run.spec) if scene.is_stored else "",
        versions={**software, **{f"plug-in {name}": version for name, version in run.provenance["plugins"].items()}},
        plotly=get_plotlyjs() if any(panel.figure for panel in panels) else "",
        with_samples=with_samples,
        figures=figures,
        facts=figures.facts(scene),
        panels=panels,
        tables=figures.report_tables(scene),
        hashes=hashes_of(scene),
        ids=exported_ids(scene.files, "forget") if shows_ids else "",
        pictures=figures.sample_pictures(scene) if with_samples else [],
    )


def _chart(figure: go.Figure) -> str:
    figure.update_layout(template="plotly_white", font_family="system-ui, sans-serif")
    config = {"displayModeBar": False, "responsive": True}
    return str(
        figure.to_html(config, include_plotlyjs=False, full_html=False, default_height=f"{figure.layout.height}px")
    )


def hashes_of(scene: Scene) -> dict[str, list[str]]:
    """Of the original weights, the exported weights and the request: for the run, or for each run of a comparison."""
    run = scene.run
    children = [scene.store.runs.get(child) for child in run.summary.get("runs", [])]
    hashes = {}
    for title, each in {run.id: run, **{f"{c.id}: {c.summary['method']['method']}": c for c in children}}.items():
        files = replace(scene, run=each).files
        if "unlearned" in each.metrics and files.has("splits") and not each.language_roles():
            contents = (
                exported_weights(files, "original"),
                exported_weights(files),
                exported_ids(files, "forget").encode(),
            )
            hashes[title] = [hashlib.sha256(content).hexdigest() for content in contents]
    return hashes
