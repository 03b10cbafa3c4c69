"""The presets on a linear head, over seeds or with changed settings.

python -m benchmarks.heads estimators|settings|scaling|stream [--seeds 0 1] [--set a.b=VALUE]...

Runs go to a store of their own, unless UNLEARN_LAB_HOME names one.
"""

import argparse
import time
from collections.abc import Iterator
from typing import Any

from benchmarks.common import own_store, print_table
from unlearn_core import run
from unlearn_core.plots.heads.tables import estimators_table
from unlearn_core.spec.loading import parse_override

Row = dict[str, str]
Settings = dict[str, Any]

_SOURCE_FREE = "source-free-fashion"
_CHANGES: dict[str, Settings] = {
    "2,000 rows, λ = 0.0001": {"source_free.train_size": 2000, "source_free.penalty": 1e-4},
    "32 features, 2,000 probes": {"head.dimension": 32, "source_free.probes": 2000},
    "No shrinkage, as in the paper": {"source_free.shrinkage": 0},
    "Logistic loss": {"head.loss": "logistic"},
    "The class Sneaker": {"forget.classes": "Sneaker"},
    "The class Shirt": {"forget.classes": "Shirt"},
    "The group conflicting, of fashion-shortcut": {
        "data.source": "fashion-shortcut",
        "data.aligned_share": 0.9,
        "forget.groups": "conflicting",
    },
}


def estimators(seeds: list[int], overrides: Settings) -> Iterator[Row]:
    result = run(_SOURCE_FREE, {"seed": seeds[0], "source_free.sweeps": False, **overrides})
    cells = estimators_table(result).cells
    return (dict(zip(cells.columns, row, strict=True)) for row in cells.to_numpy().tolist())


def settings(seeds: list[int], overrides: Settings) -> Iterator[Row]:
    changes = {label: {**change, "source_free.splits": 5} for label, change in _CHANGES.items()}
    for label, change in {**{f"Seed {seed}": {"seed": seed} for seed in seeds}, **changes}.items():
        result = run(_SOURCE_FREE, {"source_free.sweeps": False, **change, **overrides})
        ratios = {name: found["distance_ratio"] for name, found in result.summary["estimators"].items()}
        yield {
            "Setting": label,
            **{f"`{name}`": f"{ratios[name]:.2f}" for name in ("closed-form", "public", "factorised")},
            "Test %": ", ".join(f"{100 * (of['retain_accuracy'] or 0):.1f}" for of in result.metrics.values()),
            "Attack AUC": ", ".join(f"{of['attack_auc']:.3f}" for of in result.metrics.values()),
        }


def scaling(seeds: list[int], overrides: Settings) -> Iterator[Row]:
    for seed in seeds:
        start, summary = time.perf_counter(), run("certified-scaling", {"seed": seed, **overrides}).summary
        yield {
            "Seed": str(seed),
            **{name: ", ".join(f"{it:.2f}" for it in slopes) for name, slopes in summary["slopes"].items()},
            "Gaussian, in m": f"{summary['slopes_in_removed']['gaussian']:.2f}",
            "Curve off by": f"{summary['trade_off_gap']:.3f}",
            "Seconds": f"{time.perf_counter() - start:.0f}",
        }


def stream(seeds: list[int], overrides: Settings) -> Iterator[Row]:
    for seed in seeds:
        of = run("certified-stream", {"seed": seed, **overrides}).summary
        yield {
            "Seed": str(seed),
            "Certified": f"{of['certified']} of {of['requests']}",
            "Largest error / r": f"{of['max_error_over_radius']:.2f}",
            "Never updated / r": f"{of['idle_error_over_radius']:,.0f}",
            "Released %": f"{100 * of['released_accuracy']:.1f}",
            "Retrained %": f"{100 * of['retrained_accuracy']:.1f}",
            "Newton steps": f"{of['mean_steps']:.1f}",
        }


def main() -> None:
    tables = {table.__name__: table for table in (estimators, settings, scaling, stream)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--set", action="append", default=[])
    args = parser.parse_args()
    with own_store():
        print_table(list(tables[args.table](args.seeds, dict(map(parse_override, args.set)))))


if __name__ == "__main__":
    main()
