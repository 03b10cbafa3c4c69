"""This process and some more on the same machine, each with one thread of the CPU.

`multiprocessing` would run the user's script again in each process, and its workers outlive a parent that is killed.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

import torch

from unlearn_core.executors.executor import InProcess, SharedInputs, WorkerContext, WorkItem
from unlearn_core.models.devices import CPU
from unlearn_core.monitor import SILENT, Monitor, Relay
from unlearn_core.paths import PACKAGE
from unlearn_core.store.home import Store
from unlearn_core.store.workspace import StoreWorkspace

T = TypeVar("T")
_POLL_SECONDS = 0.3


class ProcessPool(InProcess):
    """Works in this process and in `helpers` further ones, which share its cache.

    A helper that fails costs only time: this process then does that item itself, and reports any error.
    """

    def __init__(self, workspace: StoreWorkspace, helpers: int) -> None:
        super().__init__(CPU, workspace)
        self._helpers = helpers

    def results(
        self, shared: SharedInputs, items: Iterable[WorkItem[T]], monitor: Monitor, here: Any = None
    ) -> Generator[tuple[int, T], None, None]:
        work = _Work(iter(items))
        here = here or shared(WorkerContext(self._device, self._workspace, Relay(monitor)))
        # Pickled before the threads start, since this one may add to the inputs while it works.
        pickled = pickle.dumps(shared) if self._helpers else b""
        with ExitStack() as helpers:
            for _ in range(self._helpers):
                with suppress(OSError):
                    helpers.enter_context(_helper(self._workspace.store.home, pickled, work))
            while (item := work.take()) or work.unfinished:
                if item:
                    work.finished.put((item.number, item.function(here, *item.arguments)))
                with suppress(Empty):
                    while True:
                        result = work.finished.get(timeout=0 if item else _POLL_SECONDS)
                        work.unfinished.remove(result[0])
                        yield result
                monitor.advance(0)


class _Work(Generic[T]):
    """The items, as this process and each helper's thread take them."""

    def __init__(self, items: Iterator[WorkItem[T]]) -> None:
        self._items, self._lock = items, threading.Lock()
        self.returned: deque[WorkItem[T]] = deque()
        self.unfinished: set[int] = set()
        self.finished: SimpleQueue[tuple[int, T]] = SimpleQueue()

    def take(self) -> WorkItem[T] | None:
        with self._lock:
            if item := self.returned.popleft() if self.returned else next(self._items, None):
                self.unfinished.add(item.number)
            return item


@contextmanager
def _helper(home: Path, shared: bytes, work: _Work[Any]) -> Iterator[None]:
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW
    command, pipe = [sys.executable, "-m", __name__, str(home)], subprocess.PIPE
    process = subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, cwd=PACKAGE.parent, creationflags=flags
    )

    def ask(message: bytes) -> Any:
        assert process.stdin and process.stdout
        process.stdin.write(message)
        process.stdin.flush()
        return pickle.load(process.stdout)

    def feed() -> None:
        item = None
        with suppress(Exception), process:
            ask(shared)  # it takes no item until it is ready
            while item := work.take():
                work.finished.put((item.number, ask(pickle.dumps(item))))
        if item:
            work.returned.append(item)

    feeder = threading.Thread(target=feed, daemon=True)
    feeder.start()
    try:
        yield
    finally:
        process.kill()
        feeder.join()


def _serve(home: str) -> None:
    messages, answers = SimpleQueue[Any](), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not end up among the answers

    def listen() -> None:
        with suppress(Exception):
            while True:
                messages.put(pickle.load(sys.stdin.buffer))
        os._exit(0)  # the pipe closes however the run's process ends

    threading.Thread(target=listen, daemon=True).start()
    torch.set_num_threads(1)
    shared, answer = messages.get()(WorkerContext(CPU, StoreWorkspace(Store(Path(home))), SILENT)), None
    while True:
        pickle.dump(answer, answers)
        answers.flush()
        item = messages.get()
        answer = item.function(shared, *item.arguments)


if __name__ == "__main__":
    try:
        _serve(sys.argv[1])
    finally:
        os._exit(1)  # the listening thread holds a lock that an ordinary exit would wait for
