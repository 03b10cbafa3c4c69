"""What `unlearn()` returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NoReturn

from torch import nn

from unlearn_core.api.findings import Findings
from unlearn_core.api.given_problem import RequestKind
from unlearn_core.api.in_memory import scene_of
from unlearn_core.errors import InputError
from unlearn_core.methods.loop import Traces
from unlearn_core.plots.figures.scene import Scene
from unlearn_core.runs.inspections.reopening import ReopenedRun
from unlearn_core.spec.audit import Verdict
from unlearn_core.wording import duration


@dataclass(frozen=True, repr=False, eq=False)
class Unlearned(Findings):
    """What `unlearn()` returns. docs/python.md describes each field."""

    outcome: str
    forgotten: bool | None
    damaged: bool | None
    retain_accuracy_before: float | None
    retain_accuracy_after: float | None
    request: RequestKind
    method: str
    account: str | None
    exact: bool
    warnings: list[str]
    seconds: float
    model: nn.Module
    traces: Traces
    _settings: dict[str, Any]
    _evaluate: Callable[["Unlearned"], ReopenedRun]  # put off until a table or a figure is wanted
    verdict: Verdict | None = None  # of a repair
    added: list[int] = field(default_factory=list)  # positions in `retain` of what `auto` took for bad as well

    def __repr__(self) -> str:
        return f"Unlearned by {self.method}, in {duration(self.seconds)}. {self.outcome}"

    def __getstate__(self) -> dict[str, Any]:
        """A pickle has the model and the findings so far, and none of the data."""
        return {**{each.name: getattr(self, each.name) for each in fields(self)}, "_evaluate": _data_is_gone}

    @cached_property
    def _opened(self) -> ReopenedRun:
        return self._evaluate(self)

    def _scene(self) -> Scene:
        return scene_of(self._opened)

    def _reopened(self) -> ReopenedRun:
        return self._opened


def _data_is_gone(result: Unlearned) -> NoReturn:
    raise InputError("A result that was pickled or copied has no data for tables and figures. Use audit() on it.")
