"""A run of the store, as Python has it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import PrivateAttr

from unlearn_core.api.findings import Findings, said_of
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result

if TYPE_CHECKING:
    from torch import nn

    from unlearn_core.plots.figures.scene import Scene
    from unlearn_core.runs.inspections.reopening import ReopenedRun


class Run(Result, Findings):
    """What `run` and `load_run` return. docs/reference/measures.md lists its fields."""

    _home: Path = PrivateAttr()

    def model(self, role: str = "unlearned") -> "nn.Module":
        """Return the `unlearned`, the `original` or the first `retrained` model, on the CPU and in eval mode.

        It takes inputs that are scaled as the run's were. For a continual run, name a variant.

        Raises:
            InputError: if the run has no such model, or if its plug-in is not registered.
        """
        from unlearn_core.runs.inspections.exports import stored_model

        return stored_model(Store(self._home), self.id, role)

    def __repr__(self) -> str:
        return "\n".join([f"Run {self.id} ({self.status}): {self.name}", *said_of(self)])

    __str__ = __repr__

    def _scene(self) -> "Scene":
        from unlearn_core.plots.figures.scene import Scene

        return Scene(self, Store(self._home))

    def _reopened(self) -> "ReopenedRun":
        from unlearn_core.runs.inspections.reopening import reopen

        return reopen(Store(self._home), self.id)


def run_in(store: Store, run_id: str) -> Run:
    run = Run.model_construct(**dict(store.runs.get(run_id)))
    run._home = store.home
    return run


def load_run(run_id: str) -> Run:
    """Return a stored run, as `run` does. `run_id` may be the start of its id.

    Raises:
        InputError: if the store has no such run.

    >>> load_run("r3f9a1c2").figure("sharpness")  # doctest: +SKIP
    """
    return run_in(Store(), str(run_id))


def load_model(path: str | os.PathLike[str]) -> "nn.Module":
    """Rebuild a classifier from the file that `unlearn-lab weights` wrote, on the CPU and in eval mode.

    The file's header says how the model's inputs are scaled. A plug-in's architecture has to be registered first.

    Raises:
        InputError: if the file is no such export.

    >>> load_model("unlearned.safetensors")(torch.zeros(1, 3, 28, 28))  # doctest: +SKIP
    """
    from unlearn_core.runs.inspections.exports import exported_model

    return exported_model(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
