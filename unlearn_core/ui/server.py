"""Starting Streamlit, so that it listens where it is told to and contacts nobody."""

import errno
import getpass
import json
import os
import socket
from contextlib import suppress

import psutil
from streamlit import net_util

from unlearn_core.errors import InputError
from unlearn_core.paths import APP_ROOT
from unlearn_core.store.home import Store
from unlearn_core.teaching.classroom.access import is_loopback
from unlearn_core.ui.gate import door_for

# How the command line tells the screens which plug-ins it was given.
PLUGINS_VARIABLE = "UNLEARN_LAB_APP_PLUGINS"
_USUAL_PORT = 8501
_LOOPBACK = ("localhost", "127.0.0.1")


def serve_app(address: str, port: int | None, plugins: list[str], *, open_browser: bool, classroom: bool) -> None:
    from streamlit.web import cli

    _check_socket(address, port)
    Store()  # a store that cannot be used is reported here, and not on every screen
    os.environ[PLUGINS_VARIABLE] = json.dumps(plugins)
    door_for(address, classroom=classroom)
    if is_loopback(address) and (connection := os.environ.get("SSH_CONNECTION")):
        port, open_browser = port or _free_port(address), False
        print(tunnel_advice(connection, port), flush=True)
    options = [f"--server.address={address}"]
    if port is not None:
        options.append(f"--server.port={port}")
    if not open_browser:
        options.append("--server.headless=true")
    if address not in _LOOPBACK:
        options += [f"--server.allowedHosts={host}" for host in allowed_hosts(address)]
    if classroom:
        # A traceback would show the server's paths. And the server takes a file from any tab, uploader or not.
        options += ["--client.showErrorDetails=none", "--server.maxUploadSize=1", "--server.maxMessageSize=50"]
        if is_loopback(address):
            print("Only this machine can reach the classroom. To let the room in, add --address 0.0.0.0.", flush=True)
    forbid_address_lookups()
    cli.main(["run", str(APP_ROOT / "app.py"), *options], standalone_mode=False)


def tunnel_advice(connection: str, port: int) -> str:
    """`connection` is the client's address and port, and then the server's."""
    parts = connection.split()
    host, ssh_port = parts[2:] if len(parts) == 4 else (socket.gethostname(), "22")
    other_port = f" -p {ssh_port}" if ssh_port != "22" else ""
    return (
        f"You are logged in by ssh. On your own machine, run\n\n"
        f"  ssh -L {port}:127.0.0.1:{port}{other_port} {getpass.getuser()}@{host}\n\n"
        f"or the same with the name that you usually log in by, and open http://localhost:{port}."
    )


def _free_port(address: str) -> int:
    for port in range(_USUAL_PORT, _USUAL_PORT + 100):
        with suppress(OSError), socket.create_server((address, port)):
            return port
    raise InputError(f"--port: {_USUAL_PORT} and the next 99 are in use. Choose another.")


def allowed_hosts(address: str) -> list[str]:
    """The names that this machine goes by. Any other name in a request is a page trying DNS rebinding."""
    own = [
        entry.address
        for entries in psutil.net_if_addrs().values()
        for entry in entries
        if entry.family == socket.AF_INET
    ]
    name = socket.gethostname()
    return list(dict.fromkeys([*_LOOPBACK, address, name, f"{name}.local", *own]))


def forbid_address_lookups() -> None:
    """Streamlit asks an outside service for the machine's public address whenever a foreign page knocks."""
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]


def _check_socket(address: str, port: int | None) -> None:
    if port is not None and not 0 < port < 2**16:
        raise InputError(f"--port: should be from 1 to 65535, not {port}.")
    try:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        socket.create_server((address, port or 0), family=family).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(f"--port: {port} is in use. Choose another, or leave it out for a free one.") from None
        raise InputError(f"--address: cannot listen on {address}, port {port or 'any'}: {error.strerror}.") from None
