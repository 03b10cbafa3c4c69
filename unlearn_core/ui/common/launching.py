"""The device, what a run will cost on it, and the button that starts the run."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from unlearn_core.errors import Ambiguous, InputError
from unlearn_core.problems.modality import DeviceSpeed
from unlearn_core.runs.compare.leaderboard import what_seeds_vary
from unlearn_core.runs.registry import estimate, needs_torch, validate
from unlearn_core.spec.kinds import tables_unused_by
from unlearn_core.spec.loading import load_spec
from unlearn_core.spec.methods import DEFAULT_METHOD
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result
from unlearn_core.store.workspace import StoreWorkspace
from unlearn_core.teaching.classroom.limits import MOST_SECONDS
from unlearn_core.teaching.classroom.sharing import submit_for_visitor
from unlearn_core.ui import rights, state
from unlearn_core.ui.common import forms, own_code
from unlearn_core.ui.common.datasets import PreviewWorkspace
from unlearn_core.ui.common.reporting import reporting
from unlearn_core.ui.common.text import plain
from unlearn_core.wording import duration
from unlearn_core.worker import client
from unlearn_core.worker.client import device_report


def launch(spec: Spec, *, is_validated: bool = False) -> None:
    """Queues and opens a run, or shows why it cannot start."""
    try:
        enqueue(spec, is_validated=is_validated)
    except InputError as error:  # such as a visitor's share being used up: the rest of the screen still stands
        st.error(plain(error))
    else:
        st.rerun()


def enqueue(spec: Spec, *, is_validated: bool = False) -> Result:
    """Queues a run, and makes it the open one."""
    run = state.store().runs.get(submit(spec, is_validated=is_validated))
    state.set_open_run(run.id)
    state.draft_from(run.spec)  # with the defaults that its data or its model suggested
    return run


def submit(spec: Spec, *, is_validated: bool = False) -> str:
    """Queues a run within this tab's rights, and returns its id."""
    if rights.is_visitor():
        return submit_for_visitor(state.store(), spec, state.guest().name)
    if not is_validated:
        spec = validate(spec, StoreWorkspace(state.store()), with_model=False)
    return client.submit(state.store(), spec, own_code.plugins())


def launcher(kind: str, label: str) -> None:
    launcher_of(partial(_drafted, kind), kind, label)


def launcher_of(values: Callable[[], dict[str, Any]], kind: str, label: str) -> None:
    """Checks a spec, and shows either what is wrong with it or its cost."""
    spec = None
    with st.container():
        with state.editing(""):
            own_code.offered_methods()
        try:
            drafted = load_spec(values())
            rights.check_allowed(drafted.to_dict())
            drafted = (
                Spec.parse(own_code.ask("validate", drafted))
                if needs_torch(drafted)
                else validate(drafted, StoreWorkspace(state.store()))
            )
            if cost_line(drafted, state.store()) > MOST_SECONDS and rights.is_visitor():
                raise InputError(f"In a classroom, a run is stopped after {duration(MOST_SECONDS)}. Ask for less.")
            spec = drafted
        except Ambiguous as doubt:
            forms.ask(doubt, kind)
        except InputError as error:
            st.error(plain(error))
    pressed = st.button(label, type="primary", icon=":material/play_arrow:", disabled=not spec, key=f"launch/{kind}")
    if pressed and spec:
        launch(spec, is_validated=True)


def device_line() -> None:
    if report := device_report(state.store()):
        st.caption(f":material/memory: Runs on **{plain(report.name)}**")
        if report.warning:
            st.warning(plain(report.warning))
    else:
        _await_device(":material/memory: Looking for a GPU…")


def _drafted(kind: str) -> dict[str, Any]:
    """Without the tables of other kinds, whose mistakes should not block this one."""
    values = {**state.draft(), "kind": kind}
    if not any(values["forget"].get(form) for form in ForgetSpec.forms):
        raise InputError("Nothing is chosen to be forgotten yet. Choose it on Setup.")
    if values["model"].get("checkpoint") == "":
        raise InputError("The original is to come from a checkpoint. Give its file on Setup.")
    if kind != "unlearn":  # only Forget has the audit's further settings
        values["audit"] = {"level": values.get("audit", {}).get("level", "quick")} if kind == "compare" else {}
    for table in tables_unused_by(kind):
        values.pop(table, None)
    if not values.get("compare", {}).get("trials"):
        values.pop("tune", None)
    if kind == "compare" or (kind == "explore" and values["method"]["name"] != DEFAULT_METHOD):
        del values["method"]  # looking inside is CUPID's first two stages
    return values


def cost_line(spec: Spec, store: Store) -> float:
    """Gives the seconds, or 0 while they are unknown."""
    report = device_report(store)
    if report is None:
        _await_device("Estimating the cost…")
        return 0.0
    device_type = report.type if spec.device == "auto" else spec.device.partition(":")[0]
    cost = estimate(spec, PreviewWorkspace(store), DeviceSpeed(device_type, report.multiply_adds_per_second))
    lines = [f"- {item.label}: {duration(item.seconds) if item.seconds else 'reused'}" for item in cost.items]
    where = report.name if spec.device == "auto" else spec.device
    st.markdown(
        f"Estimated cost: **about {duration(max(1, cost.seconds))}** on {plain(where)}",
        help="\n".join([*lines, "", f"From {cost.basis}."]),
    )
    if spec.kind == "compare":
        st.caption(f"{'. '.join(line[2:] for line in lines)}. {what_seeds_vary(spec)}")
    return cost.seconds


def reserve_polling_place() -> None:
    """A late run of a fragment blanks the whole page if its place is gone, so this one's is the same on every page."""
    st.session_state["polling place"] = st.container()


def _await_device(message: str) -> None:
    st.caption(message)
    if (place := st.session_state.pop("polling place", None)) is not None:
        with place:
            _poll_device()


@st.fragment(run_every=1.0)
@reporting()
def _poll_device() -> None:
    if device_report(state.store()):
        st.rerun()
