"""Work that may be done elsewhere: a task names everything that it needs, and gives everything back."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import torch

from unlearn_core.experiments.recorder import Recorder
from unlearn_core.models.architectures import Weights
from unlearn_core.monitor import Monitor, Relay
from unlearn_core.store.cache import StageCache
from unlearn_core.store.home import Store
from unlearn_core.wording import counted

T = TypeVar("T")


@dataclass(frozen=True)
class Site:
    """Where a task runs. On another machine, the store is an empty one of the worker's own."""

    device: torch.device
    store: Store
    monitor: Monitor


class Kit(Protocol):
    """What many tasks share, such as a dataset. It travels once, and is opened once at each site."""

    def open(self, site: Site) -> Any: ...


@dataclass(frozen=True, eq=False)
class Task(Generic[T]):
    number: int
    function: Callable[..., T]  # of the opened kit, and then the arguments
    arguments: tuple[Any, ...]


class Executor(Protocol):
    is_remote: bool
    device_type: str

    def results(self, kit: Kit, tasks: Iterable[Task[T]], monitor: Monitor) -> Iterator[tuple[int, T]]:
        """Each task's number and result, as they finish. A task is drawn only when there is room to start it."""


class Station(NamedTuple):
    """Where a run is carried out, which every kind of bench is set up at."""

    device: torch.device
    store: Store
    recorder: Recorder
    executor: Executor


class InProcess:
    is_remote = False

    def __init__(self, device: torch.device, store: Store) -> None:
        self._device, self._store, self.device_type = device, store, device.type

    def results(self, kit: Kit, tasks: Iterable[Task[T]], monitor: Monitor) -> Iterator[tuple[int, T]]:
        opened = None
        for task in tasks:
            opened = opened or kit.open(Site(self._device, self._store, Relay(monitor)))
            yield task.number, task.function(opened, *task.arguments)


class _HasKey(Protocol):
    @property
    def key(self) -> str: ...


Keyed = TypeVar("Keyed", bound=_HasKey)


def train_elsewhere(
    executor: Executor,
    kit: Kit,
    train: Callable[..., tuple[Weights, float]],
    trainings: Iterable[Keyed],
    cache_of: Callable[[Keyed], StageCache],
    monitor: Monitor,
) -> set[str]:
    """Fills the cache with those of `trainings` that it lacks, and gives their keys.

    In this process there is nothing to gain, so each model is left until it is wanted.
    """
    missing = list({it.key: it for it in trainings if executor.is_remote and not cache_of(it).has(it.key)}.values())
    if missing:
        monitor.begin(f"Training {counted(len(missing), 'model')} on Ray", len(missing))
        tasks = (Task(number, train, (training,)) for number, training in enumerate(missing))
        for number, trained in executor.results(kit, tasks, monitor):
            training = missing[number]
            cache_of(training).costed_arrays(training.key, lambda: trained, monitor)  # noqa: B023 (called at once)
            monitor.advance()
    return {training.key for training in missing}
