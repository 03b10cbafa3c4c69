"""What a figure is drawn from, and what a kind of run provides to show itself."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from unlearn_core.data.sources import Source
from unlearn_core.errors import InputError
from unlearn_core.plots.panel import Panel, ResultTable
from unlearn_core.spec.inspections import Inspection
from unlearn_core.stages import Arrays
from unlearn_core.store.datasets import source_of_run
from unlearn_core.store.files import Folder
from unlearn_core.store.home import Store
from unlearn_core.store.memory import MemoryFolder
from unlearn_core.store.result import Result

SLIDE_HEIGHT = 380
DATA_MOVED = "The data has moved or changed since this run, so its samples cannot be shown."


@dataclass(frozen=True)
class Scene:
    """A run, and how it is to be shown."""

    run: Result
    origin: Store | MemoryFolder
    brief: bool = False  # for a slide: fewer labels, and only the main measures
    named: bool = True  # whether samples and people may be shown
    class_aliases: Mapping[str, str] = field(default_factory=dict)
    work_out: Callable[[Inspection], None] | None = None  # computes what a figure needs of the models, if it may

    @property
    def is_stored(self) -> bool:
        return isinstance(self.origin, Store)

    @property
    def store(self) -> Store:
        if not isinstance(self.origin, Store):
            raise InputError("This needs a run in the store.")
        return self.origin

    @property
    def files(self) -> Folder:
        """The run's own files."""
        return self.origin.runs.files(self.run.id) if isinstance(self.origin, Store) else self.origin

    @property
    def derived(self) -> Folder:
        """What was worked out about the run later."""
        return self.origin.runs.derived(self.run.id) if isinstance(self.origin, Store) else self.origin

    def has(self, *names: str) -> bool:
        files = self.files
        return all(files.has(name) or self.derived.has(name) for name in names)

    def inspected(self, asked: Inspection) -> Arrays:
        """As much of it as is known."""
        if self.work_out:
            self.work_out(asked)
        return self.derived.read_if_sound(asked.file_name())

    def read(self, name: str) -> pd.DataFrame:
        """One of the run's tables, or one that was derived from the run later."""
        table = (files if (files := self.files).has(name) else self.derived).read_table(name)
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

    def table(self, scene: Scene, by: str | None) -> pd.DataFrame:
        """The table that Python gives. `by` chooses what its rows are, where there is a choice."""
        if by is not None or not (tables := self.summary_tables(scene.run)):
            raise InputError(
                f"This {scene.run.status} run of kind {scene.run.kind} has no table{f' by {by}' * bool(by)}."
            )
        return tables[0].cells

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
