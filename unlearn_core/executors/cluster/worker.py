"""A worker on a cluster. It has no access to the run's store, and keeps what its tasks share in a temporary one."""

import hashlib
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import torch

from unlearn_core.errors import RunError
from unlearn_core.executors.executor import SharedInputs, WorkerContext
from unlearn_core.models.devices import resolve_device, warm_up
from unlearn_core.monitor import SILENT
from unlearn_core.paths import PACKAGE
from unlearn_core.spec.plugin_loading import load_plugins
from unlearn_core.store.home import Store
from unlearn_core.store.workspace import StoreWorkspace


@cache
def code_version() -> str:
    """Identify the engine's source and PyTorch's release. Line ends do not count, since Windows may change them."""
    files = (file for file in PACKAGE.rglob("*.py") if "_app" not in file.parts[len(PACKAGE.parts) :])
    content = hashlib.sha256(b"\0".join(sorted(file.read_bytes().replace(b"\r", b"") for file in files)))
    return f"{content.hexdigest()[:12]} with PyTorch {torch.__version__.partition('+')[0]}"


class RayWorker:
    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="unlearn-lab-")
        self._shared: tuple[int, Any] | None = None

    def prepare(self, version: str, device_type: str, threads: int, plugins: list[dict[str, bytes]]) -> None:
        if version != code_version():
            raise RunError(
                f"--ray: a node has Unlearn Lab {code_version()}, and this machine {version}. Install the same on all."
            )
        home, paths = Path(self._folder.name), []
        for files in plugins:
            for name, content in files.items():
                (file := home / "plugins" / name).parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
            paths.append(str(home / "plugins" / next(iter(files))))
        load_plugins(paths)
        torch.set_num_threads(threads)
        self._context = WorkerContext(resolve_device(device_type), StoreWorkspace(Store(home / "store")), SILENT)
        warm_up(self._context.device)

    def work(
        self,
        shared_number: int,
        fetch_shared: Callable[[], SharedInputs],
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
    ) -> Any:
        if self._shared is None or self._shared[0] != shared_number:
            self._shared = None  # frees the device first
            self._shared = shared_number, fetch_shared()(self._context)
        return function(self._shared[1], *arguments)

    def answer(self) -> None:
        """Shows that it is alive."""

    def finish(self) -> None:
        self._shared = None
        self._folder.cleanup()
