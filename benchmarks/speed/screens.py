"""Changing the screen and moving a slider in Chromium, against a bare Streamlit page with one chart."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from benchmarks.speed import large_runs
from benchmarks.speed.browsing import Tab, chromium, served
from benchmarks.speed.racing import OURS, Row, Timing, row
from unlearn_core.paths import APP_ROOT
from unlearn_core.store.home import Store
from unlearn_core.worker.client import device_report

_BARE = "bare page"
_WITH_SLIDERS = ("Sharpness", "Pathways")
_MOST_BYTES = 2_000_000


def measure(ours: Tab, bare: Tab, title: str, subject: str, rounds: int) -> Iterator[Row]:
    """Both come from a page without a chart, or with another. The first round warms them up and is left out."""
    timings = {
        action: {OURS: Timing(), _BARE: Timing()} for action in ("Open", "Slider")[: 1 + (title in _WITH_SLIDERS)]
    }
    sent = 0
    for _ in range(rounds + 1):
        for name, tab, (away, there) in ((OURS, ours, ("Ledger", title)), (_BARE, bare, ("First", "Second"))):
            tab.visit(away)
            timings["Open"][name].seconds.append(tab.visit(there))
            sent = max(sent, ours.received * (name == OURS))
            if "Slider" in timings:
                timings["Slider"][name].seconds.append(tab.slide())
    check = f"sends {sent / 1e6:.2f} MB" + ", TOO MUCH" * (sent > _MOST_BYTES)
    for action, both in timings.items():
        first = f", first time {both[OURS].seconds[0]:.1f} s" * (action == "Open")
        timed = {name: Timing(seconds=timing.seconds[1:]) for name, timing in both.items()}
        yield row(f"{action}: {title}", subject, timed, _BARE, 0.5, check + first if first else "")


def rows(device: torch.device, rounds: int) -> Iterator[Row]:
    usual, many, deep = large_runs.demonstration(), large_runs.of_many_samples(100_000), large_runs.of_resnet50()
    large_runs.fill_history(usual, 2000)
    weights = Store().runs.files(deep.id).read_table("layers")["weights"].sum()
    cases = [
        (usual, "the demonstration", ["Sharpness", "Pathways", "Compare", "Audit"]),
        (many, f"{many.summary['forget_samples']:,} samples", ["Sharpness"]),
        (deep, f"{weights / 1e6:.1f} million weights", ["Pathways"]),
        (usual, "2,000 runs", ["Runs"]),
    ]
    bare_page = Path(__file__).with_name("bare_page.py")
    with chromium() as browser, served(APP_ROOT / "app.py") as (app, server), served(bare_page) as (plain, _):
        bare = Tab(browser, plain)
        try:
            for result, subject, titles in cases:
                ours = Tab(browser, f"{app}/runs?run={result.id}")
                while not device_report(Store()):  # a worker that is warming up takes a core
                    time.sleep(0.5)
                for title in titles:
                    yield from measure(ours, bare, title, subject, rounds)
                ours.page.close()
            if psutil.LINUX and any("libtorch" in each.path for each in server.memory_maps()):
                raise SystemExit("The Streamlit process has loaded torch.")
        finally:
            for worker in server.children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    worker.kill()
