"""What `--ray` may name. Imports neither Ray nor torch."""

import re
from importlib.util import find_spec

from unlearn_core.errors import InputError

LOCAL = "local"


def check_address(address: str | None) -> None:
    if address is None:
        return
    if address != LOCAL:
        host_and_port(address)
    if find_spec("ray") is None:
        raise InputError("--ray: Ray is not installed. In the project's folder, run: pip install '.[ray]'")


def host_and_port(address: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:([\w.-]+)|\[([0-9a-fA-F:]+)\]):(\d{1,5})", address, re.ASCII)
    if not found or not 0 < int(found[3]) < 65_536:
        raise InputError(
            f"--ray: '{address}' should be 'local', or the address that `ray start --head` printed, as HOST:PORT."
        )
    return found[1] or found[2], int(found[3])
