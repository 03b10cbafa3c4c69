"""The pictures of a study, each with how to read it, for the screen and the report."""

from collections.abc import Iterator

from unlearn_core.plots.audit import Panel
from unlearn_core.plots.tuning import outcomes, settings
from unlearn_core.plots.tuning.view import Study
from unlearn_core.store.files import Folder
from unlearn_core.store.result import Result

FRONT = "Each mark is a trial, on validation data. No trial beats a ringed one on all of the goal's measures."
HISTORY = "The trials in their order. A line that has long been level says that more trials would gain little."
SLICES = "Every trial against each setting. The others vary at the same time, which is the scatter."
PARALLEL = "Each line is a trial, coloured by the measure. The broad red one is the choice."
HEATMAP = "Where several trials fall in a cell, it shows their mean, whatever their other settings."


def panels_of(run: Result, files: Folder) -> Iterator[Panel]:
    study = Study.of(run, files)
    key = study.main_measure
    yield Panel("The front", FRONT, outcomes.front(study, *study.front_axes))
    yield Panel("The search", HISTORY, outcomes.history(study, key))
    yield Panel("One setting at a time", SLICES, settings.slices(study, key))
    yield importances(study)
    yield Panel("All settings at once", PARALLEL, settings.parallel_coordinates(study, key))
    if len(names := list(study.titles)) == 2:
        yield Panel(
            f"{study.measures[key].label}, by two settings", HEATMAP, settings.heatmap(study, names[0], names[1], key)
        )


def importances(study: Study) -> Panel:
    if figure := settings.importances(study):
        guided = " A guided search crowds into one corner, so take them as rough." * (
            study.tune.search in ("goal", "front")
        )
        return Panel("Which settings matter", f"By fANOVA, within the ranges searched.{guided}", figure)
    missing = "They are worked out every ten trials, and need two settings, six trials and figures that differ."
    return Panel("Which settings matter", missing, None)
