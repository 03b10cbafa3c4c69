"""Ray's workers as an executor: one for each GPU, or else as many as the CPUs allow. A lost one's task is run again."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, TypeVar

import ray
import torch
from ray.exceptions import RayError, RayTaskError

from unlearn_core.errors import RunError
from unlearn_core.experiments.cluster.hand import Hand, code_version
from unlearn_core.experiments.executor import Kit, Task
from unlearn_core.monitor import Monitor
from unlearn_core.spec.plugin_loading import plugin_sources

T = TypeVar("T")

_ATTEMPTS = 3
_POLL_SECONDS, _PARTING_SECONDS, _POLLS_BEFORE_SAYING = 0.3, 2, 100
# Each holds a copy of PyTorch and of the data.
_MOST_WORKERS = 64


class Pool:
    is_remote = True

    def __init__(self, device_type: str, on_retry: Callable[[], None]) -> None:
        self.device_type, self._on_retry = device_type, on_retry
        # Sums over other numbers of threads round otherwise, and training would magnify that.
        self._threads = torch.get_num_threads()
        cores = [int(each["Resources"].get("CPU", 0)) for each in ray.nodes() if each["Alive"]]
        self._cores = max(1, min(self._threads, max(cores)))
        self._kits, self._failed_starts, self._empty_polls = count(), 0, 0
        self._starting: dict[ray.ObjectRef[Any], Any] = {}
        self._doubted: set[ray.ObjectRef[Any]] = set()
        self._idle: list[Any] = []
        self._busy: dict[ray.ObjectRef[Any], tuple[Any, Task[Any]]] = {}

    def results(self, kit: Kit, tasks: Iterable[Task[T]], monitor: Monitor) -> Iterator[tuple[int, T]]:
        shared = next(self._kits), partial(ray.get, ray.put(kit))
        fresh, waiting, losses = iter(tasks), deque[Task[T]](), Counter[int]()
        try:
            while True:
                self._start(waiting, fresh, shared)
                if not self._busy and not waiting:
                    return
                for reference in self._finished(monitor):
                    hand, task = self._busy.pop(reference)
                    try:
                        value = ray.get(reference)
                    except RayTaskError as error:  # the task's own, which another worker would meet too
                        self._idle.append(hand)
                        raise error.cause from None
                    except RayError as error:
                        ray.kill(hand)
                        losses[task.number] += 1
                        if losses[task.number] == _ATTEMPTS:
                            raise RunError(f"--ray: {_ATTEMPTS} workers were lost on one task. {error}") from None
                        waiting.append(task)
                        self._on_retry()
                        self._doubt_the_idle()
                    else:
                        self._idle.append(hand)
                        yield task.number, value
        finally:
            while self._busy:
                ray.kill(self._busy.popitem()[1][0])

    def close(self) -> None:
        with suppress(RayError):
            if partings := [hand.finish.remote() for hand in self._idle]:
                ray.wait(partings, num_returns=len(partings), timeout=_PARTING_SECONDS)
            for hand in (*self._idle, *self._starting.values()):
                ray.kill(hand)

    def _start(self, waiting: deque[Task[T]], fresh: Iterator[Task[T]], shared: tuple[Any, ...]) -> None:
        """A task is drawn ahead of the workers only while none works, to learn whether any is needed."""
        while self._idle or not (self._busy or waiting):
            if (task := waiting.popleft() if waiting else next(fresh, None)) is None:
                return
            if self._idle:
                hand = self._idle.pop()
                self._busy[hand.work.remote(*shared, task.function, task.arguments)] = hand, task
            else:
                waiting.append(task)

    def _finished(self, monitor: Monitor) -> list["ray.ObjectRef[Any]"]:
        self._hire()
        ready, _ = ray.wait([*self._busy, *self._starting], timeout=_POLL_SECONDS)
        self._empty_polls = 0 if ready or self._busy else self._empty_polls + 1
        if self._empty_polls == _POLLS_BEFORE_SAYING:
            monitor.begin("Waiting for Ray to have room for a worker", 1)
        monitor.advance(0)
        for reference in self._starting.keys() & ready:
            self._welcome(reference)
        return list(self._busy.keys() & ready)

    def _hire(self) -> None:
        """Up to what the living nodes have room for. With none left, one waits for a node to join."""
        nodes = [each["Resources"] for each in ray.nodes() if each["Alive"]]
        on_cards = self.device_type == "cuda"
        room = sum(int(each.get("GPU", 0) if on_cards else each.get("CPU", 0) // self._cores) for each in nodes)
        wanted = 1 if self.device_type == "mps" else min(max(1, room), _MOST_WORKERS)
        needs = {"num_gpus": 1, "num_cpus": 0} if on_cards else {"num_cpus": self._cores}
        for _ in range(wanted - len(self._starting) - len(self._idle) - len(self._busy)):
            hand: Any = ray.remote(Hand).options(**needs).remote()
            self._starting[hand.prepare.remote(code_version(), self.device_type, self._threads, plugin_sources())] = (
                hand
            )

    def _doubt_the_idle(self) -> None:
        """They may have been on the lost one's node, and would use up the task's attempts."""
        while self._idle:
            hand = self._idle.pop()
            self._starting[answer := hand.answer.remote()] = hand
            self._doubted.add(answer)

    def _welcome(self, reference: "ray.ObjectRef[Any]") -> None:
        hand = self._starting.pop(reference)
        try:
            ray.get(reference)
        except RayTaskError as error:
            raise error.cause from None
        except RayError as error:
            self._failed_starts += reference not in self._doubted
            if self._failed_starts >= _ATTEMPTS + len(self._idle) + len(self._busy) + len(self._starting):
                raise RunError(
                    f"--ray: workers cannot start. Is Unlearn Lab installed on every node? {error}"
                ) from None
        else:
            self._failed_starts = 0
            self._idle.append(hand)
