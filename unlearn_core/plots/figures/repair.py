"""The figures of a search for suspects, and of a repair."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from unlearn_core.errors import InputError
from unlearn_core.plots import images, repair
from unlearn_core.plots.figures import classifier
from unlearn_core.plots.figures.inside import attributions, landscape
from unlearn_core.plots.figures.scene import DATA_MOVED, SLIDE_HEIGHT, FigureList, Scene
from unlearn_core.plots.figures.unlearning import UnlearningFigures, curves, measures
from unlearn_core.plots.panel import Panel
from unlearn_core.store.result import Result
from unlearn_core.wording import counted

_SHOWN = 18


def checks(scene: Scene) -> Iterator[Panel]:
    """The original's accuracy on the test data and on each of `evaluation.sets`."""
    found, named = scene.run.metrics["original"], scene.run.measures.items()
    values = {
        each.label: value for key, each in named if key.endswith("_accuracy") and (value := found[key]) is not None
    }
    yield Panel("The original's accuracy", "", repair.accuracy_bars(values, SLIDE_HEIGHT))


def label_scores(scene: Scene) -> Iterator[Panel]:
    """How wrong each training label looks."""
    if scene.has("suspects"):
        table = scene.read("suspects")
        figure = repair.score_histogram(table["score"], table["flagged"], "Stand out", SLIDE_HEIGHT)
        yield Panel(
            "How wrong each label looks", "Above 0, another class looks likelier.", figure.update_layout(dragmode=False)
        )


def suspect_labels(scene: Scene, start: int = 1) -> Iterator[Panel]:
    """The samples whose labels look most wrong, from the rank `start` on."""
    if scene.has("suspects") and classifier.shows_images(scene):
        table = scene.read("suspects").sort_values("score", ascending=False).iloc[start - 1 :].head(_SHOWN)
        yield _sheet(scene, table, "The labels that look most wrong", {}, start)


def added(scene: Scene) -> Iterator[Panel]:
    """Some of the samples that `auto` took for bad too, the most suspect first."""
    if not scene.has("added"):
        return
    table, title = scene.read("added"), "What was removed as well"
    if table.empty:
        yield Panel(title, "The search found no more bad samples.", None)
    elif classifier.shows_images(scene):
        yield _sheet(scene, table.head(_SHOWN), title, {"added": len(table), "all": _groups(table)})


def harm(scene: Scene) -> Iterator[Panel]:
    """Each check of the harm, before and after the repair."""
    if symptoms := scene.run.summary.get("symptoms"):
        figure = repair.symptom_bars(symptoms, SLIDE_HEIGHT if scene.brief else None)
        yield Panel("The harm", "It is gone if the repaired model is back at the usual rate.", figure)


def _sheet(scene: Scene, table: pd.DataFrame, title: str, values: dict[str, Any], start: int = 1) -> Panel:
    source = scene.source()
    if (rows := source.data.rows_of(table["id"])) is None:
        raise InputError(DATA_MOVED)
    figure = images.ranked_sheet(source, rows, title, start=start)
    return Panel(title, "", figure, {"shown": len(table), "groups": _groups(table), **values})


def _groups(table: pd.DataFrame) -> dict[Any, int]:
    return table["group"].value_counts().to_dict() if "group" in table else {}


class RepairFigures(UnlearningFigures):
    """A run that removes bad data or a shortcut from a classifier."""

    reported = (
        *(harm, measures, added, classifier.classes, curves),
        *(classifier.sharpness, classifier.movement, landscape, attributions),
    )
    others = (classifier.data, classifier.groups, classifier.ranked_samples)

    def setting(self, run: Result) -> dict[str, str]:
        return classifier.network_setting(run)

    def request(self, run: Result) -> str:
        if run.spec["forget"]["reason"] == "shortcut":
            return "A shortcut. Every sample and class is kept"
        more = f", and {count:,} more that were found" if (count := run.summary.get("added_samples")) else ""
        return f"{counted(run.summary['forget_samples'], 'listed bad sample')}{more}"


class SuspectsFigures(FigureList):
    """A search for wrong labels, which changes no model."""

    reported = (label_scores, suspect_labels, checks, classifier.groups)
    others = (classifier.data,)

    def setting(self, run: Result) -> dict[str, str]:
        return classifier.network_setting(run)

    def table(self, scene: Scene, by: str | None) -> pd.DataFrame:
        return scene.read("suspects") if by is None and scene.has("suspects") else super().table(scene, by)
