"""The full audit for models and data of one's own, with no spec and no store."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn

from unlearn_core.api.findings import Findings, said_of
from unlearn_core.api.given_problem import GivenProblem, Names, RequestKind
from unlearn_core.api.in_memory import evaluated, scene_of, spec_in_memory
from unlearn_core.api.unlearned import Unlearned
from unlearn_core.errors import InputError
from unlearn_core.methods.job import Notes, Preparation
from unlearn_core.methods.loop import Stepped
from unlearn_core.models.adapter.data import UserData
from unlearn_core.monitor import TerminalMonitor
from unlearn_core.plots.figures.scene import Scene
from unlearn_core.runs.inspections.reopening import ReopenedRun
from unlearn_core.spec.audit import Basis, Verdict


class Audit(Findings):
    """What `audit()` returns. docs/python.md describes each attribute."""

    def __init__(self, opened: ReopenedRun, request: RequestKind) -> None:
        self._opened, summary = opened, opened.result.summary
        self.verdict: Verdict = summary["verdict"]
        self.evidence: list[str] = summary["evidence"]
        self.basis: Basis = summary["basis"]
        self.outcome: str = summary["outcome"]
        self.request, self.warnings = request, opened.result.warnings

    def __repr__(self) -> str:
        return said_of(self._opened.result)[-1]

    def _scene(self) -> Scene:
        return scene_of(self._opened)

    def _reopened(self) -> ReopenedRun:
        return self._opened


def audit(
    original: nn.Module,
    unlearned: "nn.Module | Unlearned",
    *,
    forget: UserData,
    retain: UserData | None,
    test: UserData,
    retrained: nn.Module | Iterable[nn.Module] = (),
    people: Names | None = None,
    groups: Names | None = None,
    request: RequestKind | None = None,
    relearning_rate: float = 1e-4,
    seed: int = 0,
) -> Audit:
    """Test whether a classifier has forgotten `forget`, on the original's device. No model is changed.

    Args:
        original, unlearned: The model before and after. `unlearned` may be the result of `unlearn()`.
        forget, retain, test: Data as `unlearn` takes it. `retain` is the rest of the training data. `test` is data that
            no model saw, from the same population as the training data.
        retrained: Models that were trained on `retain` alone. With three or more, the tests take their ranges from
            them. With fewer, they set `forget` against `test`, which can clear samples and people, but not a class.
        people, groups: For `forget`, `test` and perhaps `retain`, a name for each sample in the order of its dataset.
            Give `people` if a person has several samples. Items that are dicts may have `person` and `group` instead.
        request: Unset, it is for samples if `retain` has a class of `forget`.
        relearning_rate: Adam's rate in the tests that train a copy further.

    Returns:
        The `verdict` and its `evidence`, with tables and figures.

    Raises:
        InputError: if a model or the data cannot be used.

    >>> model, inputs = nn.Linear(4, 3), torch.randn(300, 4)
    >>> forget, retain, test = ((part, model(part).argmax(1)) for part in inputs.split(100))
    >>> audit(model, model, forget=forget, retain=retain, test=test).basis
    'permutation'
    """
    if test is None:
        raise InputError("test: an audit needs data that no model saw.")
    done = unlearned if isinstance(unlearned, Unlearned) else None
    models = (
        list(retrained) if isinstance(retrained, Iterable) and not isinstance(retrained, nn.Sequential) else [retrained]
    )
    with torch.inference_mode(False), TerminalMonitor() as display:
        given = GivenProblem.of(original, "original", request, forget=forget, retain=retain, test=test)
        pairs = (("forget", "retain"), ("forget", "test"), ("test", "retain"))
        warnings = [warning for pair in pairs for warning in given.check_apart(*pair)]
        after = given.adopted(done.model if done else unlearned, "unlearned")  # type: ignore[arg-type]
        references = [given.adopted(model, f"retrained[{number}]") for number, model in enumerate(models)]
        method: dict[str, Any] = done._settings if done else {"name": "external", "called": "Unlearned elsewhere"}
        spec = spec_in_memory(seed=seed, method=method, audit={"level": "full", "relearning_rate": relearning_rate})
        notes = Notes(done.exact, done.account) if done else Notes()
        stepped = Stepped(after, done.traces if done else {}, warnings, 0.0, None, notes)
        problem = given.problem(spec, display, people, groups)
        return Audit(evaluated(problem, given.model, stepped, references, Preparation(), "Audit"), given.kind)
