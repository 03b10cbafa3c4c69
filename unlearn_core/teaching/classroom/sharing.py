"""Computing a request once, however many ask for it."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from unlearn_core.errors import InputError, LabError
from unlearn_core.runs.registry import validate
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.home import Store
from unlearn_core.store.requests import request_key
from unlearn_core.store.result import Result
from unlearn_core.store.runs import Launch
from unlearn_core.store.workspace import StoreWorkspace
from unlearn_core.teaching.classroom import limits
from unlearn_core.worker.client import enqueue
from unlearn_core.worker.processes import job_variables

# A room presses the same button at the same moment, each visitor in a thread of one server.
_one_at_a_time = threading.Lock()


def latest_run(store: Store, spec: Spec) -> Result | None:
    """A finished one if there is any, and else the newest, however it is faring."""
    found = []
    for run_id in store.requests.runs_for(request_key(spec.to_dict())):
        with suppress(LabError):  # it is damaged, or was just deleted
            found.append(store.runs.get(run_id))
    return min(found, key=lambda run: (run.status != "done", not run.active), default=None)


def shared_run(
    store: Store,
    spec: Spec,
    launch: Launch,
    before_starting: Callable[[Spec], None] = lambda validated: None,
    name: str = "",
) -> str:
    """The run that serves this request: one that is finished or under way, or else a new one."""
    with _one_at_a_time:
        run_id, forms = _serving(store, spec), [spec]
        if run_id is None:  # the same request may have come with its defaults spelt out
            forms.append(validated := validate(spec, StoreWorkspace(store), with_model=False))
            if (run_id := _serving(store, validated)) is None:
                before_starting(validated)
                run_id = enqueue(store, validated, launch, name)
        for form in forms:
            store.requests.add(request_key(form.to_dict()), launch.asker, run_id)
        return run_id


def submit_for_visitor(store: Store, spec: Spec, visitor: str, plugins: Sequence[str] = (), name: str = "") -> str:
    def before_starting(validated: Spec) -> None:
        limits.check(validated.to_dict())  # with what it inherits
        check_share(store, visitor)

    limits.check(spec.to_dict())
    launch = Launch(job_variables(), list(plugins), asker=visitor, most_seconds=limits.MOST_SECONDS)
    return shared_run(store, spec, launch, before_starting, name)


def check_share(store: Store, visitor: str) -> None:
    queue, started = store.runs.work(), store.requests.started_for(visitor)
    if sum(work.id in started for work in queue) >= limits.MOST_ACTIVE_EACH:
        raise InputError(
            f"You have {limits.MOST_ACTIVE_EACH} runs under way, which is a visitor's share. Wait for one to end."
        )
    # One that others asked for too cannot be deleted, so it does not count.
    if sum(store.requests.askers_of(run_id) == {visitor} for run_id in started) >= limits.MOST_KEPT_EACH:
        raise InputError(f"You have {limits.MOST_KEPT_EACH} runs, which is a visitor's share. Delete one on Runs.")
    if len(queue) >= limits.MOST_ACTIVE:
        raise InputError(f"The room has {limits.MOST_ACTIVE} runs waiting. Try again when some have finished.")


def _serving(store: Store, spec: Spec) -> str | None:
    ending, run = {work.id for work in store.runs.work() if work.cancel_requested}, latest_run(store, spec)
    return run.id if run and (run.status == "done" or (run.active and run.id not in ending)) else None
