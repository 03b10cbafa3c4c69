"""What one browser tab remembers: whose it is, the run that it has open, and the specs that it is editing."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from typing import Any

import streamlit as st

from unlearn_core.errors import DamagedRun, InputError
from unlearn_core.plots.figures.scene import Scene
from unlearn_core.problems.classification import validation
from unlearn_core.spec.loading import apply_overrides, load_spec
from unlearn_core.spec.modalities import modality_schema
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result
from unlearn_core.store.workspace import StoreWorkspace
from unlearn_core.teaching.classroom.access import Guest
from unlearn_core.teaching.classroom.visitor_store import VisitorStore
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.homes import LANGUAGE, TUNE, home_named

DEMONSTRATION = "cupid-fashion"
OWN_HEAD, NEW_LEDGER = "own head", "new ledger"
# What each draft starts from.
PRESETS = {
    "": DEMONSTRATION,
    "continual": "continual-fashion",
    "source-free": "source-free-fashion",
    "certified-scaling": "certified-scaling",
    "certified-stream": "certified-stream",
    NEW_LEDGER: "certified-stream",
    LANGUAGE: "saul-biographies",
    TUNE: "tune-fashion",
}

_scope = ContextVar("draft_scope", default="")


def let_in(who: Guest) -> None:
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
    set_open_run(found.id if found else None)


def open_run() -> Result | None:
    """Return the open run as it was when the page was last drawn in full."""
    run: Result | None = st.session_state.get("run")
    return run


def refreshed(run: Result) -> Result:
    """Read the run again. Fragments need this, since they are drawn again on their own."""
    return _find(run.id) or run.model_copy(update={"status": "cancelled"})


def set_open_run(run_id: str | None) -> None:
    st.session_state["run_id"] = run_id
    if run_id is None:
        st.query_params.pop("run", None)
    elif st.query_params.get("run") != run_id:
        st.query_params["run"] = run_id


@contextmanager
def editing(scope: str) -> Iterator[None]:
    """Inside, the draft is that of `scope`: a key of `PRESETS`, or `OWN_HEAD`. Setup's is ""."""
    token = _scope.set(scope)
    try:
        yield
    finally:
        _scope.reset(token)


def current_scope() -> str:
    return _scope.get()


def scope_of(spec: Mapping[str, Any]) -> str:
    """The draft that a spec belongs in."""
    has_own_head = spec.get("source_free", {}).get("weights")
    return OWN_HEAD if has_own_head else home_named(spec["kind"], modality_schema(spec).name).scope


def scene(run: Result) -> Scene:
    """What the run's figures are drawn from."""
    return Scene(run, store())


def _drafts_of(spec: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    """By scope. A study is two drafts: the run that it tunes, and its own table with a note of what that is for."""
    if spec["kind"] != "tune":
        return {scope_of(spec): spec}
    subject = {**{key: value for key, value in spec.items() if key != "tune"}, "kind": spec["tune"]["of"]}
    own = {"subject": scope_of(subject), "method": spec.get("method", {}).get("name"), "tune": spec["tune"]}
    return {scope_of(subject): subject, TUNE: own}


def first_draft(scope: str) -> dict[str, Any]:
    if scope == TUNE:
        return {"subject": "", "method": None, "tune": {}}
    if scope == OWN_HEAD:
        return {"kind": "source-free", "data": {"source": ""}, "model": {}, "head": {}, "source_free": {}}
    if scope == LANGUAGE:  # the form fills in what suits the model
        return load_spec(PRESETS[scope]).written()
    values = load_spec(PRESETS[scope]).to_dict()
    # A user's own data must not be cut down as the preset's is.
    return apply_overrides(values, {"data": {}, "head.dimension": None} if scope == NEW_LEDGER else {})


def draft() -> dict[str, Any]:
    """The spec that the forms edit in place. It starts as the open run's, and need not be valid."""
    scope = _scope.get()
    if f"draft/{scope}" not in st.session_state:
        run = open_run()
        replace_draft((_drafts_of(run.spec_to_repeat) if run else {}).get(scope) or first_draft(scope))
    values: dict[str, Any] = st.session_state[f"draft/{scope}"]
    return values


def replace_draft(values: Mapping[str, Any]) -> None:
    scope = _scope.get()
    st.session_state[f"draft/{scope}"] = deepcopy(dict(values))
    st.session_state[f"draft number/{scope}"] = st.session_state.get(f"draft number/{scope}", 0) + 1


def draft_from(spec: Mapping[str, Any]) -> None:
    """Makes a run's spec the draft of its own kind."""
    for scope, values in _drafts_of(spec).items():
        with editing(scope):
            replace_draft(values)


def change_draft(overrides: Mapping[str, Any]) -> None:
    """Change the draft as `--set` does, so another method or variant starts from its own defaults."""
    replace_draft(apply_overrides(draft(), overrides))


def kept_in_training() -> ForgetSpec:
    """What the draft's splits are cut around."""
    values = draft()
    spec = load_spec({"forget": values["forget"], "model": {"run": values["model"].get("run")}})
    return validation.kept_in_training(spec, StoreWorkspace(store()))


def widget_key(name: str) -> str:
    """New for each replaced draft, which makes the widgets take their values from it again."""
    draft()
    return f"draft{_scope.get()}{st.session_state[f'draft number/{_scope.get()}']}/{name}"


def _find(run_id: str | None) -> Result | None:
    try:
        return store().runs.get(run_id) if run_id else None
    except InputError:
        return None
