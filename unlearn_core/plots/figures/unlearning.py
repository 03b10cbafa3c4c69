"""The figures of an unlearning run in any modality."""

from collections.abc import Iterator

from unlearn_core.plots import tables, traces
from unlearn_core.plots.against_retraining import against_retraining
from unlearn_core.plots.figures.scene import SLIDE_HEIGHT, Figure, FigureList, Scene
from unlearn_core.plots.panel import Panel, ResultTable
from unlearn_core.plots.traces import multiplier_chart
from unlearn_core.store.result import Result

_MAIN_MEASURES = ("forget_accuracy", "retain_accuracy", "distance_to_retrained")
_SHORT_AXIS_TITLES = {"Multiplier λ": "λ", "Retain loss": "Retain"}


def measures(scene: Scene) -> Iterator[Panel]:
    """The original and the unlearned model on each measure, against the range of the retrained models."""
    run = scene.run
    wanted = _MAIN_MEASURES if scene.brief else run.measures
    keys = [key for key in wanted if run.metrics["unlearned"].get(key) is not None]
    figure = against_retraining(run, keys, SLIDE_HEIGHT) if scene.brief else against_retraining(run, keys)
    yield Panel("Beside retraining", "The target is the green band.", figure)


def curves(scene: Scene) -> Iterator[Panel]:
    """The accuracy on forgotten and on retained data, step by step."""
    figure = traces.curves(scene.run.traces, "accuracy", SLIDE_HEIGHT)
    yield Panel("The forgetting", "On fixed samples of training and validation data.", figure)


def multiplier(scene: Scene) -> Iterator[Panel]:
    """The forget loss, its target and the multiplier, step by step."""
    found, figure = scene.run.traces, multiplier_chart(scene.run, [])
    if scene.brief:
        figure.for_each_yaxis(
            lambda axis: axis.update(title_text=_SHORT_AXIS_TITLES.get(axis.title.text, "Forget loss"))
        )
    values = {
        "peak": max(filter(None, found.get("forget_loss", [])), default=None),
        "forgetting": sum(map(bool, found.get("forgetting", []))),
    }
    yield Panel("The forgetting", "The forget loss against its target, step by step.", figure, values)


class UnlearningFigures(FigureList):
    """Any unlearning run. A modality's own list adds to this one."""

    reported: tuple[Figure, ...] = (measures,)
    others: tuple[Figure, ...] = (curves, multiplier)

    def request(self, run: Result) -> str:
        """What was forgotten, in words that name no sample and no person."""
        return "The spec's forget set"

    def facts(self, scene: Scene) -> dict[str, str]:
        run = scene.run
        return {"Forgotten": self.request(run), **self.setting(run), "Method": run.summary["method"]["method"]}

    def report_tables(self, scene: Scene) -> list[ResultTable]:
        return [ResultTable("Every measure", tables.measures_table(scene.run), "")]
