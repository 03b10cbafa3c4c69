"""What every kind of trial has in common: it is run on some cases, and its figures are their mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from unlearn_core.errors import Cancelled, LabError
from unlearn_core.experiments.executor import Site
from unlearn_core.experiments.tuning.judging import mean_reading
from unlearn_core.experiments.tuning.planning import Settings
from unlearn_core.models.devices import is_out_of_memory
from unlearn_core.spec.plugin_loading import failure_in
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.tuning.space import with_settings
from unlearn_core.spec.tuning.table import TuneSpec
from unlearn_core.store.trials import Reading, State, Trial


class Arena(Protocol):
    def attempt(self, spec: Spec, tune: TuneSpec) -> tuple[Reading, str]:
        """The figures on validation data, and why it was cut short, if it was."""


class Case(Protocol):
    """One seed and one request, with all that its trials share. It can travel to another machine."""

    @property
    def spec(self) -> Spec: ...

    @property
    def ground(self) -> str:
        """Changes with the data and the request."""

    @property
    def models(self) -> str:
        """Changes with the models that were trained for it, which another device does not give to the bit."""

    def open(self, site: Site) -> Arena: ...


@dataclass(frozen=True, eq=False)
class Cases:
    each: Sequence[Case]

    def open(self, site: Site) -> list[tuple[Spec, Arena]]:
        return [(case.spec, case.open(site)) for case in self.each]


def run_trial(arenas: Sequence[tuple[Spec, Arena]], number: int, settings: Settings, tune: TuneSpec) -> Trial:
    """Whatever these settings lead to, short of a fault of the machine, fails the trial and not the study."""
    readings, pruned = [], ""
    try:
        for spec, arena in arenas:
            reading, pruned = arena.attempt(with_settings(spec, settings), tune)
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
    return Trial(number=number, settings=settings, state=state, reason=pruned, **dict(mean_reading(readings)))
