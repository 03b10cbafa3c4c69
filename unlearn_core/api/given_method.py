"""Choosing and checking a method for a program's own model and data."""

from collections.abc import Mapping
from typing import Any

from torch import nn

from unlearn_core.api.given_problem import RequestKind
from unlearn_core.errors import InputError
from unlearn_core.methods.goal import Goal, check_method
from unlearn_core.methods.job import TrainingSetup
from unlearn_core.models.architectures import weights_of
from unlearn_core.models.examples import Examples
from unlearn_core.models.modes import differentiable
from unlearn_core.models.task import Classification
from unlearn_core.models.training import train
from unlearn_core.monitor import Monitor
from unlearn_core.problems.classification.validation import suggested_for_method
from unlearn_core.spec.method_settings import MethodSettings, Need
from unlearn_core.spec.methods import default_method, methods_for, parse_method
from unlearn_core.spec.model import HUB
from unlearn_core.stages import Arrays

_AS_CLASSES = 'If these are whole classes, to be got wrong, pass request="classes".'


def chosen_method(
    model: nn.Module,
    kind: RequestKind,
    name: str | None,
    settings: Mapping[str, Any],
    reason: str = "erasure",
    *,
    is_fine_tuned: bool = False,
    has_other_classes: bool = False,
) -> MethodSettings:
    """The model gets the method and the settings that a spec would give a network of its kind."""
    published = hasattr(model, "save_pretrained")
    architecture = HUB + type(model).__name__ if published else _flat_architecture(model)
    name = name or default_method(
        of_samples=kind == "samples",
        is_published=published,
        is_fine_tuned=is_fine_tuned,
        may_be_fine_tuned=has_other_classes and architecture is None,
        reason=reason,
    )
    chosen = parse_method({**settings, "name": name})
    if reason not in chosen.reasons:
        suited = ", ".join(methods_for("classifiers", reason))
        raise InputError(f"method: {name} does not work for reason={reason!r}. Choose from: {suited}.")
    rates = (
        suggested_for_method(type(chosen), architecture, is_published_class=published and kind == "classes")
        if architecture
        else {}
    )
    unset = {key: rate for key, rate in rates.items() if key not in chosen.model_fields_set}
    return parse_method(dict(chosen) | unset) if unset else chosen


def _flat_architecture(model: nn.Module) -> str | None:
    """Its kind, by depth, if all its matrices are those of dense layers."""
    matrices = {weight for weight in model.parameters() if weight.ndim > 1}
    dense = {weight for layer in model.modules() if isinstance(layer, nn.Linear) for weight in layer.parameters()}
    return {1: "linear", 2: "one hidden layer"}.get(len(matrices), "mlp") if matrices <= dense else None


def check_given(
    chosen: MethodSettings, kind: RequestKind, data: Mapping[str, Examples], goal: Goal, training_setup: TrainingSetup
) -> None:
    if "retain" in chosen.needs and "retain" not in data:
        other = f" {_AS_CLASSES}" if kind == "samples" else " Or choose another method."
        raise InputError(
            f"retain: {chosen.name} needs retained data. Pass the rest of the training data as retain=(inputs, "
            f"labels).{other}"
        )
    if "retain" in chosen.needs and len(data["retain"]) < 2:
        raise InputError("retain: holds one sample, which is too few to train on.")
    if "recipe" in chosen.needs and not training_setup.is_known:
        raise InputError(f"recipe: {chosen.name} needs the original's training recipe, such as {{'epochs': 30}}.")
    available: list[Need] = ["retain", "recipe", "classes"] if kind == "classes" else ["retain", "recipe"]
    remedy = f'Pass validation=(inputs, labels), or retain with method="auto". {_AS_CLASSES}'
    check_method(chosen, available, has_validation=goal.unseen_loss is not None, remedy=remedy)


def retrained(
    original: nn.Module, retain: Examples, training_setup: TrainingSetup, monitor: Monitor, seed: int
) -> Arrays:
    model = training_setup.new_model(original, seed).to(next(original.parameters()).device)
    with differentiable(model):
        train(model, Classification(), retain, training_setup.recipe, seed, training_setup.augment, monitor)
    return weights_of(model)
