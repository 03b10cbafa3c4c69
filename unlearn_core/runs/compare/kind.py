"""The kind `compare`, for any modality. Free of torch."""

from dataclasses import replace
from typing import TYPE_CHECKING

from unlearn_core.problems.modality import DeviceSpeed, Estimate, Item, Workspace
from unlearn_core.problems.registry import modality_of
from unlearn_core.runs.kind import RunKind
from unlearn_core.runs.registry import estimate
from unlearn_core.runs.tune.kind import validate_study
from unlearn_core.spec.kinds import KIND_SCHEMAS
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.tuning.space import hyperparameters_of

if TYPE_CHECKING:
    from unlearn_core.runs.context import RunContext


class CompareKind(RunKind):
    schema = KIND_SCHEMAS["compare"]

    def validate(self, spec: Spec, workspace: Workspace) -> Spec:
        spec = modality_of(spec).validate(spec, workspace)
        studies_of(spec, workspace)
        return spec

    def estimate(self, spec: Spec, workspace: Workspace, device: DeviceSpeed) -> Estimate:
        own = modality_of(spec).estimate(spec, workspace, device)
        seconds = sum(estimate(study, workspace, device).seconds for study in studies_of(spec, workspace).values())
        return replace(own, items=[Item("Tune the methods", seconds), *own.items]) if seconds else own

    def run(self, spec: Spec, context: "RunContext") -> None:
        from unlearn_core.runs.compare.run import run_comparison

        run_comparison(spec, context)


def studies_of(comparison: Spec, workspace: Workspace) -> dict[str, Spec]:
    """Return a study for each method that has something to tune, by label. Their seeds are not the comparison's."""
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
        label: validate_study(tune, subject, workspace)
        for label, subject in subjects.items()
        if "checkpoint" not in subject.method.needs
        and any(hyperparameter.is_usual for hyperparameter in hyperparameters_of(subject).values())
    }
