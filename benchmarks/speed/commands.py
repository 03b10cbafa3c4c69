"""The commands that only read, each in a new process, against importing torch."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import torch

from benchmarks.speed import large_runs
from benchmarks.speed.racing import OURS, Row, race, row
from unlearn_core.store.home import Store

_IMPORT = "import torch"


def python(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)


def rows(device: torch.device, rounds: int) -> Iterator[Row]:
    result = large_runs.demonstration()
    large_runs.fill_history(result, 2000)
    commands = {"--help": (), "runs": (), "show": (result.id,), "methods": ()}
    lab = partial(python, "-c", "import sys; from unlearn_core.cli.main import main; sys.exit(main())")
    contenders = {name: partial(lab, name, *rest) for name, rest in commands.items()}
    timings = race({_IMPORT: partial(python, "-c", _IMPORT), **contenders}, rounds, memory=False)
    for name in commands:
        pair = {OURS: timings[name], _IMPORT: timings[_IMPORT]}
        yield row(f"`unlearn-lab {name}`", f"{len(Store().runs.newest()):,} runs", pair, _IMPORT, 2, "")
