"""The lessons' runs. They are ordinary runs, found again by their specs."""

from collections.abc import Iterable, Sequence

from unlearn_core.classroom.sharing import shared_run
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.home import Store
from unlearn_core.store.requests import LESSONS
from unlearn_core.store.runs import Launch
from unlearn_core.worker.environment import job_variables


def queue(store: Store, specs: Iterable[Spec], plugins: Sequence[str] = ()) -> None:
    """Those that are neither finished nor under way."""
    for spec in specs:
        shared_run(store, spec, Launch(job_variables(), list(plugins), asker=LESSONS))
