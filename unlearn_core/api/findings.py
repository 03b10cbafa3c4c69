"""What a run, an audit and the result of `unlearn()` all offer: a table, figures, a report and a record."""

import inspect
import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from unlearn_core.errors import InputError, LabError, suggest
from unlearn_core.monitor import TerminalMonitor
from unlearn_core.store.files import replacing
from unlearn_core.store.result import Result
from unlearn_core.wording import some_of

if TYPE_CHECKING:  # a run that is only started or read needs neither Plotly nor torch
    import pandas as pd
    import plotly.graph_objects as go

    from unlearn_core.plots.figures.scene import Figure, Scene
    from unlearn_core.runs.inspections.reopening import ReopenedRun
    from unlearn_core.spec.inspections import Inspection


class Findings:
    def _scene(self) -> "Scene":
        raise NotImplementedError

    def _reopened(self) -> "ReopenedRun":
        raise NotImplementedError

    def table(self, by: str | None = None) -> "pd.DataFrame":
        """Return the main table. For one unlearning, it has a row for each measure and a column for each model.

        Args:
            by: `person` gives each forgotten person or sample, the most exposed first. `test` gives the audit's tests.

        Raises:
            InputError: if there is no such table.
        """
        from unlearn_core.plots.figures.registry import figures_of

        if by not in (choices := (None, "measure", "person", "test")):
            raise InputError(f"by: {by!r} is not known. {suggest(by, choices[1:])}")
        scene = self._scene()
        return figures_of(scene.run).table(scene, by)

    @property
    def figures(self) -> list[str]:
        """The names that `figure` takes for this result."""
        scene, names = self._scene(), []
        for name, figure in _figures_of(scene).items():
            with suppress(InputError):  # its samples have moved
                names += [name] * any(panel.figure is not None or panel.is_pending for panel in figure(scene))
        return names

    def figure(self, name: str, panel: int = 0, **options: Any) -> "go.Figure":
        """Return a Plotly figure. A landscape, an attribution or a view of the audit is computed first, once.

        Args:
            name: One of `figures`.
            panel: Which picture, counted from 0, if the figure has several.
            options: The figure's own arguments, which docs/reference/figures.md lists.

        Raises:
            InputError: if this result has no such figure.
        """
        scene = self._scene()
        if (draw := _figures_of(scene).get(name)) is None:
            raise InputError(f"There is no figure {name!r}. {suggest(name, self.figures)}")
        if unknown := options.keys() - (known := list(inspect.signature(draw).parameters)[1:]):
            raise InputError(f"{name} has no option {min(unknown)!r}. {suggest(min(unknown), known) * bool(known)}")
        panels = list(draw(replace(scene, work_out=self._work_out), **options))
        if not (drawn := [each for each in panels if each.figure is not None]):
            cause = panels[0].text if panels else f"Choose from: {', '.join(self.figures)}."
            raise InputError(f"This result has no figure {name!r}. {cause}")
        if not 0 <= panel < len(drawn):
            raise InputError(
                f"panel: should be from 0 to {len(drawn) - 1}, for {some_of([each.title for each in drawn])}."
            )
        return drawn[panel].standing_alone()

    def report(self, path: str | os.PathLike[str], *, include_samples: bool = False) -> Path:
        """Write one HTML file that opens offline, and return its path. It has no names unless `include_samples`."""
        return _written(path, partial(self._report_html, include_samples))

    def record(self, path: str | os.PathLike[str], *, include_names: bool = False) -> Path:
        """Write a one-page erasure record as HTML, and return its path. It has no names unless `include_names`."""
        from unlearn_core.report.record import record_of

        return _written(path, lambda: record_of(self._scene(), with_names=include_names))

    def _report_html(self, include_samples: bool) -> str:
        from unlearn_core.report.page import report_of

        def work_out(asked: "Inspection") -> None:
            try:
                self._work_out(asked, if_quick=True)
            except (LabError, OSError) as error:  # without its data or its plug-in, a run still gets a report
                causes.add(str(error))

        causes: set[str] = set()
        page = report_of(replace(self._scene(), work_out=work_out), with_samples=include_samples)
        for cause in causes:
            warnings.warn(f"Some figures are left out. {cause}", stacklevel=2)
        return page

    def _work_out(self, asked: "Inspection", *, if_quick: bool = False) -> None:
        if self._scene().derived.read_if_sound(asked.file_name()).get("done", 0) < 1:
            from unlearn_core.runs.inspections.progress import complete

            with TerminalMonitor() as display:
                complete(self._reopened(), asked, display, if_quick=if_quick)

    def _repr_html_(self) -> str:
        run = self._scene().run
        lines = [f"<b>{escape(run.name)}</b>", *map(escape, said_of(run))]
        notes = [*run.summary.get("evidence", [])[1:], *(f"Warning: {warning}" for warning in run.warnings)]
        parts = [
            *(f"<p>{line}</p>" for line in lines),
            f"<ul>{''.join(f'<li>{escape(note)}</li>' for note in notes)}</ul>",
        ]
        with suppress(InputError):
            parts.append(self.table().to_html(float_format="{:.3f}".format, na_rep=""))
        # The classes keep Jupyter from reading a user's dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def said_of(run: Result) -> list[str]:
    """The outcome and the verdict, as far as there are any."""
    summary, verdict = run.summary, run.summary.get("verdict")
    judged = verdict and f"Verdict: {verdict}. {summary['evidence'][0]}"
    return list(filter(None, [summary.get("outcome"), judged, run.error]))


def _figures_of(scene: "Scene") -> "dict[str, Figure]":
    from unlearn_core.plots.figures.registry import figures_of

    if scene.run.status != "done" and not scene.run.summary.get("chosen"):
        return {}
    listed = figures_of(scene.run)
    return {figure.__name__.replace("_", "-"): figure for figure in (*listed.reported, *listed.others)}


def _written(path: str | os.PathLike[str], content: Callable[[], str]) -> Path:
    out = Path(path).expanduser()
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"This is a web page, so end the name {out.name} with .html.")
    page = content().encode()
    try:
        with replacing(out) as temporary:
            temporary.write_bytes(page)
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}.") from None
    return out
