"""What a continual run's measures, variants and tasks are called, and their colours."""

from unlearn_core.plots.style import GUIDE, SERIES
from unlearn_core.store.result import Result


def colour_of(run: Result, variant: str) -> str:
    """Grey for a baseline."""
    listed = run.spec["continual"]["variants"]
    return SERIES[listed.index(variant) % len(SERIES)] if variant in listed else GUIDE


def classes_of_tasks(run: Result) -> list[list[str]]:
    return [[run.provenance["classes"][label] for label in task] for task in run.summary["tasks"]]
