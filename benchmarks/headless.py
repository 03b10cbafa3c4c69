"""The real server, visited over its own socket and without a browser."""

import socket
import subprocess
import sys
import time
from collections.abc import Callable
from typing import TypeVar

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

from unlearn_core import RunError

T = TypeVar("T")

_PATIENCE_SECONDS = 300


def waited(condition: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("nothing happens")
        time.sleep(0.05)
    return value


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


def listens(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


class Server:
    def __init__(self) -> None:
        self._port = free_port()
        self.process: subprocess.Popen[bytes] | None = None

    def visit(self, page: str = "runs", run_id: str = "") -> list[str]:
        """As a new tab does, starting the server if it is down. Gives the screen's errors, and raises on a crash."""
        if self.process is None or self.process.poll() is not None:
            command = [sys.executable, "-m", "unlearn_core.cli.main", "--no-browser", "--port", str(self._port)]
            self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            waited(lambda: listens(self._port))
        asked, errors = BackMsg(), []
        asked.rerun_script.page_name, asked.rerun_script.query_string = page, f"run={run_id}" * bool(run_id)
        address = f"ws://127.0.0.1:{self._port}/_stcore/stream"
        with connect(address, proxy=None, open_timeout=_PATIENCE_SECONDS, ping_interval=None, max_size=None) as tab:
            tab.send(asked.SerializeToString())
            while True:
                told = ForwardMsg.FromString(tab.recv(_PATIENCE_SECONDS, False))
                element = told.delta.new_element
                if element.HasField("exception") or told.HasField("page_not_found"):
                    raise RunError(f"/{page}?run={run_id} failed: {element.exception}")
                if element.HasField("alert") and element.alert.format == element.alert.ERROR:
                    errors.append(element.alert.body)
                if told.HasField("script_finished") and told.script_finished != told.FINISHED_EARLY_FOR_RERUN:
                    return errors

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
