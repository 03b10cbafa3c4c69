"""The store as a visitor has it: the runs on what comes with the app, of which they can change only their own."""

import re
from collections.abc import Iterable
from itertools import islice

from unlearn_core.errors import InputError
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result
from unlearn_core.store.rows import Headline
from unlearn_core.store.runs import Runs
from unlearn_core.teaching.classroom.limits import is_built_in

# To the last separator of the line, since a folder's name may have spaces.
_PATH = re.compile(r"""(?<![\w/])(?:[A-Za-z]:\\|\\\\|/)[^\n'"]*[/\\][^\s'"]*[^\s'".,:]""")


def without_paths(message: str) -> str:
    return _PATH.sub("a file on the server", message)


class VisitorStore(Store):
    def __init__(self, visitor: str) -> None:
        super().__init__()
        self.runs: VisitorRuns = VisitorRuns(self, visitor)


class VisitorRuns(Runs):
    def __init__(self, store: Store, visitor: str) -> None:
        vars(self).update(vars(store.runs))
        self._all, self._requests, self._visitor = store.runs, store.requests, visitor
        self._is_shown: dict[str, bool] = {}

    def is_own(self, run_id: str) -> bool:
        """A run that serves someone else's request too is theirs as well."""
        return self._requests.askers_of(run_id) == {self._visitor}

    def get(self, run_id: str) -> Result:
        run = self._all.get(run_id)
        if not is_built_in(run.spec):
            raise InputError(f"There is no run '{run_id}' in this classroom.")
        return for_a_visitor(run)

    def newest(self, limit: int = -1, *, children: bool = True) -> list[Result]:
        ids = (run.id for run in self.headlines(children=children))
        return self.several(ids if limit < 0 else islice(ids, limit))

    def headlines(self, *, children: bool = True) -> list[Headline]:
        found = self._all.headlines(children=children)
        unknown = self._all.several(run.id for run in found if run.id not in self._is_shown)
        self._is_shown |= {run.id: is_built_in(run.spec) for run in unknown}
        return [run for run in found if self._is_shown.get(run.id)]

    def several(self, run_ids: Iterable[str]) -> list[Result]:
        return _shown(self._all.several(run_ids))

    def children(self, run_id: str) -> list[Result]:
        return _shown(self._all.children(run_id))

    def cancel(self, run_id: str) -> None:
        self._all.cancel(self._own(run_id, "cancel"))

    def rename(self, run_id: str, name: str) -> None:
        self._all.rename(self._own(run_id, "rename"), name)

    def delete(self, run_id: str) -> None:
        runs = self._all.headlines()
        doomed = {self._own(run_id, "delete"), *(run.id for run in runs if run.parent == run_id)}
        if any(run.builds_on in doomed and not run.parent and not self.is_own(run.id) for run in runs):
            raise InputError("Someone else's run builds on this one, so only the lecturer can delete it.")
        self._all.delete(run_id)

    def _own(self, run_id: str, action: str) -> str:
        if not self.is_own(run_id):
            raise InputError(f"Someone else asked for this run, so only the lecturer can {action} it.")
        return run_id


def _shown(runs: list[Result]) -> list[Result]:
    return [for_a_visitor(run) for run in runs if is_built_in(run.spec)]


def for_a_visitor(run: Result) -> Result:
    """A run notes the paths of all plug-ins that were loaded, even if it used none."""
    error = run.error and without_paths(run.error)
    return run.model_copy(update={"error": error, "provenance": {**run.provenance, "plugins": {}}})
