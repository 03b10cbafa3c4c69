"""Every method on every real problem, beside retraining.

python -m benchmarks.real --data FOLDER --work FOLDER
    [--problems NAME...] [--methods NAME...] [--seeds SEED...] [--first N]

It keeps its models and its record in the work folder, and goes on from there if it is started again. Several commands
may share that folder. Defaults are developed on seeds from 100 up, and reported on each request's own three.
"""

from dataclasses import asdict
from typing import Any

import pandas as pd

from benchmarks.real.measuring import SHORT, Line, measured, methods_for
from benchmarks.real.problems import Place, spec_of
from benchmarks.real.record import Case, arguments, cases_of, place_of, recorded
from benchmarks.real.tables import print_tables
from unlearn_core.spec.methods import self_contained_methods


def line_of(place: Place, case: Case, method: str) -> Line:
    def measure() -> dict[str, Any]:
        cost_of_auto = line_of(place, case, "auto").cost if method == SHORT else None
        return asdict(measured(case, spec_of(*case, place), method, cost_of_auto))

    return Line(**recorded(place, (*case, method), measure))


def lines_of(
    place: Place, problems: list[str], methods: list[str], seeds: list[int] | None = None, first: int | None = None
) -> pd.DataFrame:
    return pd.DataFrame(
        asdict(line_of(place, case, method))
        for case in cases_of(problems, seeds, first)
        for method in methods_for(case[0], spec_of(*case, place))
        if method in methods
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--methods", nargs="+", choices=self_contained_methods(), default=self_contained_methods())
    args = parser.parse_args()
    print_tables(lines_of(place_of(args), args.problems, args.methods, args.seeds, args.first))


if __name__ == "__main__":
    main()
