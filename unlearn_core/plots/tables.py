"""The content of a result's tables: the columns of CUPID's paper, or those that the field expects."""

from collections.abc import Mapping
from statistics import mean, stdev
from typing import Any, Literal

import pandas as pd

from unlearn_core.errors import InputError
from unlearn_core.spec.audit import VERDICTS
from unlearn_core.spec.compare import Terms
from unlearn_core.spec.measures import BY_GROUP, MEASURES
from unlearn_core.spec.text_measures import text_measures
from unlearn_core.store.result import Result

Columns = Literal["cupid", "field"]
Row = dict[str, Any]


RETAIN_MARK = "†"
TARGET, BASELINE = "Retrained (the target)", "Retrained without the listed samples (a baseline)"
_COLUMN_SETS: dict[str, dict[Columns, str]] = {
    "classification": {"cupid": "Groups, attack and distance", "field": "UA, RA, TA and MIA"},
    "language": {"cupid": "Answers and attack"},
}
COLUMNS: dict[Columns, dict[str, str]] = {
    "cupid": {
        "retain_accuracy": "Retain %",
        "forget_accuracy": "Forget %",
        "group_gap": "Gap %",
        "max_group_accuracy": "Best group %",
        "attack_auc": "Attack AUC",
        "distance_to_retrained": "Distance",
        "seconds": "Seconds",
    },
    "field": {
        "unlearning_accuracy": "UA",
        "retain_train_accuracy": "RA",
        "retain_accuracy": "TA",
        "mia_efficacy": "MIA",
        "mean_gap": "Mean gap",
        "seconds": "Seconds",
    },
}
_TEXT_COLUMNS = {
    "forget_accuracy": "Forget %",
    "forget_accuracy_reworded": "Reworded %",
    "retain_accuracy": "Retain %",
    "forget_rouge": "Forget ROUGE %",
    "retain_rouge": "Retain ROUGE %",
    "forget_damage": "Damaged %",
    "forget_loss": "Forget loss",
    "attack_auc": "Attack AUC",
}
_FIELD_LEGEND = (
    "In per cent: UA is the error on the forgotten training data, RA the accuracy on the retained training data, TA "
    "the test accuracy, and MIA the share of forgotten samples that an attack calls unseen. The mean gap is theirs to "
    "retraining, in points."
)
_SHORTFALLS = {"damaged": "damaged", "unconfirmed": "not confirmed"}


def marked(label: str, uses_retain: bool) -> str:
    return f"{label} {RETAIN_MARK}" if uses_retain else label


def column_sets(run: Result) -> dict[Columns, str]:
    """The sets of columns that the run's modality has, with their titles."""
    every: dict[Columns, str] = {"cupid": "Every measure"}
    return every if run.is_repair else _COLUMN_SETS.get(run.modality, every)


def titles_of(run: Result, columns: Columns) -> dict[str, str]:
    """The column titles by measure. Raises `InputError` if the run's modality lacks that set."""
    if columns not in column_sets(run):
        raise InputError(
            f"--columns: '{columns}' is for erasure from classifiers, and run {run.id} is not. Leave it out."
        )
    every = {key: measure.label + " %" * measure.is_share for key, measure in run.axes.items()}
    if run.modality == "language":  # the usual ones, and then the benchmark's
        return _TEXT_COLUMNS | {key: title for key, title in every.items() if key not in text_measures(None)}
    if run.is_repair or run.modality not in _COLUMN_SETS:
        return every
    return COLUMNS[columns] | {key: title for key, title in every.items() if key not in (*MEASURES, "seconds")}


def terms_of(run: Result) -> list[Terms]:
    """List the terms that the run has a table for. A single run has one."""
    if "unlearned" in run.metrics and "method" in run.summary:
        return ["own"]
    return list(dict.fromkeys(row["terms"] for row in run.summary.get("table", [])))


def legend(run: Result, columns: Columns) -> str:
    spread = run.summary.get("seeds_vary", "One run. ± is the standard deviation over the retrained models.")
    parts = [_FIELD_LEGEND * (columns == "field"), spread, run.summary.get("tuning_note")]
    return " ".join([*filter(None, parts), f"{RETAIN_MARK} uses retained data."])


def rows_of(run: Result, terms: Terms) -> list[Row]:
    """Each with a `mean` and a `deviation` by measure. The retrained models come first, as the target."""
    if "table" in run.summary:
        rows = [row for row in run.summary["table"] if row["terms"] == terms]
    else:
        own = {**run.metrics["unlearned"], "mean_gap": run.summary.get("mean_gap"), "seconds": run.seconds["unlearn"]}
        rows = [{"method": "Original", "mean": run.metrics["original"]}, {**run.summary["method"], "mean": own}]
    return [_with_error(row) for row in [*([_reference_row(run)] if run.references else []), *rows]]


def leaderboard_table(run: Result, terms: Terms, columns: Columns = "cupid") -> pd.DataFrame:
    """Return the leaderboard as text. A column of CUPID's is left out if no method has a value in it."""
    rows = rows_of(run, terms)
    titles = titles_of(run, columns)
    if columns == "cupid":
        titles = {key: title for key, title in titles.items() if any(row["mean"].get(key) is not None for row in rows)}
    lines = []
    for row in rows:
        label = marked(row["method"] + " (control)" * row.get("is_control", False), row.get("uses_retain", False))
        line = {"Method": label, **{title: _cell(run, row, key, columns) for key, title in titles.items()}}
        if "table" in run.summary and not run.is_repair:
            line["Forgot"] = _forgot(row)
        if any(each.get("verdicts") for each in rows):
            counts = ((row.get("verdicts", []).count(verdict), verdict) for verdict in VERDICTS)
            line["Verdict"] = ", ".join(f"{count} {verdict}" for count, verdict in counts if count)
        lines.append(line)
    return pd.DataFrame(lines)


def measures_table(run: Result) -> tuple[pd.DataFrame, str]:
    """Return the measures that the run has as a table of text, and a legend that says what the others need."""
    rows, lacking = [], []
    for key, measure in run.measures.items():
        if all(entry.get(key) is None for entry in run.metrics.values()):
            lacking += [f"{measure.label} needs {measure.needs}."] * (key not in BY_GROUP)
            continue
        row = {role.capitalize(): measure.format(entry.get(key)) for role, entry in run.metrics.items()}
        if len(run.references) > 1:
            row["Retrained range"] = " to ".join(map(measure.format, run.band(key) or [None]))
        rows.append({"Measure": measure.label, **row, "Definition": measure.help})
    return pd.DataFrame(rows), " ".join(lacking)


def _forgot(row: Row) -> str:
    """In how many runs the data went and the model stayed whole."""
    if row.get("forgotten") is None:
        return "not confirmed" if row.get("unconfirmed") else ""
    others = [f"{row[key]} {words}" for key, words in _SHORTFALLS.items() if row.get(key)]
    return ", ".join([f"{row['forgotten']} of {len(row['runs'])}", *others])


def _with_error(row: Row) -> Row:
    """The field reports the error on the forgotten data, and calls it an accuracy."""
    means, deviations = row["mean"], row.get("deviation", {})
    accuracy = means.get("forget_train_accuracy")
    return {
        **row,
        "mean": {**means, "unlearning_accuracy": None if accuracy is None else 1 - accuracy},
        "deviation": {**deviations, "unlearning_accuracy": deviations.get("forget_train_accuracy")},
    }


def _reference_row(run: Result) -> Row:
    values = {key: [value for entry in run.references if (value := entry.get(key)) is not None] for key in run.axes}
    means = {key: mean(each) for key, each in values.items() if each}
    return {
        "method": BASELINE if run.is_repair else TARGET,
        "mean": {**means, "seconds": run.seconds["retrain"], "mean_gap": 0.0},
        "deviation": {key: stdev(each) for key, each in values.items() if len(each) > 1},
    }


def is_share(run: Result, key: str) -> bool:
    return key not in run.axes or run.axes[key].is_share


def _cell(run: Result, row: Mapping[str, Any], key: str, columns: Columns) -> str:
    if is_share(run, key):
        scale, form = 100, ".1f" if columns == "cupid" else ".2f"
    else:
        scale, form = 1, ".1f" if key == "seconds" else run.axes[key].form
    parts = [row[part].get(key) for part in ("mean", "deviation")]
    return " ± ".join(format(scale * value, form) for value in parts if value is not None) or "n/a"
