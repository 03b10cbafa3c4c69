"""What every kind of trial has in common: it is run on some cases, and its figures are their mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from unlearn_core.errors import Cancelled, LabError
from unlearn_core.executors.executor import WorkerContext
from unlearn_core.models.devices import is_out_of_memory
from unlearn_core.runs.tune.judging import mean_trial_metrics
from unlearn_core.runs.tune.planning import Settings
from unlearn_core.spec.plugin_loading import failure_in
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.tuning.space import with_settings
from unlearn_core.spec.tuning.table import TuneSpec
from unlearn_core.store.trials import State, Trial, TrialMetrics

# Returns one trial's metrics on validation data, and why it was pruned, if it was.
TrialRunner = Callable[[Spec, TuneSpec], tuple[TrialMetrics, str]]


@dataclass(frozen=True, eq=False)
class TrialCase:
    """One seed and one request, with all that its trials share. It is picklable, so it can go to another machine."""

    spec: Spec
    open: Callable[[WorkerContext], TrialRunner]
    data_digest: str  # changes with the data and the request
    models_digest: str = ""  # changes with the models that were trained for it


def open_cases(cases: Sequence[TrialCase], worker: WorkerContext) -> list[tuple[Spec, TrialRunner]]:
    return [(case.spec, case.open(worker)) for case in cases]


def run_trial(runners: Sequence[tuple[Spec, TrialRunner]], number: int, settings: Settings, tune: TuneSpec) -> Trial:
    """Whatever these settings lead to, short of a fault of the machine, fails the trial and not the study."""
    readings, pruned = [], ""
    try:
        for spec, runner in runners:
            reading, pruned = runner(with_settings(spec, settings), tune)
            readings.append(reading)
            if pruned:
                break
    except (Cancelled, OSError):
        raise
    except Exception as error:
        reason = "It ran out of memory." if is_out_of_memory(error) else failure_in(error)
        reason = str(error) if isinstance(error, LabError) else reason
        return Trial(number=number, settings=settings, state="failed", reason=reason)
    state: State = "pruned" if pruned else "complete"
    return Trial(number=number, settings=settings, state=state, reason=pruned, **dict(mean_trial_metrics(readings)))
