"""The figure lists by kind of run and modality, and every figure by name."""

from functools import cache

from unlearn_core.plots.figures.scene import Figure, FigureList
from unlearn_core.store.result import Result


def register_figures(figures: FigureList, kind: str, modality: str | None = None) -> None:
    """Give a kind of run its figures, for one modality or for all."""
    _lists()[kind, modality] = figures


def figures_of(run: Result, kind: str | None = None) -> FigureList:
    """The list of the run's kind, or of another `kind` in the run's modality. Empty if none is registered."""
    kind = kind or run.kind
    repair = _lists().get((kind, "repair")) if run.is_repair else None
    return repair or _lists().get((kind, run.modality)) or _lists().get((kind, None)) or FigureList()


def figure_lists() -> list[FigureList]:
    """Every registered list."""
    return list(_lists().values())


def named_figures() -> dict[str, Figure]:
    """Every figure, under its function's name with hyphens."""
    named: dict[str, Figure] = {}
    for figure in (figure for each in figure_lists() for figure in (*each.reported, *each.others)):
        if named.setdefault(figure.__name__.replace("_", "-"), figure) is not figure:
            raise ValueError(f"Two figures are called {figure.__name__}, so a lesson could not tell them apart.")
    return named


@cache
def _lists() -> dict[tuple[str, str | None], FigureList]:
    # Imported only now, since comparisons and studies look up other lists here.
    from unlearn_core.plots.figures import classifier, compare, continual, heads, language, repair, tuning, unlearning

    return {
        ("unlearn", None): unlearning.UnlearningFigures(),
        ("unlearn", "classification"): classifier.ClassifierFigures(),
        ("unlearn", "language"): language.LanguageFigures(),
        ("unlearn", "repair"): repair.RepairFigures(),
        ("suspects", None): repair.SuspectsFigures(),
        ("explore", "classification"): classifier.ExplorationFigures(),
        ("compare", None): compare.ComparisonFigures(),
        ("tune", None): tuning.StudyFigures(),
        ("continual", None): continual.ContinualFigures(),
        ("source-free", None): heads.SourceFreeFigures(),
        ("certified-scaling", None): heads.ScalingFigures(),
        ("certified-stream", None): heads.StreamFigures(),
    }
