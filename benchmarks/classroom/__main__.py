"""python -m benchmarks.classroom [--visitors N] [--lesson NAME]"""

import argparse
import asyncio
import os
import secrets
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil

from benchmarks.classroom.room import Room
from benchmarks.common import own_store, print_table
from benchmarks.speed.browsing import served_by
from unlearn_core.runs.registry import validate
from unlearn_core.spec.loading import load_spec
from unlearn_core.store.home import Store
from unlearn_core.store.workspace import StoreWorkspace
from unlearn_core.teaching.classroom.access import CODE_VARIABLE
from unlearn_core.worker.client import submit

_LAB = [sys.executable, "-m", "unlearn_core.cli.main"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visitors", type=int, default=30)
    parser.add_argument("--lesson", default="shortcuts")
    args = parser.parse_args()
    os.environ[CODE_VARIABLE] = secrets.token_hex(8)
    with own_store():
        subprocess.run([*_LAB, "prepare", args.lesson], check=True)
        store = Store()
        training = submit(store, validate(load_spec("cupid-fashion", {"recipe.epochs": 10_000}), StoreWorkspace(store)))
        try:
            while not _trained(store, training):
                time.sleep(0.5)
            print_table([_measure(store, training, args, in_step=in_step) for in_step in (False, True)])
        finally:
            store.runs.cancel(training)
            store.set_note("wanted environment", "none")  # the supervisor and its worker then end
            while store.runs.get(training).active:
                time.sleep(0.2)


def _measure(store: Store, training: str, args: argparse.Namespace, *, in_step: bool) -> dict[str, str]:
    """On a server that has just started, so that the first visitors also wait for its pictures."""
    with served_by(lambda port: [*_LAB, "--classroom", "--no-browser", f"--port={port}"]) as (url, server):
        room = Room(int(url.rpartition(":")[2]), os.environ[CODE_VARIABLE], args.lesson)
        before, memory = _trained(store, training), [server.memory_info().rss]

        async def walk() -> None:
            walking = asyncio.ensure_future(room.walk(args.visitors, in_step=in_step))
            while not walking.done():
                memory.append(server.memory_info().rss)
                await asyncio.wait([walking], timeout=0.1)
            walking.result()

        asyncio.run(walk())
    if _trained(store, training) <= before:
        raise SystemExit("The run did not train meanwhile.")
    return {
        f"{args.visitors} visitors click": "all at the same instant" if in_step else "every 1 to 5 s",
        "Steps": f"{len(room.steps)}",
        "Median": f"{np.median(room.steps):.2f} s",
        "95th percentile": f"{np.percentile(room.steps, 95):.2f} s",
        "Slowest": f"{max(room.steps):.2f} s",
        "Entering, slowest": f"{max(room.entering):.1f} s",
        "Server's memory, idle and peak": f"{memory[0] / 1e6:.0f} and {max(memory) / 1e6:.0f} MB",
        "Worker's": f"{_workers_memory(store) / 1e6:,.0f} MB",
    }


def _trained(store: Store, run_id: str) -> int:
    run = store.runs.get(run_id)
    if not run.active:
        raise SystemExit(f"The run ended: {run.status}. {run.error or ''}")
    return run.progress.done if run.progress and run.progress.label.startswith("Train") else 0


def _workers_memory(store: Store) -> int:
    with suppress(psutil.Error):
        return sum(psutil.Process(work.process[0]).memory_info().rss for work in store.runs.work() if work.process)
    return 0


main()
