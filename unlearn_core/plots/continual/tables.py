"""A continual run's labels, and its metrics as tables of text for the screen, the terminal and the report."""

from collections.abc import Mapping

import pandas as pd

from unlearn_core.plots.panel import ResultTable
from unlearn_core.plots.style import GUIDE, SERIES
from unlearn_core.spec.continual import EVASIONS, NORMS, STREAM_MEASURES
from unlearn_core.store.result import Result
from unlearn_core.wording import counted


def colour_of(run: Result, variant: str) -> str:
    """Grey for a baseline."""
    listed = run.spec["continual"]["variants"]
    return SERIES[listed.index(variant) % len(SERIES)] if variant in listed else GUIDE


def classes_of_tasks(run: Result) -> list[list[str]]:
    return [[run.provenance["classes"][label] for label in task] for task in run.summary["tasks"]]


Spread = Mapping[str, float]

# Key -> title, factor and decimals.
_COSTS = {
    "class_clean_forgetting": ("Forgetting", 100, 1),
    "class_attacked_forgetting": ("Forgetting, attacked", 100, 1),
    "crd": ("CRD", 1, 1),
    "fri": ("FRI", 1, 1),
    "rrd": ("RRD", 1, 1),
    "gradient_cosine": ("Cosine", 1, 2),
    "seconds": ("Seconds", 1, 1),
}


def attack_words(run: Result) -> str:
    attack = run.summary["attack"]
    name = EVASIONS[attack["name"]] + f"-{attack['steps']}" * (attack["name"] == "pgd")
    restarts = f", {attack['restarts']} restarts" * (attack["restarts"] > 1 and attack["name"] != "fgsm")
    return f"{name} in {NORMS[attack['norm']]} with ε = {attack['radius']:.3g}{restarts}"


def interval_words(run: Result) -> str:
    seeds = run.summary["seeds"]
    return f"Means of {seeds} seeds, with 95 % intervals." if seeds > 1 else "One seed, so there is no interval."


def accuracy_table(run: Result) -> ResultTable:
    columns = {key: (title, 100, 1) for key, title in STREAM_MEASURES.items()}
    legend = (
        f"Final accuracy in per cent, averaged over tasks. {interval_words(run)} The attack is {attack_words(run)}. "
        "All classes is class-incremental testing, and task given is task-incremental."
    )
    return ResultTable("Accuracy", _by_variant(run, columns), legend)


def costs_table(run: Result) -> ResultTable:
    legend = (
        "In points, apart from the last two. Forgetting is a task's fall from its best, among all classes. CRD is the "
        "clean accuracy that the defence costs its learner, and FRI the forgetting that it adds. RRD is the attacked "
        "accuracy below joint training's. The cosine is between the input gradients and joint training's. A dash "
        "means that the measure does not apply, or that its baseline was not trained."
    )
    return ResultTable("Forgetting, and the price of robustness", _by_variant(run, _COSTS), legend)


def shares_table(run: Result) -> ResultTable:
    rows = [
        {
            "Module": share["module"],
            "Added to": share["added_to"],
            **{STREAM_MEASURES[key]: _difference(share[key]) for key in ("class_clean", "class_attacked", "last_task")},
        }
        for share in run.summary["modules"]
    ]
    seeds = counted(run.summary["seeds"], "seed")
    legend = f"In points, paired over {seeds}. A share is unclear if its 95 % interval includes 0."
    return ResultTable("What each module adds", pd.DataFrame(rows), legend)


def _by_variant(run: Result, columns: Mapping[str, tuple[str, int, int]]) -> pd.DataFrame:
    rows = [
        {
            "Variant": name + " (baseline)" * (name not in run.summary["variants"]),
            **{title: _cell(measures.get(key), factor, places) for key, (title, factor, places) in columns.items()},
        }
        for name, measures in run.summary["measures"].items()
    ]
    return pd.DataFrame(rows)


def _cell(value: Spread | None, factor: int, decimals: int, sign: str = "") -> str:
    if value is None:
        return "–"
    margin = "" if value["margin"] is None else f" ± {factor * value['margin']:.{decimals}f}"
    return f"{factor * value['mean']:{sign}z.{decimals}f}{margin}"


def _difference(value: Spread) -> str:
    is_clear = value["margin"] is not None and abs(value["mean"]) > value["margin"]
    return _cell(value, 100, 1, "+") + ("" if is_clear else " (unclear)")
