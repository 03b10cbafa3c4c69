"""The figures and tables of a comparison of methods."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from unlearn_core.errors import InputError, suggest
from unlearn_core.plots import tables
from unlearn_core.plots.figures.registry import figures_of
from unlearn_core.plots.figures.scene import FigureList, Scene
from unlearn_core.plots.panel import Panel, ResultTable
from unlearn_core.plots.privacy import anonymous
from unlearn_core.plots.trade_offs import bands_of, paths
from unlearn_core.spec.compare import TERMS
from unlearn_core.store.result import Result


def trade_offs(scene: Scene, across: str = "", up: str = "", terms: str = "") -> Iterator[Panel]:
    """Each method's path through two measures on the first seed, for the `terms` or for each of them."""
    if "table" not in scene.run.summary:
        return
    every, first = scene.read("points"), scene.store.runs.get(scene.run.summary["runs"][0])
    for name in (name for name in TERMS if name in set(every["terms"]) and terms in ("", name)):
        points = every[(every["terms"] == name) & (every["seed"] == every["seed"].iloc[0])]
        axes = [key for key in scene.run.axes if points[key][points["final"]].notna().all()]
        if unknown := [key for key in (across, up) if key and key not in axes]:
            raise InputError(f"These runs have no measure '{unknown[0]}'. {suggest(unknown[0], axes)}")
        x, y = across or axes[0], up or axes[1]
        text = "Large marks are where the runs end." + " The target is the green band." * bool(
            first.references and not first.is_repair
        )
        yield Panel(
            f"Trade-offs: {TERMS[name]}", text, paths(points.dropna(subset=[x, y]), x, y, bands_of(first), first.axes)
        )


class ComparisonFigures(FigureList):
    """Several methods on one request."""

    reported = (trade_offs,)

    def table(self, scene: Scene, by: str | None) -> pd.DataFrame:
        if by is not None or not (terms := tables.terms_of(scene.run)):
            return super().table(scene, by)
        rows = {(each, row["method"]): row["mean"] for each in terms for row in tables.rows_of(scene.run, each)}
        return pd.DataFrame(rows, dtype=float).T.dropna(axis=1, how="all").rename_axis(["terms", "method"])

    def facts(self, scene: Scene) -> dict[str, str]:
        first = scene.store.runs.get(scene.run.summary["runs"][0])
        figures = figures_of(first)
        request = figures.facts(replace(scene, run=first if scene.named else anonymous(first)))["Forgotten"]
        return {"Forgotten, in the first run": request, **figures.setting(scene.run)}

    def report_tables(self, scene: Scene) -> list[ResultTable]:
        run = scene.run
        return [
            ResultTable(
                f"{TERMS[terms]}: {title}", tables.leaderboard_table(run, terms, columns), tables.legend(run, columns)
            )
            for terms in tables.terms_of(run)
            for columns, title in tables.column_sets(run).items()
        ]

    def lacks_verdict(self, run: Result) -> bool:
        return figures_of(run, "unlearn").lacks_verdict(run)
