"""Runs inside a run. They are carried out in their parent's process."""

from collections.abc import Callable
from contextlib import suppress

from unlearn_core.errors import LabError
from unlearn_core.experiments.admission import run_name
from unlearn_core.experiments.ending import recording
from unlearn_core.experiments.recorder import Recorder
from unlearn_core.monitor import Relay
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.stored import with_todays_defaults
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result


def run_child(
    store: Store, parent: Recorder, spec: Spec, conduct: Callable[[Recorder, Spec], None], *, reuse: bool = False
) -> Result:
    """A failure is recorded with the child. With `reuse`, a finished child of the same spec stands in for it."""
    runs, values = store.runs, spec.to_dict()
    for earlier in runs.children(parent.run_id) if reuse else ():
        if earlier.status == "done" and with_todays_defaults(earlier.spec) == values:
            return earlier
    with (
        runs.start(values, run_name(spec, store), parent=parent.run_id) as run_id,
        suppress(LabError),
        recording(runs, run_id, Relay(parent)) as recorder,
    ):
        recorder.add(provenance={"plugins": parent.found("provenance").get("plugins", {})})
        conduct(recorder, spec)
    parent.check()  # a cancel of the parent ends the child first
    return runs.get(run_id)
