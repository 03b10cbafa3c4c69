"""How long work tells the outside what it is doing."""

import sys
from collections.abc import Mapping
from typing import Any, Self


class Monitor:
    """Ignores everything. Subclasses draw or store progress, and cancel by raising `Cancelled` from any call."""

    def begin(self, label: str, total: int) -> None:
        """A phase of at most `total` units starts, and the one before it is over."""

    def advance(self, units: int = 1) -> None:
        """Some units of the current phase are done."""

    def trace(self, traces: Mapping[str, list[float | None]]) -> None:
        """The curves of the unlearning so far."""


class Relay(Monitor):
    """A monitor for work inside other work. It notices a cancel, and leaves the outer progress and curves alone."""

    def __init__(self, outer: Monitor) -> None:
        self._outer = outer

    def advance(self, units: int = 1) -> None:
        self._outer.advance(0)


SILENT = Monitor()


class TerminalMonitor(Monitor):
    """Progress bars on standard error, drawn only in a terminal or a notebook."""

    def __init__(self) -> None:
        self._bar: Any = None

    def begin(self, label: str, total: int) -> None:
        from tqdm import tqdm  # only now, so that a command without a bar starts sooner

        self._close()
        layout = "{desc:<24} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        # In a notebook, only work that takes a while gets a bar.
        shown: dict[str, Any] = {"delay": 1} if "ipykernel" in sys.modules else {"disable": None, "dynamic_ncols": True}
        self._bar = tqdm(desc=label, total=total, leave=False, bar_format=layout, **shown)

    def advance(self, units: int = 1) -> None:
        if self._bar is not None:
            self._bar.update(units)

    def _close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._close()
