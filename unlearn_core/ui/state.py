"""What one browser tab knows: whose it is, and the run that it has open."""

from contextlib import suppress

import streamlit as st

from unlearn_core.errors import DamagedRun, InputError
from unlearn_core.plots.figures.scene import Scene
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result
from unlearn_core.teaching.classroom.access import OWNER, Guest
from unlearn_core.teaching.classroom.visitor_store import VisitorStore
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.homes import home_of


def let_in(who: Guest) -> None:
    st.session_state["newest runs"] = {}
    if st.session_state.get("guest") != who:
        whole = Store()
        st.session_state["stores"] = (VisitorStore(who.name) if who.is_visitor else whole, whole)
        st.session_state["guest"] = who


def guest() -> Guest:
    who: Guest = st.session_state["guest"]
    return who


def store() -> Store:
    """Return as much of the store as this tab may see."""
    opened: Store = st.session_state["stores"][0]
    return opened


def whole_store() -> Store:
    opened: Store = st.session_state["stores"][1]
    return opened


def own_runs(limit: int) -> list[Result]:
    """List runs, newest first, without the lessons' runs and, in a classroom, without other people's."""
    return store().runs.several(store().requests.runs_of(guest().name, limit))


def settle_open_run() -> None:
    """The run in the address, else the one that this tab had open, else its own newest. The address then names it."""
    linked, had_open, found = st.query_params.get("run"), st.session_state.get("run_id"), None
    for run_id in dict.fromkeys([linked, had_open, *store().requests.runs_of(guest().name, 2)]):
        try:
            if found := _find(run_id):
                break
        except DamagedRun as damage:
            st.error(plain(damage))
        else:
            if run_id and run_id == linked != had_open:
                st.warning(f"This store has no run {plain(run_id[:40])}. It may have been deleted.")
    st.session_state["run"] = found
    if found:
        st.session_state[f"last run/{home_of(found).scope}"] = found.id
    set_open_run(found.id if found else None)


def open_run() -> Result | None:
    """Return the open run as it was when the page was last drawn in full."""
    run: Result | None = st.session_state.get("run")
    return run


def shown_run(scope: str) -> Result | None:
    """The run of that scope which this tab last had open, or else one's own newest, or else the lecturer's."""
    if (opened := open_run()) and home_of(opened).scope == scope:
        return opened
    with suppress(DamagedRun):
        if last := _find(st.session_state.get(f"last run/{scope}")):
            return last
    newest = st.session_state["newest runs"]  # every field of a form asks, and the search reads the whole history
    if scope not in newest:
        newest[scope] = _newest_run(scope)
    run: Result | None = newest[scope]
    return run


def _newest_run(scope: str) -> Result | None:
    runs, requests = store().runs, store().requests
    fitting = [run.id for run in runs.headlines(children=False) if home_of(run).scope == scope]
    for asker in (guest().name, OWNER.name):
        if theirs := set(requests.runs_of(asker)) & set(fitting):
            return next(iter(runs.several([min(theirs, key=fitting.index)])), None)
    return None


def audit_of(run: Result) -> Result | None:
    """The audit that is under way on a finished run, or that failed."""
    steps = store().runs.children(run.id) if (run.kind, run.status) == ("unlearn", "done") else []
    return next((step for step in steps if step.status not in ("done", "cancelled")), None)


def refreshed(run: Result) -> Result:
    """Read the run again. Fragments need this, since they are drawn again on their own."""
    return _find(run.id) or run.model_copy(update={"status": "cancelled"})


def set_open_run(run_id: str | None) -> None:
    st.session_state["run_id"] = run_id
    if run_id is None:
        st.query_params.pop("run", None)
    elif st.query_params.get("run") != run_id:
        st.query_params["run"] = run_id


def scene(run: Result) -> Scene:
    """What the run's figures are drawn from."""
    return Scene(run, store())


def _find(run_id: str | None) -> Result | None:
    try:
        return store().runs.get(run_id) if run_id else None
    except InputError:
        return None
