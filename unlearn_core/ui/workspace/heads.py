"""Source-free and Certified each have two drafts. This says which one the screen is on."""

from unlearn_core.ui import rights, state
from unlearn_core.ui.homes import OWN_HEAD
from unlearn_core.ui.workspace import memory
from unlearn_core.ui.workspace.launchable import scope_of

_PAIRS = (("source-free", OWN_HEAD), ("certified-scaling", "certified-stream"))


def head_scope(scope: str) -> str:
    """The user's choice, unless a run of the pair has been opened since. Any other scope is returned as it is."""
    if not (pair := next((pair for pair in _PAIRS if scope in pair), None)):
        return scope
    chosen, at_run = memory.recalled(pair[0], (None, None))
    opened = state.open_run()
    if opened and opened.id != at_run and scope_of(opened.spec) in pair:
        chosen = scope_of(opened.spec)
    elif chosen is None:
        chosen = scope_of(run.spec) if (run := state.shown_run(pair[0]) or state.shown_run(pair[1])) else pair[0]
    return pair[0] if chosen == OWN_HEAD and rights.is_visitor() else str(chosen)


def choose_head_scope(scope: str) -> None:
    opened = state.open_run()
    memory.remember(next(pair[0] for pair in _PAIRS if scope in pair), (scope, opened and opened.id))
