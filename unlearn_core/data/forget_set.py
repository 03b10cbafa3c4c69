"""A table of the rows to forget, for a user who has no other data. Its columns are the head's features, as they are."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unlearn_core.data import limits
from unlearn_core.data.files import DiskFiles
from unlearn_core.data.layouts.tabular import without_totals
from unlearn_core.data.tables.formats import read_table
from unlearn_core.data.tables.keys import find_keys
from unlearn_core.data.tables.numbers import read_numbers
from unlearn_core.data.tables.roles import find_roles, named_column
from unlearn_core.data.tables.table import INDEX, Table
from unlearn_core.errors import Ambiguous, InputError
from unlearn_core.spec.data import ReadOptions
from unlearn_core.wording import some_of


@dataclass(frozen=True, eq=False)
class ForgetSet:
    features: NDArray[np.float64]
    labels: NDArray[np.int64]
    public: NDArray[np.float64]  # the rows without a label
    warnings: list[str]


def read_forget_set(reading: ReadOptions, classes: str | list[str]) -> ForgetSet:
    """Labels are the numbers of the head's outputs, or else names from `classes`, which is in their order."""
    name = Path(reading.source).name
    if not os.path.isfile(reading.source):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        raise InputError(f"data.source: should be a table of the rows to forget, and {reading.source} is not a file.")
    table = read_table(DiskFiles({name: reading.source}).read(name, limits.TABLE_BYTES), name, reading)
    roles, table = find_roles(table, reading), without_totals(table)
    if "label" not in roles:
        raise Ambiguous("data.label_column", f"no column of {name} has a usual name for the classes.", table.columns)
    ignored = [named_column(table, "data.ignore_columns", column) for column in reading.ignore_columns]
    keys = find_keys(table, roles, reading)
    ignored += [*keys.others, *filter(None, [keys.id_column])]
    features, columns = _features(
        table, [it for it in table.columns if it not in (*roles.values(), *ignored, INDEX)], reading
    )
    names = table.names(roles["label"])
    labelled = names[names != ""].tolist()
    if not labelled:
        raise InputError(f"data.source: no row of {name} has a label, so there is nothing to forget.")
    order = classes if isinstance(classes, list) and classes else map(str, range(limits.CLASSES))
    number_of = {label: number for number, label in enumerate(order)}
    if strangers := sorted(set(labelled) - number_of.keys()):
        raise InputError(
            f"model.classes: list the class of each of the head's outputs, or number the labels from 0. {name} has "
            f"{some_of(strangers)}."
        )
    labels = np.array([number_of[label] for label in labelled], np.int64)
    taken = f"Weights name no features, so these columns were taken as theirs, in this order: {some_of(columns, 20)}."
    return ForgetSet(features[names != ""], labels, features[names == ""], [*table.warnings, taken])


def _features(table: Table, columns: list[str], reading: ReadOptions) -> tuple[NDArray[np.float64], list[str]]:
    """With their names. Columns of text are passed over."""
    numbers = read_numbers(table, columns, reading.decimal)
    if not numbers:
        raise InputError(f"data.source: {table.name} has no column of numbers to take as features.")
    values = np.stack(list(numbers.values()), 1, dtype=np.float64)
    for row, column in np.argwhere(np.isnan(values))[:1].tolist():
        raise InputError(f"data.source: '{list(numbers)[column]}' in {table.place(row)} is not a number. Fill it in.")
    return values, list(numbers)
