"""The figures of a study."""

from collections.abc import Iterator

from unlearn_core.plots.figures.registry import figures_of
from unlearn_core.plots.figures.scene import FigureList, Scene
from unlearn_core.plots.panel import Panel, ResultTable
from unlearn_core.plots.tuning import outcomes, settings, tables
from unlearn_core.plots.tuning.view import Study
from unlearn_core.store.result import Result

FRONT = "Each mark is a trial, on validation data. No trial beats a ringed one on all of the goal's measures."
HISTORY = "The trials in their order. A line that has long been level says that more trials would gain little."
SLICES = "Every trial against each setting. The others vary at the same time, which is the scatter."
PARALLEL = "Each line is a trial, coloured by the measure. The broad red one is the choice."
HEATMAP = "Where several trials fall in a cell, it shows their mean, whatever their other settings."


def front(scene: Scene) -> Iterator[Panel]:
    """The trials on two measures, with their Pareto front."""
    study = Study.of(scene.run, scene.files)
    yield Panel("The front", FRONT, outcomes.front(study, *study.front_axes))


def search(scene: Scene) -> Iterator[Panel]:
    """The main measure against the trials' order, and against their settings."""
    study = Study.of(scene.run, scene.files)
    key = study.main_measure
    yield Panel("The search", HISTORY, outcomes.history(study, key))
    yield Panel("One setting at a time", SLICES, settings.slices(study, key))
    yield importances(study)
    yield Panel("All settings at once", PARALLEL, settings.parallel_coordinates(study, key))
    if len(names := list(study.titles)) == 2:
        figure = settings.heatmap(study, names[0], names[1], key)
        yield Panel(f"{study.measures[key].label}, by two settings", HEATMAP, figure)


def importances(study: Study) -> Panel:
    if figure := settings.importances(study):
        guided = " A guided search crowds into one corner, so take them as rough." * (
            study.tune.search in ("goal", "front")
        )
        return Panel("Which settings matter", f"By fANOVA, within the ranges searched.{guided}", figure)
    missing = "They are worked out every ten trials, and need two settings, six trials and figures that differ."
    return Panel("Which settings matter", missing, None)


class StudyFigures(FigureList):
    """A search for the settings of another kind of run."""

    reported = (front, search)

    def facts(self, scene: Scene) -> dict[str, str]:
        run = scene.run
        return {
            **figures_of(run, run.spec["tune"]["of"]).setting(run),
            "Goal": tables.goal_words(Study(run, [])),
            "Trials before the choice": tables.count_words(run.summary),
        }

    def summary_tables(self, run: Result) -> list[ResultTable]:
        study = Study(run, [])
        return [tables.choice_table(study), tables.front_table(study)] if run.summary.get("chosen") else []
