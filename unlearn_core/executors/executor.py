"""The one interface for work that may be done elsewhere, and the executor that does it in this process."""

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import torch

from unlearn_core.monitor import Monitor, Relay
from unlearn_core.store.workspace import StoreWorkspace

T = TypeVar("T")


@dataclass(frozen=True)
class WorkerContext:
    """What the process that does the work has. On another machine, its workspace starts empty."""

    device: torch.device
    workspace: StoreWorkspace
    monitor: Monitor


# Makes what many work items share, such as a problem. It is pickled once, and called once in each process.
SharedInputs = Callable[[WorkerContext], Any]


@dataclass(frozen=True, eq=False)
class WorkItem(Generic[T]):
    """The call `function(shared, *arguments)`. It names everything that it needs, and returns all that it makes."""

    number: int
    function: Callable[..., T]
    arguments: tuple[Any, ...]


class Executor(Protocol):
    is_remote: bool  # whether it does the work only in other processes, which do not share the run's cache
    device_type: str

    def results(
        self, shared: SharedInputs, items: Iterable[WorkItem[T]], monitor: Monitor, here: Any = None
    ) -> Generator[tuple[int, T], None, None]:
        """Yields each item's number and result, as they finish. An item is drawn only when there is room to start it.

        `here` is what `shared` makes, if this process has it already.
        """


class InProcess:
    """Does the items in turn."""

    is_remote = False

    def __init__(self, device: torch.device, workspace: StoreWorkspace) -> None:
        self._device, self._workspace, self.device_type = device, workspace, device.type

    def results(
        self, shared: SharedInputs, items: Iterable[WorkItem[T]], monitor: Monitor, here: Any = None
    ) -> Generator[tuple[int, T], None, None]:
        for item in items:
            here = here or shared(WorkerContext(self._device, self._workspace, Relay(monitor)))
            yield item.number, item.function(here, *item.arguments)
