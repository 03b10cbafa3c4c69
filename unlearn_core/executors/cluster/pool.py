"""Ray as an executor, started on this machine or joined for the length of one run.

There is a worker for each GPU, or else as many as the CPUs allow. A lost worker's task is run again.
"""

import logging
import os
import secrets
import socket
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import count
from typing import Any, TypeVar
from unittest import mock

import ray
import torch
from ray._private import node, ray_constants
from ray.exceptions import RayError, RayTaskError

from unlearn_core.errors import InputError, RunError
from unlearn_core.executors.cluster.address import LOCAL, host_and_port
from unlearn_core.executors.cluster.worker import RayWorker, code_version
from unlearn_core.executors.executor import SharedInputs, WorkItem
from unlearn_core.monitor import Monitor
from unlearn_core.spec.plugin_loading import plugin_sources

T = TypeVar("T")

_ATTEMPTS = 3
_POLL_SECONDS, _PARTING_SECONDS, _POLLS_BEFORE_SAYING = 0.3, 2, 100
# Each holds a copy of PyTorch and of the data.
_MOST_WORKERS = 64


class RayPool:
    is_remote = True

    def __init__(self, device_type: str, on_retry: Callable[[], None]) -> None:
        self.device_type, self._on_retry = device_type, on_retry
        # Sums over other numbers of threads round otherwise, and training would magnify that.
        self._threads = torch.get_num_threads()
        cores = [int(each["Resources"].get("CPU", 0)) for each in ray.nodes() if each["Alive"]]
        self._cores = max(1, min(self._threads, max(cores)))
        self._numbers, self._failed_starts, self._empty_polls = count(), 0, 0
        self._starting: dict[ray.ObjectRef[Any], Any] = {}
        self._doubted: set[ray.ObjectRef[Any]] = set()
        self._idle: list[Any] = []
        self._busy: dict[ray.ObjectRef[Any], tuple[Any, WorkItem[Any]]] = {}

    def results(
        self, shared: SharedInputs, items: Iterable[WorkItem[T]], monitor: Monitor, here: Any = None
    ) -> Generator[tuple[int, T], None, None]:
        sent = next(self._numbers), partial(ray.get, ray.put(shared))
        fresh, waiting, losses = iter(items), deque[WorkItem[T]](), Counter[int]()
        try:
            while True:
                self._start(waiting, fresh, sent)
                if not self._busy and not waiting:
                    return
                for reference in self._finished(monitor):
                    worker, item = self._busy.pop(reference)
                    try:
                        value = ray.get(reference)
                    except RayTaskError as error:  # the task's own, which another worker would meet too
                        self._idle.append(worker)
                        raise error.cause from None
                    except RayError as error:
                        ray.kill(worker)
                        losses[item.number] += 1
                        if losses[item.number] == _ATTEMPTS:
                            raise RunError(f"--ray: {_ATTEMPTS} workers were lost on one task. {error}") from None
                        waiting.append(item)
                        self._on_retry()
                        self._ping_idle_workers()
                    else:
                        self._idle.append(worker)
                        yield item.number, value
        finally:
            while self._busy:
                ray.kill(self._busy.popitem()[1][0])

    def close(self) -> None:
        with suppress(RayError):
            if closing := [worker.finish.remote() for worker in self._idle]:
                ray.wait(closing, num_returns=len(closing), timeout=_PARTING_SECONDS)
            for worker in (*self._idle, *self._starting.values()):
                ray.kill(worker)

    def _start(self, waiting: deque[WorkItem[T]], fresh: Iterator[WorkItem[T]], sent: tuple[Any, ...]) -> None:
        """A task is drawn ahead of the workers only while none works, to learn whether any is needed."""
        while self._idle or not (self._busy or waiting):
            if (item := waiting.popleft() if waiting else next(fresh, None)) is None:
                return
            if self._idle:
                worker = self._idle.pop()
                self._busy[worker.work.remote(*sent, item.function, item.arguments)] = worker, item
            else:
                waiting.append(item)

    def _finished(self, monitor: Monitor) -> list["ray.ObjectRef[Any]"]:
        self._add_workers()
        ready, _ = ray.wait([*self._busy, *self._starting], timeout=_POLL_SECONDS)
        self._empty_polls = 0 if ready or self._busy else self._empty_polls + 1
        if self._empty_polls == _POLLS_BEFORE_SAYING:
            monitor.begin("Waiting for Ray to have room for a worker", 1)
        monitor.advance(0)
        for reference in self._starting.keys() & ready:
            self._accept(reference)
        return list(self._busy.keys() & ready)

    def _add_workers(self) -> None:
        """Up to what the living nodes have room for. With none left, one waits for a node to join."""
        nodes = [each["Resources"] for each in ray.nodes() if each["Alive"]]
        on_cards = self.device_type == "cuda"
        room = sum(int(each.get("GPU", 0) if on_cards else each.get("CPU", 0) // self._cores) for each in nodes)
        wanted = 1 if self.device_type == "mps" else min(max(1, room), _MOST_WORKERS)
        needs = {"num_gpus": 1, "num_cpus": 0} if on_cards else {"num_cpus": self._cores}
        for _ in range(wanted - len(self._starting) - len(self._idle) - len(self._busy)):
            worker: Any = ray.remote(RayWorker).options(**needs).remote()
            self._starting[worker.prepare.remote(code_version(), self.device_type, self._threads, plugin_sources())] = (
                worker
            )

    def _ping_idle_workers(self) -> None:
        """They may have been on the lost one's node, and would use up the task's attempts."""
        while self._idle:
            worker = self._idle.pop()
            self._starting[answer := worker.answer.remote()] = worker
            self._doubted.add(answer)

    def _accept(self, reference: "ray.ObjectRef[Any]") -> None:
        worker = self._starting.pop(reference)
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
            self._idle.append(worker)


_ANSWER_SECONDS = 5
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
# Ray reads it once in a process.
_TOKEN = secrets.token_hex(32)
# Ray lowers its workers' priority so far that any other busy program starves them.
AT_USUAL_PRIORITY = {"RAY_worker_niceness": "0"}


@contextmanager
def kept_to_this_machine() -> Iterator[None]:
    """Inside, Ray's processes listen on loopback, and ask no other host for anything.

    Even with the dashboard and usage reports off, a head starts the dashboard's process, which asks cloud providers'
    metadata services where it is. Ray has no switch for that, so the step is left out. `patch` fails if Ray renames it.
    """
    variables = {ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        mock.patch.dict(os.environ, variables),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        mock.patch.object(node.Node, "start_api_server", autospec=True),
    ):
        yield


@contextmanager
def connected(address: str, wanted: str, device: torch.device, on_retry: Callable[[], None]) -> Iterator[RayPool]:
    """`wanted` is the spec's device, and `device` is what that came to here."""
    with ExitStack() as undo:
        if not ray.is_initialized():  # a program of the user's may have connected already
            undo.callback(ray.shutdown)
            _connect(address, undo)
        has_cards = bool(ray.cluster_resources().get("GPU"))
        if wanted.startswith("cuda") and not has_cards:
            raise InputError(f"device: is '{wanted}', and Ray sees no GPU. Set device = 'auto'.")
        # Ray also counts a card that this PyTorch has no kernels for.
        on_cards = has_cards and wanted not in ("cpu", "mps") and (address != LOCAL or device.type == "cuda")
        pool = RayPool("cuda" if on_cards else "mps" if address == LOCAL and device.type == "mps" else "cpu", on_retry)
        undo.callback(pool.close)
        yield pool


def _connect(address: str, undo: ExitStack) -> None:
    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    host, port = ("localhost", 0) if address == LOCAL else host_and_port(address)
    if host in _LOOPBACK:
        undo.enter_context(kept_to_this_machine())
    try:
        if address == LOCAL:
            # Other users of this machine can reach loopback too.
            undo.enter_context(mock.patch.dict(os.environ, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=_TOKEN))
            undo.enter_context(mock.patch.dict(os.environ, AT_USUAL_PRIORITY))
            ray.init(LOCAL, include_dashboard=False, **quiet)
        else:
            socket.create_connection((host, port), _ANSWER_SECONDS).close()  # Ray itself would keep trying for minutes
            ray.init(address, **quiet)
    except Exception as error:
        advice = "" if address == LOCAL else " Check that the cluster is up, and that this machine is one of its nodes."
        raise RunError(f"--ray: Ray at '{address}' cannot be used: {str(error).rstrip('.')}.{advice}") from error
