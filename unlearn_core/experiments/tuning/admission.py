"""What is settled and checked before a study starts. Free of torch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from unlearn_core.audit.front import shortfall
from unlearn_core.data.dataset import SampleSet
from unlearn_core.data.sources import require_known
from unlearn_core.errors import InputError, suggest
from unlearn_core.experiments.tuning.planning import fixed_trials, planned_count
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.tuning.goals import Requirement
from unlearn_core.spec.tuning.measures import trial_measures
from unlearn_core.spec.tuning.space import knobs_of, settled_space
from unlearn_core.spec.tuning.table import MOST_TRIALS, Search, TuneSpec


def admit_study(tune: TuneSpec, subject: Spec, read: Callable[[], SampleSet]) -> Spec:
    """`subject` is admitted. The study comes back with its goal and its space written out."""
    if subject.kind == "unlearn" and "checkpoint" in subject.method.needs:
        raise InputError("method.name: a checkpoint has no settings to tune. Choose another method.")
    if subject.source_free.weights:
        raise InputError("source_free.weights: a head of your own comes without data to judge trials by.")
    if tune.classes and (subject.kind != "unlearn" or subject.is_on_text() or not subject.forget.classes):
        raise InputError("tune.classes: is for a classifier that forgets classes. Leave it out.")
    if not subject.is_on_text() and subject.reads_a_dataset():
        _check_data(tune, read())
    require, objectives = usual_goal(subject, tune.search)
    settled: dict[str, Any] = {"space": settled_space(tune, subject), "objectives": tune.objectives or objectives}
    settled["require"] = [each.text() for each in tune.requirements()] or ([] if tune.objectives else require)
    study = subject.as_study(tune.model_copy(update=settled))
    _check_goal(study, subject)
    if (count := planned_count(study)) > MOST_TRIALS:
        raise InputError(f"tune.space: this grid has {count:,} points, and a study at most {MOST_TRIALS:,} trials.")
    if tune.search not in ("grid", "list") and tune.points and (first := len(fixed_trials(study))) > tune.trials:
        raise InputError(f"tune.trials: tune.points and the spec's own settings already make {first:,}. Raise it.")
    if subject.kind == "unlearn" and "steps" in study.tune.space and dict(subject.method).get("epochs"):
        raise InputError("tune.space.steps: method.epochs is set, and takes its place. Vary 'epochs' instead.")
    return study


def studies_of(comparison: Spec, read: Callable[[], SampleSet]) -> dict[str, Spec]:
    """By label, for each method that has something to tune. They are on seeds that the comparison does not use."""
    count, given = comparison.compare.trials, comparison.tune
    if not count:
        return {}
    tune, later = (
        given.model_copy(update={"trials": count, "confirm": 0}),
        comparison.with_seed_number(comparison.compare.seeds),
    )
    subjects = {
        method.label(): later.with_method(method) for method in comparison.compare.methods if not method.is_control
    }
    return {
        label: admit_study(tune, subject, read)
        for label, subject in subjects.items()
        if "checkpoint" not in subject.method.needs and any(knob.is_usual for knob in knobs_of(subject).values())
    }


def usual_goal(subject: Spec, search: Search) -> tuple[list[str], list[str]]:
    """The requirements and the objectives of a study that names none."""
    if subject.kind != "unlearn":
        attacked = "class_attacked" if subject.continual.listed()[-1].defence else "class_clean"
        pair = {
            "source-free": ["distance_ratio", "retain_accuracy"],
            "certified-stream": ["retain_accuracy", "mean_steps"],
            "certified-scaling": ["ged", "ued"],
            "continual": [attacked, "last_task"],
        }[subject.kind]
        return [], pair if search == "front" else pair[:1]
    if subject.is_on_text():
        need, best = "forget_success >= 0.9", "retain_rouge"
    elif subject.forget.classes:
        need, best = "forget_accuracy <= 0.02", "retain_accuracy"
    else:
        need, best = "retain_accuracy >= original - 0.02", "distance_to_retrained"
    if search != "front":
        return [need], [best]
    first = Requirement.parse(need)
    return [], [f"{'min' if first.at_most else 'max'} {first.key}", best]


def _check_data(tune: TuneSpec, data: SampleSet) -> None:
    if not len(data.splits["val"]):
        raise InputError(
            "data.validation_share: a study chooses on validation data, and there is none. Set it above 0, or name "
            "some in data.validation_ids."
        )
    require_known("tune.classes", tune.classes, data.classes)


def _check_goal(study: Spec, subject: Spec) -> None:
    tune, measures = study.tune, trial_measures(study.to_dict())
    named = [("tune.objectives", aim.key) for aim in tune.aims()]
    for key, name in (*named, *(("tune.require", each.key) for each in tune.requirements())):
        if name not in measures:
            raise InputError(f"{key}: a trial has no measure '{name}'. {suggest(name, measures)}")
    for each in tune.requirements():
        if measures[each.key].is_share and abs(each.offset) > 1:
            raise InputError(
                f"tune.require: {each.key} is a fraction. For {abs(each.offset):g} per cent, add a % sign."
            )
        if each.role == "original" and each.key in ("seconds", "distance_ratio", "mean_steps"):
            raise InputError(f"tune.require: the original has no {each.key}. Give a number.")
        if each.role and subject.kind in ("continual", "certified-scaling"):
            raise InputError(f"tune.require: a {subject.kind} run has no {each.role} model. Give a number.")
    if subject.kind != "unlearn":
        return
    banded = [aim.key for aim in tune.aims() if aim.lower is None and np.isnan(shortfall(aim.key, np.zeros(1), None))]
    needs = dict.fromkeys([*banded, *(each.key for each in tune.requirements() if each.role == "retrained")], 1)
    if "distance_to_retrained" in tune.measured():
        needs["distance_to_retrained"] = 2
    count = subject.references_to_train() + len(subject.reference.checkpoints) + len(subject.language.retrained)
    for name, least in needs.items():
        if count < least:
            raise InputError(f"reference.seeds: the goal holds {name} against retraining. Set this to {least} or more.")
