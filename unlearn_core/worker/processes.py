"""Starting the lab's background processes, and a fingerprint of the code and settings that they would have."""

import hashlib
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from filelock import FileLock

from unlearn_core.paths import PACKAGE
from unlearn_core.store.disk import writing_to

# After this long without work a process ends, which frees the GPU's memory.
IDLE_SECONDS = 300.0
_MAX_LOG_BYTES = 2**20


def supervisor_lock(home: Path) -> FileLock:
    return FileLock(home / "supervisor.lock")


def log_path(home: Path) -> Path:
    return home / "worker.log"


def spawn(
    module: str,
    home: Path,
    *arguments: str,
    stdin: int,
    stdout: int | None = None,
    variables: dict[str, str] | None = None,
) -> subprocess.Popen[bytes]:
    """Start a module of this folder in its own session, so that neither Ctrl-C nor a closed terminal reaches it.

    `variables` take the place of this process's own job variables.
    """
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    shared = {name: value for name, value in os.environ.items() if name not in JOB_VARIABLES}
    log = log_path(home)
    with writing_to(home):
        output = log.open("wb" if log.exists() and log.stat().st_size > _MAX_LOG_BYTES else "ab")
    with output:
        return subprocess.Popen(
            [sys.executable, "-m", f"unlearn_core.worker.{module}", str(home), *arguments],
            cwd=PACKAGE.parent,  # -m looks here first, so the child runs this very code
            stdin=stdin,
            stdout=stdout or output,
            env=shared | (job_variables() if variables is None else variables),
            stderr=output,
            start_new_session=True,
            creationflags=flags,
        )


# These go with each job. The others belong to the supervisor, which is replaced when they change.
JOB_VARIABLES = (
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "PYTHONPATH",
)
_VARIABLES = ("CUDA", "PYTORCH", "TORCH", "HF_", "OMP_", "RAY_", "MKL_", "LD_LIBRARY_PATH", "HTTP_PROXY", "HTTPS_PROXY")


def job_variables() -> dict[str, str]:
    found = {name: os.environ[name] for name in JOB_VARIABLES if name in os.environ}
    if "PYTHONPATH" in found:  # a worker has another working folder
        found["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, found["PYTHONPATH"].split(os.pathsep)))
    return found


def device_note(environment: str, variables: dict[str, str]) -> str:
    return f"device/{environment}/{sorted(item for item in variables.items() if item[0] != 'PYTHONPATH')}"


def fingerprint() -> str:
    sources = sorted((str(path), path.stat().st_mtime_ns) for path in PACKAGE.rglob("*.py"))
    # Installing or removing a package touches the folder that holds it.
    packages = Path(sysconfig.get_path("purelib"))
    installed = packages.stat().st_mtime_ns if packages.exists() else 0
    variables = sorted(
        item for item in os.environ.items() if item[0].upper().startswith(_VARIABLES) and item[0] not in JOB_VARIABLES
    )
    return hashlib.sha256(ascii((sys.prefix, sources, installed, variables)).encode()).hexdigest()[:16]
