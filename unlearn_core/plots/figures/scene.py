"""What a figure is drawn from, and what a kind of run provides to show itself."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from unlearn_core.data.sources import Source
from unlearn_core.errors import InputError
from unlearn_core.plots.panel import Panel, ResultTable
from unlearn_core.store.datasets import source_of_run
from unlearn_core.store.files import Folder
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result

SLIDE_HEIGHT = 380
DATA_MOVED = "The data has moved or changed since this run, so its samples cannot be shown."


@dataclass(frozen=True)
class Scene:
    """A run, and how it is to be shown."""

    run: Result
    store: Store
    brief: bool = False  # for a slide: fewer labels, and only the main measures
    named: bool = True  # whether samples and people may be shown
    class_aliases: Mapping[str, str] = field(default_factory=dict)

    @property
    def files(self) -> Folder:
        """The run's own files."""
        return self.store.runs.files(self.run.id)

    def read(self, name: str) -> pd.DataFrame:
        """One of the run's tables, or one that was derived from the run later."""
        table = self.store.runs.holding(self.run.id, name).read_table(name)
        renamed = [key for key in ("class", "predicted") if key in table and self.class_aliases]
        return table.assign(**{key: table[key].map(self.class_aliases) for key in renamed})

    def source(self) -> Source:
        """The run's samples. Raises `InputError` if their files have moved or changed."""
        if (found := source_of_run(self.run, self.store)) is None:
            raise InputError(DATA_MOVED)
        return found


# A figure takes a scene, and then keyword arguments with defaults. It yields as many panels as the run has for it.
Figure = Callable[..., Iterator[Panel]]


class FigureList:
    """The figures and tables of one kind of run. Register one with `register_figures`."""

    reported: tuple[Figure, ...] = ()  # in a report's order. The home screen shows the first.
    others: tuple[Figure, ...] = ()  # for screens and lessons
    samples = "images"  # what a report with samples shows of them

    def panels(self, scene: Scene) -> Iterator[Panel]:
        """The panels of every reported figure."""
        for figure in self.reported:
            yield from figure(scene)

    def summary_tables(self, run: Result) -> list[ResultTable]:
        """The tables that need only the run's summary, for the terminal. Empty until the run has them."""
        return []

    def report_tables(self, scene: Scene) -> list[ResultTable]:
        """The tables of a finished run's report."""
        return self.summary_tables(scene.run)

    def setting(self, run: Result) -> dict[str, str]:
        """The data and the model, in words."""
        return {"Data": Path(run.spec["data"]["source"]).name}

    def facts(self, scene: Scene) -> dict[str, str]:
        """The table at the top of a report."""
        return self.setting(scene.run)

    def sample_pictures(self, scene: Scene) -> list[tuple[str, str]]:
        """Ids and image addresses of forgotten samples, for a report with samples."""
        return []

    def lacks_verdict(self, run: Result) -> bool:
        """Whether a full audit would have given the run a verdict."""
        return False
