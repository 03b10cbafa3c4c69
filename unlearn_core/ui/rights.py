"""What this tab may do. Outside a classroom, and for its lecturer, that is everything."""

from collections.abc import Mapping
from typing import Any

from unlearn_core.store.result import Result
from unlearn_core.teaching.classroom import limits
from unlearn_core.teaching.classroom.visitor_store import VisitorStore, for_a_visitor
from unlearn_core.ui import state


def is_visitor() -> bool:
    return state.guest().is_visitor


def check_allowed(spec: Mapping[str, Any]) -> None:
    """Comes before anything that the spec names is opened."""
    if is_visitor():
        limits.check(spec)


def is_allowed(spec: Mapping[str, Any]) -> bool:
    return not is_visitor() or limits.is_within(spec)


def can_open(run: Result) -> bool:
    return not is_visitor() or limits.is_built_in(run.spec)


def can_change(run: Result) -> bool:
    """Cancel, rename or delete."""
    seen = state.store()
    return not isinstance(seen, VisitorStore) or seen.runs.is_own(run.id)


def as_shown(run: Result) -> Result:
    return for_a_visitor(run) if is_visitor() else run


def choices_for(dotted: str) -> tuple[Any, ...] | None:
    return limits.choices_for(dotted) if is_visitor() else None


def most_for(dotted: str) -> int | None:
    return limits.most_for(dotted) if is_visitor() else None
