"""Changing the screen and moving a slider in Chromium, against a bare Streamlit page with one chart."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from benchmarks.speed import large_runs
from benchmarks.speed.browsing import Tab, chromium, served
from benchmarks.speed.racing import FLOOR, OURS, Row, Timing, row
from unlearn_core.paths import APP_ROOT
from unlearn_core.store.home import Store
from unlearn_core.worker.client import device_report

_BARE = "bare page"
_WITH_SLIDERS = ("Sharpness", "Pathways")
_WITH_THREE_CHARTS = ("Pathways", "Compare")
_MOST_BYTES = 2_000_000


def measure(ours: Tab, bare: Tab, title: str, subject: str, rounds: int) -> Iterator[Row]:
    """Each comes from a page without charts. The floor is the bare page with as many charts as the screen has."""
    routes = {OURS: (ours, "Ledger", title), _BARE: (bare, "Sliders", "Single")}
    if title in _WITH_THREE_CHARTS:
        routes[FLOOR] = (bare, "Sliders", "Triple")
    opening, sliding = ({name: Timing() for name in routes} for _ in range(2))
    sent = 0
    for _ in range(rounds + 1):
        for name, (tab, away, there) in routes.items():
            tab.visit(away)
            opening[name].seconds.append(tab.visit(there))
            sent = max(sent, tab.received) if name == OURS else sent
            if title in _WITH_SLIDERS:
                sliding[name].seconds.append(tab.slide())
    check = f"sends {sent / 1e6:.2f} MB" + ", TOO MUCH" * (sent > _MOST_BYTES)
    check += f"; {opening[OURS].seconds[0]:.1f} s the first time"
    for action, timings, note in (("Open", opening, check), ("Slider of", sliding, "")):
        if timings[OURS].seconds:
            warm = {name: Timing(seconds=timing.seconds[1:]) for name, timing in timings.items()}
            yield row(f"{action} {title}", subject, warm, _BARE, 0.5, note)


def rows(device: torch.device, rounds: int) -> Iterator[Row]:
    usual, many, deep = large_runs.demonstration(), large_runs.of_many_samples(100_000), large_runs.of_resnet50()
    large_runs.fill_history(usual, 2000)
    weights = Store().runs.files(deep.id).read_table("layers")["weights"].sum()
    cases = [
        (usual, "the demonstration", ["Sharpness", "Pathways", "Compare"]),
        (many, f"{many.summary['forget_samples']:,} samples", ["Sharpness"]),
        (deep, f"{weights / 1e6:.1f} million weights", ["Pathways"]),
        (usual, "2,000 runs", ["Runs"]),
    ]
    bare_page = Path(__file__).with_name("bare_page.py")
    with chromium() as browser, served(APP_ROOT / "app.py") as (app, server), served(bare_page) as (plain, _):
        bare = Tab(browser, f"{plain}/single")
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
