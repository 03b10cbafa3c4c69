"""The figures and tables of a comparison of methods."""

from dataclasses import replace

from unlearn_core.plots import tables
from unlearn_core.plots.figures.registry import figures_of
from unlearn_core.plots.figures.scene import FigureList, Scene
from unlearn_core.plots.panel import ResultTable
from unlearn_core.plots.privacy import anonymous
from unlearn_core.spec.compare import TERMS
from unlearn_core.store.result import Result


class ComparisonFigures(FigureList):
    """Several methods on one request. Its runs have the figures, and it has the leaderboards."""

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
