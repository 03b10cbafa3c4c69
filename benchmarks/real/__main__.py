"""Every method on every real problem, beside retraining.

python -m benchmarks.real --data FOLDER --work FOLDER
    [--problems NAME...] [--methods NAME...] [--seeds SEED...] [--first N]

It keeps its models and its record in the work folder, and goes on from there if it is started again. Several commands
may share that folder. Defaults are developed on seeds from 100 up, and reported on each request's own three.
"""

import argparse
import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from benchmarks.real.measuring import SHORT, Line, measured, methods_for
from benchmarks.real.problems import PROBLEMS, Place, spec_of
from benchmarks.real.tables import print_tables
from unlearn_core.spec.methods import self_contained_methods
from unlearn_core.store.files import replacing


def line_of(place: Place, case: tuple[str, str, int], method: str) -> Line:
    """From the record, or else measured now."""
    path = place.work / "record" / f"{'_'.join(map(str, (*case, method)))}.json"
    if not path.exists():
        cost_of_auto = line_of(place, case, "auto").cost if method == SHORT else None
        line = measured(case, spec_of(*case, place), method, cost_of_auto)
        print(*case, method, line.verdict, sep=", ", file=sys.stderr)
        with replacing(path) as temporary:
            temporary.write_text(json.dumps(asdict(line)), encoding="utf-8")
    return Line(**json.loads(path.read_text(encoding="utf-8")))


def lines_of(
    place: Place, problems: list[str], methods: list[str], seeds: list[int] | None = None, first: int | None = None
) -> pd.DataFrame:
    (place.work / "record").mkdir(parents=True, exist_ok=True)
    cases = [
        (name, request, seed)
        for name in problems
        for request in PROBLEMS[name].requests
        for seed in (seeds or PROBLEMS[name].seeds(request))[:first]
    ]
    return pd.DataFrame(
        asdict(line_of(place, case, method))
        for case in cases
        for method in methods_for(case[0], spec_of(*case, place))
        if method in methods
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=os.environ.get("UNLEARN_LAB_TEST_DATA"))
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--methods", nargs="+", choices=self_contained_methods(), default=self_contained_methods())
    parser.add_argument("--seeds", type=int, nargs="+")
    parser.add_argument("--first", type=int, help="take only this many seeds of each request")
    args = parser.parse_args()
    if args.data is None:
        parser.error("give --data, the folder with the data sets that docs/results/real.md lists")
    place = Place(args.data.resolve(), args.work.resolve())
    os.environ["UNLEARN_LAB_HOME"] = str(place.work / "store")
    print_tables(lines_of(place, args.problems, args.methods, args.seeds, args.first))


if __name__ == "__main__":
    main()
