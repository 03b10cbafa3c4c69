"""What every kind of run provides. Free of torch: a kind's `run` imports what it needs."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from unlearn_core.problems.modality import DeviceSpeed, Estimate, Item, Workspace
from unlearn_core.problems.registry import modality_of
from unlearn_core.spec.kinds import KindSchema
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.files import Folder
from unlearn_core.store.result import Result
from unlearn_core.store.trials import TrialMetrics

if TYPE_CHECKING:
    from unlearn_core.runs.context import RunContext
    from unlearn_core.runs.tune.trials import TrialCase


class RunKind(ABC):
    """A value of a spec's `kind`. Register one with `register_kind`.

    The methods about trials matter only if `schema.tuning` is set.
    """

    schema: KindSchema

    @abstractmethod
    def validate(self, spec: Spec, workspace: Workspace) -> Spec:
        """Checks the spec against its data, and returns it with every default settled. Raises `InputError`."""

    @abstractmethod
    def estimate(self, spec: Spec, workspace: Workspace, device: DeviceSpeed) -> Estimate:
        """What a validated spec will cost."""

    @abstractmethod
    def run(self, spec: Spec, context: "RunContext") -> None:
        """Carries out a validated spec, and gives its findings to `context.recorder`."""

    def has_own_model(self, spec: Spec) -> bool:
        """Whether the spec has a model that it takes torch to check."""
        return modality_of(spec).has_own_model(spec)

    def trial_case(self, spec: Spec, context: "RunContext") -> "TrialCase":
        """What a study's trials share on one seed. Unless this is overridden, each trial is a whole run."""
        from unlearn_core.runs.tune.whole_runs import whole_run_case

        return whole_run_case(spec, context)

    def trial_costs(self, run: Estimate) -> tuple[list[Item], list[Item]]:
        """Divide one run's steps into those that a study's trials share, and those that each trial repeats."""
        return [], run.items

    def trial_metrics(self, run: Result, files: Folder) -> TrialMetrics:
        """A finished run's metrics, as a study's goal is held against them."""
        own = {key: run.summary[key] for key in self.schema.trial_measures(run.spec) if key in run.summary}
        return TrialMetrics(
            metrics={**run.metrics["unlearned"], **own, "seconds": run.seconds["unlearn"]},
            original=run.metrics["original"],
            references=[{**entry, "seconds": run.seconds["retrain"]} for entry in run.references],
        )
