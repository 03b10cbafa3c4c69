"""The benchmark's record as Markdown."""

import pandas as pd

from benchmarks.common import print_table
from unlearn_core.spec.audit import VERDICTS


def print_tables(lines: pd.DataFrame) -> None:
    lines = lines.assign(gap=100 * (lines["accuracy"] - lines["retrained_accuracy"]))
    rows = []
    for (problem, request), runs in lines.groupby(["problem", "request"], sort=False):
        retrained = runs.groupby("seed")["retrained_accuracy"].first().mean()
        case = f"{problem}, {request} ({100 * retrained:.1f} %)"
        rows += [{"Case (retraining)": case, **row} for row in _by_method(runs)]
    print_table(rows)
    of_classes = lines["request"] == "a class"
    for title, runs in {"Classes": lines[of_classes], "Samples": lines[~of_classes], "All cases": lines}.items():
        if len(runs):
            print(f"\n{title} together:\n")
            print_table(_by_method(runs))


def _by_method(lines: pd.DataFrame) -> list[dict[str, str]]:
    return [_row(str(method), runs) for method, runs in lines.groupby("method", sort=False)]


def _row(method: str, runs: pd.DataFrame) -> dict[str, str]:
    powered, gap, cost = runs[runs["has_power"]], runs["gap"], runs["cost"]
    return {
        "Method": f"`{method}`",
        "Accuracy (worst)": f"{gap.mean():+.1f} ({gap.min():+.1f})",
        "Attack": f"{runs['attack'].mean():.2f}",
        "Cost (most)": f"{cost.mean():.2f} ({cost.max():.2f})",
        "Cleared": f"{(powered['verdict'] == 'indistinguishable').sum()} of {len(powered)}",
        "Verdicts": counts_of(runs["verdict"]),
    }


def counts_of(verdicts: pd.Series) -> str:
    counts = verdicts.value_counts()
    return ", ".join(f"{counts[name]} {name}" for name in (*VERDICTS, "failed") if name in counts)
