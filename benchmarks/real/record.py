"""The cases that a command asks for, and the work folder's record of what has been measured."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.real.problems import PROBLEMS, Place
from unlearn_core.store.files import replacing

Case = tuple[str, str, int]  # a problem, a request and a seed


def arguments(description: str, *, with_problems: bool = True, with_seeds: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    data = os.environ.get("UNLEARN_LAB_TEST_DATA")
    parser.add_argument("--data", type=Path, default=data, required=not data, help="see docs/results/real.md")
    parser.add_argument("--work", type=Path, required=True)
    if with_seeds:
        parser.add_argument("--seeds", type=int, nargs="+")
    if with_problems:
        parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
        parser.add_argument("--first", type=int, help="take only this many seeds of each request")
    return parser


def place_of(args: argparse.Namespace) -> Place:
    """From now on, runs go to the work folder's store."""
    args.work.mkdir(parents=True, exist_ok=True)
    os.environ["UNLEARN_LAB_HOME"] = str(args.work.resolve() / "store")
    return Place(args.data.resolve(), args.work.resolve())


def cases_of(problems: list[str], seeds: list[int] | None = None, first: int | None = None) -> list[Case]:
    return [
        (name, request, seed)
        for name in problems
        for request in PROBLEMS[name].requests
        for seed in (seeds or PROBLEMS[name].seeds(request))[:first]
    ]


def recorded(place: Place, key: tuple[object, ...], measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """From the record, or else measured now."""
    path = place.work / "record" / f"{'_'.join(map(str, key))}.json"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        found = measure()
        print(*key, found.get("verdict", "done"), sep=", ", file=sys.stderr)
        with replacing(path) as temporary:
            temporary.write_text(json.dumps(found), encoding="utf-8")
    return dict(json.loads(path.read_text(encoding="utf-8")))
