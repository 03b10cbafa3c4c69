"""The draft of each kind of work. It holds only what the user set, so the defaults are the command line's.

A draft without edits follows the open run. One with edits stays until it is launched, reset or replaced, and the
last two can be undone.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from typing import Any

import streamlit as st

from unlearn_core.runs.drafting import Values, as_written
from unlearn_core.spec.fields import settings_of
from unlearn_core.spec.loading import apply_overrides, load_spec, lookup
from unlearn_core.store.result import Result
from unlearn_core.store.workspace import StoreWorkspace
from unlearn_core.ui import rights, state
from unlearn_core.ui.homes import CLASSIFIER, NEW_LEDGER, OWN_HEAD, PRESETS, TUNE
from unlearn_core.ui.workspace import memory
from unlearn_core.ui.workspace.defaults import with_defaults
from unlearn_core.ui.workspace.launchable import by_scope, launched_as, method_name, usual_kind

_WITHOUT_A_PRESET: dict[str, Values] = {
    TUNE: {"subject": CLASSIFIER, "method": None, "tune": {}},
    OWN_HEAD: {"data": {"source": ""}},
    NEW_LEDGER: {},
}
_scope = ContextVar("draft_scope", default=CLASSIFIER)


@contextmanager
def editing(scope: str) -> Iterator[None]:
    """Inside, the draft is that of `scope`. Elsewhere it is the classifier's."""
    token = _scope.set(scope)
    try:
        yield
    finally:
        _scope.reset(token)


def scope() -> str:
    return _scope.get()


def followed_run() -> Result | None:
    """The run that the draft is set against."""
    run = state.open_run()
    if run is None or scope() not in by_scope(run.spec):
        run = state.shown_run("source-free" if scope() == OWN_HEAD else scope())
    return run if run and scope() in by_scope(run.spec) else None


def _record() -> dict[str, Any]:
    """`values` started as `start`, from `run`. Without them, the draft is the followed run's."""
    record = memory.read(scope())
    if "values" in record and record["values"] != record["start"]:
        return record
    run = followed_run()
    run_id = run and run.id
    return record if record.get("run") == run_id else {"run": run_id, "earlier": record.get("earlier")}


def is_edited() -> bool:
    record = memory.read(scope())
    return bool(record.get("values") != record.get("start"))


def started_from() -> str | None:
    run_id: str | None = _record().get("run")
    return run_id


def start() -> Values:
    """What the followed run, or else the preset, has set."""
    record, run = _record(), followed_run()
    if record.get("run") == (run and run.id) and record.get("start"):
        return dict(deepcopy(record["start"]))
    if run is None and scope() in _WITHOUT_A_PRESET:
        return deepcopy(_WITHOUT_A_PRESET[scope()])
    if run is None:
        return of_preset(PRESETS[scope()])
    return _allowed(_written(json.dumps(by_scope(run.spec_to_repeat)[scope()]), run.id))


def of_preset(name: str) -> Values:
    return _allowed(_written(json.dumps(load_spec(name).written()), name))


def given() -> Values:
    """A copy of what the user has set. It need not be valid."""
    record = _record()
    return deepcopy(record["values"]) if "values" in record else start()


def to_launch(kind: str | None = None) -> Values:
    return launched_as(given(), scope(), kind or usual_kind(scope()))


def shown(kind: str | None = None) -> Values:
    """With the defaults that a launch would fill in."""
    return given() if scope() == TUNE else with_defaults(to_launch(kind))


def change(overrides: Mapping[str, Any]) -> None:
    """As `--set` does, so another method starts from its own defaults. None unsets a key."""
    memory.reread()
    values = given()
    if any(key.startswith("method.") for key in overrides):  # settings belong to the method that they were made for
        values = apply_overrides(values, {"method.name": method_name(values)})
    values = apply_overrides(values, overrides)
    for dotted in (dotted for dotted, value in overrides.items() if value is None):
        table, _, key = dotted.rpartition(".")
        (values[table] if table else values).pop(key)
    edit(values)


def edit(values: Mapping[str, Any], **more: Any) -> None:
    record = _record()
    values = {name: table for name, table in values.items() if table != {}}
    memory.write(
        scope(), {**record, "start": record["start"] if "start" in record else start(), "values": values, **more}
    )


def set_aside() -> dict[str, Any]:
    """What a form has taken out of the draft, with `edit(aside=...)`, and may want to put back."""
    return dict(_record().get("aside", {}))


def replace(values: Mapping[str, Any]) -> None:
    reset()
    edit(values)


def reset() -> None:
    memory.reread()
    record = memory.read(scope())
    earlier = (
        {key: value for key, value in record.items() if key != "earlier"} if is_edited() else record.get("earlier")
    )
    memory.write(scope(), {"earlier": earlier})


def can_undo() -> bool:
    return bool(memory.read(scope()).get("earlier"))


def undo() -> None:
    """The two change places, so that neither is lost."""
    earlier = memory.read(scope()).get("earlier") or {}
    was_edited = is_edited()
    reset()
    memory.write(scope(), {**earlier, "earlier": memory.read(scope())["earlier"] if was_edited else None})


def take_up(run: Result) -> None:
    """Makes the drafts those of this run. Edits that were made on top of it stay."""
    for each in by_scope(run.spec):
        with editing(each):
            if memory.read(each).get("run") != run.id:
                reset()


def was_launched(run_id: str, values: Mapping[str, Any]) -> None:
    """The tables that went into the run, which `values` has, are no longer edits."""
    own = given()
    left_out = set(own) & {"method", "compare", "audit", "tune"} - set(values) if scope() != TUNE else set()
    before = _record().get("start", own)
    launched = {name: table for name, table in own.items() if name not in left_out}
    pending = {name: before[name] for name in left_out if name in before}
    edit(own, run=run_id, start=launched | pending, earlier=None)


def _allowed(values: Values) -> Values:
    """A visitor's draft may come from the lecturer's run."""
    for dotted, value in list(settings_of(values)) if rights.is_visitor() else ():
        table, _, key = dotted.rpartition(".")
        choices, most = rights.choices_for(dotted), rights.most_for(dotted)
        if choices is not None and value not in choices:
            del (values[table] if table else values)[key]
        elif most and isinstance(value, int):
            values[table][key] = min(value, most)
    return values


@st.cache_data(ttl=600, max_entries=32, show_spinner=False)
def _written(whole_json: str, name: str) -> Values:
    whole = json.loads(whole_json)
    if "subject" in whole:
        return dict(whole)
    values = as_written(whole, StoreWorkspace(state.store()))
    if "method" in values:
        values["method"] = {"name": method_name(whole), **values["method"]}
    is_comparison = values.pop("kind", None) == "compare"
    if not is_comparison and not lookup(whole, "language.model"):
        values.pop("audit", None)
    elif is_comparison and "compare" in whole:  # the form's own defaults are not the spec's
        values["compare"] |= {
            key: whole["compare"][key] for key in ("seeds", "terms") if lookup(whole, "language.model")
        }
    return values


def from_setup() -> Values:
    """The data, the model, the recipe and the request of the classifier's draft, for another kind of work."""
    with editing(CLASSIFIER):
        values = shown() if lookup(given(), "model.run") else given()
    taken = {key: values.get(key, {}) for key in ("data", "model", "recipe", "forget")}
    return taken | {"model": {key: value for key, value in taken["model"].items() if key not in ("run", "variant")}}
