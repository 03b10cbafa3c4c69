"""The kinds `unlearn` and `explore`, for any modality, and `suspects`. Free of torch."""

from typing import TYPE_CHECKING

from unlearn_core.problems.modality import FORGETTING, DeviceSpeed, Estimate, Item, Workspace
from unlearn_core.problems.registry import modality_of
from unlearn_core.runs.kind import RunKind
from unlearn_core.spec.kinds import KIND_SCHEMAS
from unlearn_core.spec.run_spec import Spec

if TYPE_CHECKING:
    from unlearn_core.runs.context import RunContext
    from unlearn_core.runs.tune.trials import TrialCase


class UnlearnKind(RunKind):
    schema = KIND_SCHEMAS["unlearn"]

    def validate(self, spec: Spec, workspace: Workspace) -> Spec:
        return modality_of(spec).validate(spec, workspace)

    def estimate(self, spec: Spec, workspace: Workspace, device: DeviceSpeed) -> Estimate:
        return modality_of(spec).estimate(spec, workspace, device)

    def run(self, spec: Spec, context: "RunContext") -> None:
        from unlearn_core.runs.unlearn.run import run_unlearning

        run_unlearning(spec, context)

    def trial_case(self, spec: Spec, context: "RunContext") -> "TrialCase":
        from unlearn_core.runs.unlearn.trials import method_case

        return method_case(spec, context)

    def trial_costs(self, run: Estimate) -> tuple[list[Item], list[Item]]:
        own = [item for item in run.items if item.label == FORGETTING]
        return [
            item for item in run.items if item not in own and not item.label.startswith(("Audit", "Train and unlearn"))
        ], own


class ExploreKind(UnlearnKind):
    schema = KIND_SCHEMAS["explore"]

    def run(self, spec: Spec, context: "RunContext") -> None:
        from unlearn_core.runs.unlearn.run import run_exploration

        run_exploration(spec, context)


class SuspectsKind(UnlearnKind):
    schema = KIND_SCHEMAS["suspects"]

    def run(self, spec: Spec, context: "RunContext") -> None:
        from unlearn_core.runs.unlearn.run import run_search

        run_search(spec, context)
