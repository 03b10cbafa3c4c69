"""The tables of docs/results/continual.md: `python -m benchmarks.continual TABLE`."""

import argparse
import time
from typing import Any

from benchmarks.common import own_store, print_table
from unlearn_core import run
from unlearn_core.plots.figures.registry import figures_of
from unlearn_core.spec.variants import CALIBRATIONS, DEFENCES, LEARNERS
from unlearn_core.store.result import Result

PRESET, PLAIN, BOTH = "continual-fashion", "er+at", "er+at+aflc+raer"
_NO_EXTRAS = {"continual.memory_sweep": [], "continual.baselines": False}
_SETTINGS: dict[str, dict[str, Any]] = {
    "Seed 1": {"seed": 1},
    "Seed 2": {"seed": 2},
    "Classes shuffled": {"seed": 3, "continual.order": "shuffled"},
    "Shuffled otherwise": {"seed": 4, "continual.order": "shuffled"},
    "A constant rate": {"recipe.schedule": "constant"},
    "Standardised pixels, rate 0.02": {"model.mean": 0.3, "model.std": 0.35, "recipe.learning_rate": 0.02},
    "Three epochs a task": {"recipe.epochs": 3},
}


def preset(args: argparse.Namespace) -> None:
    start = time.perf_counter()
    _print(run(PRESET))
    print(f"{time.perf_counter() - start:.0f} s")


def elsewhere(args: argparse.Namespace) -> None:
    """Whether the modules' gain outlives a change of seeds, class order or recipe."""
    rows = []
    for title, changes in _SETTINGS.items():
        result = run(PRESET, {**_NO_EXTRAS, "continual.variants": [PLAIN, "er+at+aflc", BOTH], **changes})
        plain, row = result.summary["variants"][PLAIN], {"Setting": title}
        row[PLAIN] = f"{100 * plain['class_clean']:.1f} / {100 * plain['class_attacked']:.1f}"
        for share in (share for share in result.summary["modules"] if share["added_to"] == PLAIN):
            gains = (share[key] for key in ("class_clean", "class_attacked"))
            row[share["module"]] = " / ".join(f"{100 * it['mean']:+.1f} ± {100 * it['margin']:.1f}" for it in gains)
        rows.append({**row, "Last task": f"{100 * result.summary['variants'][BOTH]['last_task']:.0f}"})
    print_table(rows)


def learners(args: argparse.Namespace) -> None:
    defended = [f"+{defence}{modules}" for defence in DEFENCES for modules in ("", "+aflc", "+aflc+raer")]
    variants = [learner + switches for learner in LEARNERS for switches in ("", *defended)]
    variants += [f"{PLAIN}+{reading}" for reading in CALIBRATIONS[1:]]
    _print(run(PRESET, {"continual.variants": variants, "continual.memory_sweep": []}))


def cifar(args: argparse.Namespace) -> None:
    """The paper's stream, memory and radius, with a network and a recipe that suit two cores."""
    small = {"data.source": args.data, "model.architecture": "small-cnn", "recipe.epochs": 3, "continual.seeds": 5}
    small |= {"recipe.learning_rate": 0.05, "recipe.schedule": "step", "recipe.milestones": [0.8]}
    _print(run("continual-cifar10-200", {**small, "continual.joint_factor": 2, "attack.samples": 500}))


def _print(result: Result) -> None:
    for table in figures_of(result).summary_tables(result):
        print_table([dict(zip(table.cells.columns, row, strict=True)) for row in table.cells.to_numpy().tolist()])
        print()
    print(*result.warnings, sep="\n")


def main() -> None:
    tables = {table.__name__: table for table in (preset, elsewhere, learners, cifar)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--data", help="for cifar: the path of cifar10-small.zip")
    args = parser.parse_args()
    if args.table == "cifar" and not args.data:
        parser.error("cifar needs --data")
    with own_store():
        tables[args.table](args)


if __name__ == "__main__":
    main()
