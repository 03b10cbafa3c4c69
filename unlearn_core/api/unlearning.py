"""Unlearning for a model and data of one's own, with no spec and no store."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from unlearn_core.api.given_method import check_given, chosen_method, retrained
from unlearn_core.api.given_problem import MOST_MEASURED, GivenProblem, RequestKind
from unlearn_core.api.given_recipe import training_setup_for
from unlearn_core.api.in_memory import evaluated, spec_in_memory
from unlearn_core.api.repairing import repair
from unlearn_core.api.unlearned import Unlearned
from unlearn_core.errors import InputError
from unlearn_core.evaluation.membership import matching
from unlearn_core.evaluation.outcome import (
    EXACT,
    Check,
    Drift,
    Outcome,
    class_gone,
    clear_loss,
    retained_change,
    samples_gone,
    with_drift,
)
from unlearn_core.methods.classifiers import Predictions, leak_of
from unlearn_core.methods.goal import Goal
from unlearn_core.methods.job import Preparation
from unlearn_core.methods.loop import Stepped, controller_target, make_job, prepare, run_steps
from unlearn_core.models.adapter.data import UserData
from unlearn_core.models.adapter.network import with_weights_of
from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Examples
from unlearn_core.models.task import Classification, labels_of, score
from unlearn_core.monitor import TerminalMonitor
from unlearn_core.runs.inspections.reopening import ReopenedRun
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.method_settings import MethodSettings
from unlearn_core.spec.sections import ForgetSpec, Reason
from unlearn_core.wording import some_of

_TAKEN_FOR_A_CLASS = (
    "With no retain and no validation data, the aim was to get the forgotten data wrong, as for a class."
)


def unlearn(
    model: nn.Module,
    forget: UserData,
    retain: UserData | None = None,
    *,
    method: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    validation: UserData | None = None,
    request: RequestKind | None = None,
    recipe: Mapping[str, Any] | None = None,
    reason: Reason = "erasure",
    labels: Sequence[int] | None = None,
) -> Unlearned:
    """Make a copy of a classifier forget `forget`, on the model's own device. The model itself is not changed.

    Args:
        forget, retain, validation: `(inputs, labels)`, a `Dataset` or a `DataLoader`, as docs/python.md describes.
            `retain` is the rest of the training data, and `validation` is data that the model never saw.
        method, settings: Unset, the method is `auto` for samples. For classes it depends on the model and the
            data, as docs/python.md describes.
        request: Unset, it is for samples if `retain` has a class of `forget`, or if there is `validation` alone.
        recipe: How the model was trained, with the keys of a spec's `[recipe]`. `start` may also be the module or
            the state dict that a fine-tuned model started from.
        reason: `bad-data` says that `forget` is the known part of some bad data. `shortcut` removes a shortcut, and
            `forget` is then all the training data. docs/repair.md describes both.
        labels: For bad data, a corrected label for each sample of `forget`, or -1 to leave that sample out.

    Returns:
        The unlearned copy as `model`, with the measured `outcome`, the method's `traces`, a table and figures.

    Raises:
        InputError: if the input is wrong, or if the request lacks data that the method needs.

    >>> model = nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Linear(16, 3))
    >>> inputs = torch.randn(40, 4)
    >>> result = unlearn(model, (inputs, model(inputs).argmax(1)), settings={"learning_rate": 0.01})
    >>> result.traces["forget_loss"][-1] > result.traces["forget_loss"][0]
    True
    """
    if settings is not None and not isinstance(settings, Mapping):
        raise InputError(f"settings: expected a dict, not {type(settings).__name__}.")
    if ForgetSpec.parse({"reason": reason}).reason != "bad-data" and labels is not None:
        raise InputError('labels: corrects bad data. Pass reason="bad-data", or leave it out.')
    if reason != "erasure":
        if request == "classes":
            raise InputError(f"request: reason={reason!r} keeps every class. Leave it out.")
        parts = {"forget": forget, "retain": retain, "validation": validation}
        return repair(model, parts, reason, labels, method, settings or {}, recipe, seed)
    with torch.inference_mode(False), TerminalMonitor() as display:
        given = GivenProblem.of(model, "model", request, forget=forget, retain=retain, validation=validation)
        own, model, data, kind, task = model, given.model, given.examples, given.kind, Classification()
        present = {name: set(each.tolist()) for name, each in given.labels.items()}
        is_fine_tuned = "retain" in data and (recipe or {}).get("start", "random") != "random"
        has_other_classes = "retain" in data and not present["retain"] & present["forget"]
        chosen = chosen_method(
            own, kind, method, settings or {}, is_fine_tuned=is_fine_tuned, has_other_classes=has_other_classes
        )
        goal = _goal(model, data) if kind == "samples" else Goal()
        training = data.get("retain", data["forget"])
        training_setup = training_setup_for(recipe, model, training, len(given.classes))
        check_given(chosen, kind, data, goal, training_setup)
        warnings = given.check_apart("forget", "retain") if "retain" in chosen.needs else []
        # The retained classes are those that the request leaves some data of.
        lost = present["forget"] - (present.get("retain", present["forget"]) if kind == "samples" else set())
        kept = {name: _without(data[name], lost) for name in data if name != "forget"}
        job = make_job(
            model,
            task,
            chosen,
            data["forget"],
            data.get("retain"),
            goal=goal,
            seed=derive_seed(seed, "method"),
            validation=kept.get("validation"),
            training_setup=training_setup,
            retrain=partial(retrained, model, training, training_setup, display),
            monitor=display,
        )
        stepped = run_steps(job, preparation := prepare(job))
        if kind == "classes" and present["forget"] & present.get("retain", set()):
            stepped.notes.exact = False  # it has learnt those classes again
        if stepped.notes.account and training_setup.carried_over:
            warnings.append(f"These stay as the original had them: {some_of(training_setup.carried_over, 5)}.")
        stepped = replace(stepped, warnings=[*warnings, *stepped.warnings])
        outcome, accuracies = _judged(given, stepped, chosen, kept)
        is_assumed = request is None and len(data) == 1
        return Unlearned(
            outcome.sentence + f" {_TAKEN_FOR_A_CLASS}" * is_assumed,
            outcome.forgotten,
            outcome.damaged,
            *accuracies,
            kind,
            chosen.name,
            stepped.notes.account,
            stepped.notes.exact,
            stepped.warnings,
            stepped.seconds,
            with_weights_of(stepped.model, own),
            stepped.traces,
            chosen.model_dump(exclude_none=True),
            partial(_evaluated, given, stepped, preparation, controller_target(job)),
        )


def _evaluated(
    given: GivenProblem, stepped: Stepped, preparation: Preparation, target: float | None, result: Unlearned
) -> ReopenedRun:
    with torch.inference_mode(False), TerminalMonitor() as display:
        problem = given.with_validation_as_test().problem(spec_in_memory(method=result._settings), display, None, None)
        opened = evaluated(problem, given.model, stepped, [], preparation, f"Unlearning by {result.method}")
    said = {"outcome": result.outcome, "forgotten": result.forgotten, "damaged": result.damaged}
    opened.result.summary.update(said, forget_target=target)
    return opened


def _goal(model: nn.Module, data: Mapping[str, Examples]) -> Goal:
    """Validation data is weighted to the forget set's mix of classes."""
    if "validation" not in data:
        return Goal(of_samples=True)
    likeness = matching(labels_of(data["forget"]), labels_of(data["validation"]))[1]
    losses = score(Classification(), model, data["validation"]).losses.numpy()
    return Goal(of_samples=True, unseen_loss=float(np.average(losses, weights=likeness)) if likeness.any() else None)


def _without(examples: Examples, classes: set[int]) -> Examples:
    return examples.subset(np.flatnonzero(~np.isin(labels_of(examples), list(classes)))) if classes else examples


def _judged(
    given: GivenProblem, stepped: Stepped, chosen: MethodSettings, kept: Mapping[str, Examples]
) -> tuple[Outcome, tuple[float | None, float | None]]:
    """Also gives the retained accuracy before and after."""
    original, kind, data = given.model, given.kind, given.examples

    def answers(examples: Examples) -> list[Predictions]:
        some = examples.sample(MOST_MEASURED, torch.Generator(CPU).manual_seed(0))
        return [Predictions.of(model, some) for model in (original, stepped.model)]

    nothing = data["forget"].subset(np.empty(0, np.int64))
    is_unseen = bool(len(kept.get("validation", nothing)))
    forgotten, (before, after) = (
        answers(data["forget"]),
        answers(kept.get("validation" if is_unseen else "retain", nothing)),
    )
    if stepped.notes.exact:
        gone = EXACT
    elif kind == "classes":
        others = data.get("validation", nothing)
        others = others.subset(np.flatnonzero(np.isin(given.labels.get("validation", []), given.labels["forget"])))
        was, now = (float(each.right.mean()) for each in forgotten)
        gone = class_gone(was, now, answers(others)[1].right, chosen, stepped.shortfall)
    else:
        gone = samples_gone(*map(leak_of, forgotten, (before, after) if is_unseen else answers(nothing)))
    what = "retained accuracy" if is_unseen else "accuracy on retained training data"
    intact = retained_change(what, before.right, after.right, before.labels)
    if intact.holds and not is_unseen and kind == "samples" and _may_only_memorise(after, forgotten[1]):
        doubt = f"it gets only {forgotten[1].right.mean():.0%} of the forgotten samples right"
        intact = Check(None, f"{intact.words}, but {doubt}, and damage could not be measured without validation data")
    known = np.unique(np.concatenate(list(given.labels.values())))
    if len(before.labels) and 2 * len(known) < len(given.classes):  # accuracy misses most of what the model can say
        lost = np.unique(given.labels["forget"]).tolist() if kind == "classes" else []
        said = (each.logits.argmax(1).numpy() for each in (before, after))
        intact = with_drift(intact, [Drift.of(next(said), next(said), lost, "retained sample")])
    figures = (float(each.right.mean()) if len(each.labels) else None for each in (before, after))
    return Outcome(gone, intact), (next(figures), next(figures))


def _may_only_memorise(retained: Predictions, forgotten: Predictions) -> bool:
    """The forgotten samples are the only unseen ones at hand. If they fare far worse, training data shows no damage."""
    accuracy = float(retained.right.mean())
    return accuracy - float(forgotten.right.mean()) > 2 * clear_loss(accuracy, len(forgotten.labels))
