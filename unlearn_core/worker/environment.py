"""A fingerprint of the code and settings that a worker started now would have."""

import hashlib
import os
import sys
import sysconfig
from pathlib import Path

from unlearn_core.paths import PACKAGE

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
