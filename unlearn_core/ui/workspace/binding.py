"""Tying a widget to the draft, so that it shows the draft's value and records only what the user changes."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from unlearn_core.errors import LabError
from unlearn_core.ui.common.messages import worded
from unlearn_core.ui.workspace import drafts, memory

Change = Callable[[dict[str, Any]], None]


def in_scope(action: Callable[..., None]) -> Callable[..., None]:
    """For a callback, which runs before the page has said whose draft it edits, and outside its error handling."""
    scope = drafts.scope()

    def callback(*arguments: Any) -> None:
        with drafts.editing(scope):
            memory.reread()
            try:
                action(*arguments)
            except LabError as error:
                st.toast(worded(error))

    return callback


def bound(name: str, value: Any, choose: Callable[[Any], None]) -> dict[str, Any]:
    """The arguments of a widget that starts at `value`, and calls `choose` only when the user changes it.

    A widget ignores a new starting value. So when the draft has another value than it shows, it gets a new key.
    """
    name, numbers = f"{drafts.scope()}/{name}", st.session_state.setdefault("widget numbers", {})
    if st.session_state.get(f"{name}/{numbers.setdefault(name, 0)}", value) != value:
        numbers[name] += 1
    key = f"{name}/{numbers[name]}"
    return {"key": key, "on_change": in_scope(lambda: choose(st.session_state[key]))}


def setting(dotted: str, value: Any, change: Change = drafts.change) -> dict[str, Any]:
    """As `bound`, for a widget whose value is that of a key."""
    return bound(dotted, value, lambda chosen: change({dotted: chosen}))
