"""Unlearning for a model and data of one's own, with no spec and no store."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from torch import nn

from unlearn_core.api.given_recipe import training_setup_for
from unlearn_core.errors import InputError
from unlearn_core.evaluation.membership import matching
from unlearn_core.evaluation.outcome import EXACT, Check, Outcome, class_gone, clear_loss, retained_change, samples_gone
from unlearn_core.methods.classifiers import Predictions, labels_of, leak_of
from unlearn_core.methods.goal import Goal, check_method
from unlearn_core.methods.job import TrainingSetup
from unlearn_core.methods.loop import Stepped, Traces, make_job, prepare, run_steps
from unlearn_core.models.architectures import weights_of
from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Examples, UserData, as_examples
from unlearn_core.models.logits import restore_outputs
from unlearn_core.models.modes import differentiable, require_model, working_copy
from unlearn_core.models.task import EVALUATION_BATCH, Classification, adopt_classifier, score
from unlearn_core.models.training import train
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.method_settings import MethodSettings, Need
from unlearn_core.spec.methods import default_method, parse_method
from unlearn_core.stages import Arrays
from unlearn_core.wording import counted, some_of

RequestKind = Literal["classes", "samples"]

_MOST_MEASURED = 10_000
_MOSTLY, _MORE_THAN_CHANCE = 0.9, 3
_TAKEN_FOR_A_CLASS = (
    "With no retain and no validation data, the aim was to get the forgotten data wrong, as for a class."
)
_AS_CLASSES = 'If these are whole classes, to be got wrong, pass request="classes".'


@dataclass(frozen=True)
class Unlearned:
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
    model: nn.Module = field(repr=False)
    traces: Traces = field(repr=False)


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
) -> Unlearned:
    """Make a copy of a classifier forget `forget`, on the model's own device. The model itself is not changed.

    Args:
        forget, retain, validation: `(inputs, labels)` or a `Dataset` of such pairs. `retain` is the rest of the
            training data, and `validation` is data that the model never saw.
        method, settings: Unset, the method is `cupid` for classes and `auto` for samples.
        request: Unset, it is for samples if `retain` has a class of `forget`, or if there is `validation` alone.
        recipe: How the model was trained, with the keys of a spec's `[recipe]`. `start` may also be the module or
            the state dict that a fine-tuned model started from.

    Returns:
        The unlearned copy as `model`, with the measured `outcome` and the method's `traces`.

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
    if request not in (None, "classes", "samples"):
        raise InputError(f"request: should be 'classes' or 'samples', not {request!r}.")
    require_model(model)
    like, task = next(model.parameters()), Classification()
    if like.dtype not in (torch.float32, torch.float64):
        raise InputError(f"model: small steps vanish in {like.dtype}. Pass model.float().")
    with torch.inference_mode(False):
        given = {"retain": retain, "validation": validation}
        data = {"forget": as_examples(forget, like, "forget")}
        data |= {name: as_examples(part, like, name) for name, part in given.items() if part is not None}
        model = working_copy(model)
        labels = {name: adopt_classifier(model, examples) for name, examples in data.items()}
        kind = request or _kind_of(labels)
        chosen = parse_method({**(settings or {}), "name": method or default_method(of_samples=kind == "samples")})
        goal = _goal(model, data) if kind == "samples" else Goal()
        training = data.get("retain", data["forget"])
        training_setup = training_setup_for(
            recipe, model, training, task.choices(model, training.at(training.rows[:2]))
        )
        _check(chosen, kind, data, goal, training_setup)
        warnings = _check_apart(data["forget"], training) if "retain" in chosen.needs else []
        # The retained classes are those that the request leaves some data of.
        lost = labels["forget"] - (labels.get("retain", labels["forget"]) if kind == "samples" else set())
        kept = {name: _without(data[name], lost) for name in given if name in data}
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
            retrain=partial(_retrained, model, training, training_setup),
        )
        stepped = run_steps(job, prepare(job))
        if kind == "classes" and labels["forget"] & labels.get("retain", set()):
            stepped.notes.exact = False  # it has learnt those classes again
        if stepped.notes.account and training_setup.carried_over:
            warnings.append(f"These stay as the original had them: {some_of(training_setup.carried_over, 5)}.")
        result = _judged(model, replace(stepped, warnings=[*warnings, *stepped.warnings]), chosen, kind, data, kept)
    restore_outputs(result.model)
    is_assumed = request is None and len(data) == 1
    return replace(result, outcome=f"{result.outcome} {_TAKEN_FOR_A_CLASS}") if is_assumed else result


def _kind_of(labels: Mapping[str, set[int]]) -> RequestKind:
    if "retain" in labels:
        return "samples" if labels["forget"] & labels["retain"] else "classes"
    return "samples" if "validation" in labels else "classes"


def _goal(model: nn.Module, data: Mapping[str, Examples]) -> Goal:
    """Validation data is weighted to the forget set's mix of classes."""
    if "validation" not in data:
        return Goal(of_samples=True)
    likeness = matching(labels_of(data["forget"]), labels_of(data["validation"]))[1]
    losses = score(Classification(), model, data["validation"]).losses.numpy()
    return Goal(of_samples=True, unseen_loss=float(np.average(losses, weights=likeness)) if likeness.any() else None)


def _check(
    chosen: MethodSettings, kind: RequestKind, data: Mapping[str, Examples], goal: Goal, training_setup: TrainingSetup
) -> None:
    if "retain" in chosen.needs and "retain" not in data:
        other = f" {_AS_CLASSES}" if kind == "samples" else " Or choose another method."
        raise InputError(
            f"retain: {chosen.name} needs retained data. Pass the rest of the training data as retain=(inputs, "
            f"labels).{other}"
        )
    if "recipe" in chosen.needs and not training_setup.is_known:
        raise InputError(f"recipe: {chosen.name} needs the original's training recipe, such as {{'epochs': 30}}.")
    available: list[Need] = ["retain", "recipe", "classes"] if kind == "classes" else ["retain", "recipe"]
    remedy = f'Pass validation=(inputs, labels), or retain with method="auto". {_AS_CLASSES}'
    check_method(chosen, available, has_validation=goal.unseen_loss is not None, remedy=remedy)


def _check_apart(forget: Examples, retain: Examples) -> list[str]:
    """It is easy to pass the whole training set as `retain`. Gives a warning if only some samples are in both."""
    if len(retain) < 2:
        raise InputError("retain: holds one sample, which is too few to train on.")
    kept = _fingerprints(retain)
    distinct = set(kept)
    if len(distinct) < len(kept) / 2:  # in data of few possible values, equal samples are different people
        return []
    shared = sum(each in distinct for each in _fingerprints(forget))
    if shared >= _MOSTLY * len(forget) and len(forget) >= _MORE_THAN_CHANCE:
        raise InputError(f"retain: holds {shared:,} of the {len(forget):,} samples of forget. Take them out of it.")
    return [f"retain has copies of {counted(shared, 'forgotten sample')}, which the model still learns."] * bool(shared)


def _fingerprints(examples: Examples) -> list[int]:
    return [
        hash((row.tobytes(), label))
        for batch in examples.batches(EVALUATION_BATCH)
        for row, label in zip(batch.inputs.to(CPU).numpy(), batch.labels.tolist(), strict=True)
    ]


def _without(examples: Examples, classes: set[int]) -> Examples:
    return examples.subset(np.flatnonzero(~np.isin(labels_of(examples), list(classes)))) if classes else examples


def _retrained(original: nn.Module, retain: Examples, training_setup: TrainingSetup, seed: int) -> Arrays:
    model = training_setup.new_model(original, seed).to(next(original.parameters()).device)
    with differentiable(model):
        train(model, Classification(), retain, training_setup.recipe, seed, training_setup.augment)
    return weights_of(model)


def _judged(
    original: nn.Module,
    stepped: Stepped,
    chosen: MethodSettings,
    kind: RequestKind,
    data: Mapping[str, Examples],
    kept: Mapping[str, Examples],
) -> Unlearned:
    def answers(examples: Examples) -> list[Predictions]:
        some = examples.sample(_MOST_MEASURED, torch.Generator(CPU).manual_seed(0))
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
        gone = class_gone(float(forgotten[0].right.mean()), float(forgotten[1].right.mean()), chosen, stepped.shortfall)
    else:
        gone = samples_gone(*map(leak_of, forgotten, (before, after) if is_unseen else answers(nothing)))
    what = "retained accuracy" if is_unseen else "accuracy on retained training data"
    intact = retained_change(what, before.right, after.right, before.labels)
    if intact.holds and not is_unseen and kind == "samples" and _may_only_memorise(after, forgotten[1]):
        doubt = f"it gets only {forgotten[1].right.mean():.0%} of the forgotten samples right"
        intact = Check(None, f"{intact.words}, but {doubt}, and damage could not be measured without validation data")
    outcome = Outcome(gone, intact)
    figures = (float(each.right.mean()) if len(each.labels) else None for each in (before, after))
    return Unlearned(
        outcome.sentence,
        outcome.forgotten,
        outcome.damaged,
        next(figures),
        next(figures),
        kind,
        chosen.name,
        stepped.notes.account,
        stepped.notes.exact,
        stepped.warnings,
        stepped.seconds,
        stepped.model,
        stepped.traces,
    )


def _may_only_memorise(retained: Predictions, forgotten: Predictions) -> bool:
    """The forgotten samples are the only unseen ones at hand. If they fare far worse, training data shows no damage."""
    accuracy = float(retained.right.mean())
    return accuracy - float(forgotten.right.mean()) > 2 * clear_loss(accuracy, len(forgotten.labels))
