"""The kind `tune`: what is settled and checked before a study starts, and what it will cost. Free of torch."""

from typing import TYPE_CHECKING, Any

import numpy as np

from unlearn_core.errors import InputError, suggest
from unlearn_core.evaluation.front import shortfall
from unlearn_core.problems.modality import DeviceSpeed, Estimate, Item, Workspace
from unlearn_core.problems.registry import modality_of
from unlearn_core.runs.kind import RunKind
from unlearn_core.runs.registry import kind_named
from unlearn_core.runs.tune.planning import as_trial, fixed_trials, planned_count
from unlearn_core.spec.kinds import KIND_SCHEMAS, trial_measures
from unlearn_core.spec.loading import apply_overrides
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.tuning.space import settled_space
from unlearn_core.spec.tuning.table import MOST_TRIALS, TuneSpec
from unlearn_core.wording import counted

if TYPE_CHECKING:
    from unlearn_core.runs.context import RunContext


class TuneKind(RunKind):
    schema = KIND_SCHEMAS["tune"]

    def validate(self, spec: Spec, workspace: Workspace) -> Spec:
        tuned = kind_named(spec.base_kind)
        subject = tuned.validate(spec.subject(), workspace)
        for name in spec.tune.classes if subject.model.run else ():  # it may be forgotten already
            tuned.validate(Spec.parse(apply_overrides(subject.to_dict(), {"forget.classes": [name]})), workspace)
        return validate_study(spec.tune, subject, workspace)

    def estimate(self, spec: Spec, workspace: Workspace, device: DeviceSpeed) -> Estimate:
        """Pruning makes it less."""
        tuned, tune, count = kind_named(spec.base_kind), spec.tune, planned_count(spec)
        run, cases = tuned.estimate(as_trial(spec.subject()), workspace, device), tune.seeds * max(1, len(tune.classes))
        shared, repeated = tuned.trial_costs(run)
        items = [Item(item.label, cases * item.seconds) for item in shared]
        items.append(Item(counted(count, "trial"), count * cases * sum(item.seconds for item in repeated)))
        if tune.confirm:
            items.append(Item(counted(tune.confirm, "confirming run"), tune.confirm * run.seconds))
        return Estimate(items, run.measured)

    def run(self, spec: Spec, context: "RunContext") -> None:
        from unlearn_core.runs.tune.run import run_study

        run_study(spec, context)


def validate_study(tune: TuneSpec, subject: Spec, workspace: Workspace) -> Spec:
    """`subject` is the validated run that is tuned. The study is returned with its goal and its space written out."""
    if any("checkpoint" in method.needs for method in subject.methods()):
        raise InputError("method.name: a checkpoint has no settings to tune. Choose another method.")
    if subject.source_free.weights:
        raise InputError("source_free.weights: a head of your own comes without data to judge trials by.")
    if tune.classes and not (subject.methods() and subject.forget.classes):
        raise InputError("tune.classes: is for a classifier that forgets classes. Leave it out.")
    modality_of(subject).check_study(subject, tune.classes, workspace)
    require, objectives = subject.base_schema.usual_goal(subject, is_front=tune.search == "front")
    settled: dict[str, Any] = {"space": settled_space(tune, subject), "objectives": tune.objectives or objectives}
    settled["require"] = [each.text() for each in tune.requirements()] or ([] if tune.objectives else require)
    study = subject.as_study(tune.model_copy(update=settled))
    _check_goal(study := _with_directions(study), subject)
    if (count := planned_count(study)) > MOST_TRIALS:
        raise InputError(f"tune.space: this grid has {count:,} points, and a study at most {MOST_TRIALS:,} trials.")
    if tune.search not in ("grid", "list") and tune.points and (first := len(fixed_trials(study))) > tune.trials:
        raise InputError(f"tune.trials: tune.points and the spec's own settings already make {first:,}. Raise it.")
    if "steps" in study.tune.space and any(dict(method).get("epochs") for method in subject.methods()):
        raise InputError("tune.space.steps: method.epochs is set, and takes its place. Vary 'epochs' instead.")
    return study


def _with_directions(study: Spec) -> Spec:
    """An objective without `min` or `max` aims at the retrained models, unless its measure has an ideal."""
    measures = trial_measures(study.to_dict())
    ideals = (
        measures[aim.key].ideal if aim.lower is None and aim.key in measures else None for aim in study.tune.aims()
    )
    pairs = zip(study.tune.objectives, ideals, strict=True)
    objectives = [text if ideal is None else f"{'max' if ideal else 'min'} {text}" for text, ideal in pairs]
    return study.model_copy(update={"tune": study.tune.model_copy(update={"objectives": objectives})})


def _check_goal(study: Spec, subject: Spec) -> None:
    tune, measures, tuning = study.tune, trial_measures(study.to_dict()), subject.base_schema.tuning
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
        if each.role and tuning and not tuning.has_baselines:
            raise InputError(f"tune.require: a {subject.kind} run has no {each.role} model. Give a number.")
    if not subject.methods():  # the other kinds choose their references themselves
        return
    banded = [aim.key for aim in tune.aims() if aim.lower is None and np.isnan(shortfall(aim.key, np.zeros(1), None))]
    needs = dict.fromkeys([*banded, *(each.key for each in tune.requirements() if each.role == "retrained")], 1)
    if "distance_to_retrained" in tune.measured():
        needs["distance_to_retrained"] = 2
    count = subject.references_to_train() + len(subject.reference.checkpoints) + len(subject.language.retrained)
    for name, least in needs.items():
        if count < least:
            raise InputError(f"reference.seeds: the goal holds {name} against retraining. Set this to {least} or more.")
