"""Starting the lab's background processes."""

import os
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from unlearn_core.paths import PACKAGE
from unlearn_core.store.disk import writing_to
from unlearn_core.worker.environment import JOB_VARIABLES, job_variables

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
