"""Following a run that another process carries out."""

import sys
import time
from collections.abc import Callable

from unlearn_core.experiments.terminal import TerminalMonitor
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result
from unlearn_core.worker.client import revive

_POLL_SECONDS = 0.5


def follow(store: Store, run_id: str, until: Callable[[], bool] = lambda: False) -> Result:
    """Until the run ends. Without a terminal, each phase is one line."""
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
