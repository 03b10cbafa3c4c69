"""Where a command's answer goes: to the terminal, as text, JSON or a progress bar, or to a file."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from unlearn_core.cli.text import printable, result_text
from unlearn_core.errors import InputError
from unlearn_core.monitor import TerminalMonitor
from unlearn_core.store.files import replacing
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result
from unlearn_core.worker.client import revive


def print_json(values: object) -> None:
    """Print JSON in ASCII, which survives any console's encoding."""
    print(json.dumps(values, indent=2))


def print_either(as_json: bool, values: object, lines: Iterable[str]) -> None:
    print_json(values) if as_json else print("\n".join(map(printable, lines)))


def print_result(result: Result, as_json: bool) -> None:
    print_json(json.loads(result.model_dump_json())) if as_json else print(result_text(result))


@contextmanager
def writing_out(out: Path) -> Iterator[IO[bytes]]:
    """The file appears whole or not at all."""
    try:
        with replacing(out) as temporary, temporary.open("wb") as file:
            yield file
    except OSError as error:
        raise InputError(f"--out: {out} cannot be written: {error.strerror}.") from None
    print(f"Wrote {out}", file=sys.stderr)


_POLL_SECONDS = 0.5


def follow(store: Store, run_id: str, until: Callable[[], bool] = lambda: False) -> Result:
    """Show the run's progress until it ends. Without a terminal, each phase is one line."""
    phase, done = None, 0
    with TerminalMonitor() as display:
        while (run := store.runs.get(run_id)).active and not until():
            revive(store)
            label = run.progress.label if run.progress else run.status.capitalize()
            total, now = (run.progress.total, run.progress.done) if run.progress else (1, 0)
            if (label, total) != phase or now < done:
                phase, done = (label, total), 0
                display.begin(label, total)
                if not sys.stderr.isatty():
                    print(ascii(label)[1:-1], file=sys.stderr)
            display.advance(now - done)
            done = now
            time.sleep(_POLL_SECONDS)
    return run
