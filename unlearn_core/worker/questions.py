"""The second lane: short questions that take torch, answered by a process of their own that no run can hold up."""

import json
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from unlearn_core.errors import Ambiguous, InputError, RunError
from unlearn_core.worker.processes import IDLE_SECONDS, fingerprint, log_path, spawn


class Questions:
    """The process is started by the first question, and ends when idle or when its owner does."""

    def __init__(self, home: Path) -> None:
        self._home, self._lock = home, threading.RLock()
        self._process: subprocess.Popen[bytes] | None = None
        self._environment = ""
        self._idle: threading.Timer | None = None

    def ask(self, question: str, plugins: list[str], **arguments: Any) -> Any:
        """`question` is a function of `answers`."""
        with self._lock:
            if self._idle:
                self._idle.cancel()
            reply = self._exchange(json.dumps({"question": question, "plugins": plugins, "arguments": arguments}))
            self._idle = threading.Timer(IDLE_SECONDS, self.close)
            self._idle.daemon = True
            self._idle.start()
        if "doubt" in reply:
            raise Ambiguous(*reply["doubt"])
        if "error" in reply:
            raise (InputError if reply["is_input"] else RunError)(reply["error"])
        return reply["answer"]

    def close(self) -> None:
        with self._lock:
            if self._process:
                with suppress(OSError):
                    self._process.communicate()
            self._process = None

    def _exchange(self, line: str) -> Any:
        if self._process is None or self._process.poll() is not None or self._environment != fingerprint():
            self.close()
            self._environment = fingerprint()
            self._process = spawn("answers", self._home, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(f"{line}\n".encode())
            self._process.stdin.flush()
            return json.loads(self._process.stdout.readline())
        except (OSError, ValueError):
            self.close()
            raise RunError(
                f"The process that looks at models ended unexpectedly. See {log_path(self._home)}."
            ) from None
