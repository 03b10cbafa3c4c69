"""The pictures and tables of a run whose kind has a screen of its own."""

from collections.abc import Iterator

from unlearn_core.plots import head_panels, head_tables
from unlearn_core.plots.audit import Panel
from unlearn_core.plots.continual import panels, tables
from unlearn_core.plots.tables import Table
from unlearn_core.plots.tuning import panels as study_panels
from unlearn_core.plots.tuning import tables as study_tables
from unlearn_core.store.files import Folder
from unlearn_core.store.result import Result


def panels_of(run: Result, files: Folder) -> Iterator[Panel]:
    module = head_panels if run.is_on_a_head else study_panels if run.kind == "tune" else panels
    found: Iterator[Panel] = module.panels_of(run, files)
    return found


def tables_of(run: Result) -> list[Table]:
    module = head_tables if run.is_on_a_head else study_tables if run.kind == "tune" else tables
    found: list[Table] = module.tables_of(run)
    return found
