"""`unlearn()` for bad data and for a shortcut. It is judged as a run is, with the validation data as the test data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from unlearn_core.api.given_method import check_given, chosen_method, retrained
from unlearn_core.api.given_problem import GivenProblem
from unlearn_core.api.given_recipe import training_setup_for
from unlearn_core.api.in_memory import evaluated, spec_in_memory
from unlearn_core.api.unlearned import Unlearned
from unlearn_core.data.dataset import Rows
from unlearn_core.data.request import with_corrections
from unlearn_core.errors import InputError
from unlearn_core.methods.goal import Goal
from unlearn_core.methods.loop import make_job, prepare, run_steps
from unlearn_core.models.adapter.data import UserData
from unlearn_core.models.adapter.network import with_weights_of
from unlearn_core.models.devices import clock
from unlearn_core.models.task import Classification
from unlearn_core.monitor import TerminalMonitor
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.sections import Reason


def repair(
    model: nn.Module,
    parts: Mapping[str, UserData | None],
    reason: Reason,
    labels: Sequence[int] | None,
    method: str | None,
    settings: Mapping[str, Any],
    recipe: Mapping[str, Any] | None,
    seed: int,
) -> Unlearned:
    with torch.inference_mode(False), TerminalMonitor() as display:
        given = GivenProblem.of(model, "model", "samples", **parts)
        chosen = chosen_method(model, "samples", method, settings, reason)
        table = chosen.model_dump(exclude_none=True)
        spec = spec_in_memory(method=table, forget={"reason": reason})
        problem = given.with_validation_as_test().problem(spec, display, None, None)
        request = with_corrections(problem.request, _corrected(labels, given.labels["forget"], len(given.classes)))
        problem.request = request
        handed = problem.method_data(given.model, replace(request, retain_validation=request.retain_test))
        retain = handed.retain if reason == "shortcut" or "retain" in given.parts else None
        setup = training_setup_for(recipe, given.model, retain or handed.forget, len(given.classes))
        if "retain" in chosen.needs and not retain:
            raise InputError(f"retain: {chosen.name} needs retained data. Pass the rest of the training data.")
        # A repair needs no loss of unseen data to aim at.
        check_given(chosen, "samples", {"retain": retain} if retain else {}, Goal(unseen_loss=0), setup)
        warnings = given.check_apart("forget", "retain") if reason == "bad-data" else []
        job = make_job(
            given.model,
            Classification(),
            chosen,
            handed.forget,
            retain,
            goal=handed.goal,
            seed=derive_seed(seed, "method"),
            validation=handed.validation,
            training_setup=setup,
            retrain=partial(retrained, given.model, handed.retain, setup, display),
            monitor=display,
        )
        start = clock(problem.device)
        preparation, seconds = prepare(job), clock(problem.device) - start
        stepped = run_steps(job, preparation)
        stepped = replace(stepped, warnings=[*warnings, *stepped.warnings])
        opened = evaluated(problem, given.model, stepped, [], preparation, f"Repair by {chosen.name}")
    summary, metrics, notes = opened.result.summary, opened.result.metrics, stepped.notes
    return Unlearned(
        **{key: summary[key] for key in ("outcome", "forgotten", "damaged", "verdict")},
        retain_accuracy_before=metrics["original"]["retain_accuracy"],
        retain_accuracy_after=metrics["unlearned"]["retain_accuracy"],
        request="samples",
        method=chosen.name,
        account=notes.account,
        exact=notes.exact,
        warnings=stepped.warnings,
        seconds=seconds + stepped.seconds,
        model=with_weights_of(stepped.model, model),
        traces=stepped.traces,
        _settings=table,
        _evaluate=lambda _: opened,
        added=notes.added.positions.tolist() if notes.added else [],
    )


def _corrected(labels: Sequence[int] | None, bad: Rows, classes: int) -> dict[int, int]:
    """The forgotten samples are the problem's first rows."""
    if labels is None:
        return {}
    new = np.asarray(labels.tolist() if hasattr(labels, "tolist") else labels)
    if new.shape != bad.shape or new.dtype.kind not in "iu" or new.min() < -1 or new.max() >= classes:
        raise InputError(f"labels: should have a number from -1 to {classes - 1} for each of the {len(bad):,} samples.")
    if (new == bad).any():
        raise InputError(
            f"labels: sample {int((new == bad).argmax())} has that label already. Pass forget with the labels that the "
            "model was trained on."
        )
    return {row: int(label) for row, label in enumerate(new) if label >= 0}
