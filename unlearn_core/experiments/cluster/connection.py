"""Starting Ray on this machine, or joining a cluster, for the length of one run."""

import logging
import os
import secrets
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import ray
import torch
from ray._private import node, ray_constants

from unlearn_core.errors import InputError, RunError
from unlearn_core.experiments.cluster.address import LOCAL, host_and_port
from unlearn_core.experiments.cluster.pool import Pool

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
def connected(address: str, wanted: str, device: torch.device, on_retry: Callable[[], None]) -> Iterator[Pool]:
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
        pool = Pool("cuda" if on_cards else "mps" if address == LOCAL and device.type == "mps" else "cpu", on_retry)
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
