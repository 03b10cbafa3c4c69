"""How far the verdicts with 0, 1 and 3 retrained models agree with the verdict of all of them.

python -m benchmarks.real.references --data FOLDER --work FOLDER [--problems NAME...] [--seeds SEED...]

It audits `none` and `retrain` on the requests for samples. It shares its work folder with `benchmarks.real`.
"""

import pandas as pd
from scipy.stats import binomtest

from benchmarks.common import print_table
from benchmarks.real.problems import Place, Table, spec_of
from benchmarks.real.record import Case, arguments, cases_of, place_of, recorded
from benchmarks.real.tables import counts_of
from unlearn_core import run

COUNTS, ALL = ("0", "1", "3"), "all"
_ALARMS = ("remembered", "hidden", "damaged")


def verdicts_of(place: Place, cases: list[Case]) -> pd.DataFrame:
    def verdict(case: Case, method: str, count: str) -> str:
        changes: Table = {"method": {"name": method}, "audit.level": "full"}
        changes |= {} if count == ALL else {"audit.references": int(count)}
        summary = recorded(place, (*case, method, count), lambda: run(spec_of(*case, place), changes).summary)
        return str(summary["verdict"])

    return pd.DataFrame(
        {"case": ", ".join(case[:2]), "method": method} | {n: verdict(case, method, n) for n in (ALL, *COUNTS)}
        for case in cases
        for method in ("none", "retrain")
    )


def print_agreement(verdicts: pd.DataFrame) -> None:
    none, retrain = (verdicts[verdicts["method"] == method] for method in ("none", "retrain"))
    caught, rows = none[none[ALL].isin(_ALARMS)], []
    for count in (*COUNTS, ALL):
        alarms = int(retrain[count].isin(_ALARMS).sum())
        chance = binomtest(alarms, len(retrain), 0.05, alternative="greater").pvalue
        rows.append(
            {
                "Retrained models": count,
                "Same verdict as all": f"{(verdicts[count] == verdicts[ALL]).sum()} of {len(verdicts)}",
                "`none` caught": f"{caught[count].isin(_ALARMS).sum()} of {len(caught)}",
                "`retrain` cleared": f"{(retrain[count] == 'indistinguishable').sum()} of {len(retrain)}",
                "False alarms (p)": f"{alarms} of {len(retrain)} ({chance:.2f})",
            }
        )
    print_table(rows)
    print()
    print_table(
        [
            {"Case": str(case), "Method": f"`{method}`"} | {count: counts_of(runs[count]) for count in (*COUNTS, ALL)}
            for (case, method), runs in verdicts.groupby(["case", "method"], sort=False)
        ]
    )


def main() -> None:
    args = arguments(__doc__).parse_args()
    cases = [case for case in cases_of(args.problems, args.seeds, args.first) if case[1] != "a class"]
    print_agreement(verdicts_of(place_of(args), cases))


if __name__ == "__main__":
    main()
