"""The columns that have no role, as the inputs of a model."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unlearn_core.data.catalogue import Features
from unlearn_core.data.dataset import Strings
from unlearn_core.data.tables.numbers import read_numbers
from unlearn_core.data.tables.roles import named_column
from unlearn_core.data.tables.table import INDEX, TEXT, Table, check_size
from unlearn_core.errors import InputError
from unlearn_core.spec.data import ReadOptions
from unlearn_core.wording import counted, some_of

_MOST_CATEGORIES = 100


def read_features(
    table: Table, taken: Collection[str], labels: Strings, reading: ReadOptions
) -> tuple[Features, list[str]]:
    """The features, and warnings."""
    ignored = [named_column(table, "data.ignore_columns", name) for name in reading.ignore_columns]
    forced = [named_column(table, "data.category_columns", name) for name in reading.category_columns]
    for name in reading.number_columns:
        table = _with_flags_as_numbers(table, named_column(table, "data.number_columns", name))
    free = [name for name in table.columns if name not in (*taken, *ignored, INDEX)]
    numbers = read_numbers(table, [name for name in free if name not in forced], reading.decimal)
    empty = [name for name, values in numbers.items() if np.isnan(values).all()]
    columns = {name: values for name, values in numbers.items() if name not in empty}
    gaps = {name: count for name, values in columns.items() if (count := int(np.isnan(values).sum()))}

    categories, texts, telling = {}, [], []
    for name in (name for name in free if name not in numbers):
        encoded = table.text(name).dictionary_encode()
        values, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        if name not in forced and not 1 < len(values) <= min(_MOST_CATEGORIES, len(table) // 2):
            texts.append(name)
        elif name not in forced and len(set(zip(codes.tolist(), labels.tolist(), strict=True))) == len(values):
            telling.append(name)
        else:
            categories[name] = sorted(values)
            check_size(table.name, len(table), len(columns) + len(values))
            columns |= {
                f"{name}={value}": codes == code for value, code in sorted((v, c) for c, v in enumerate(values))
            }
    if not columns:
        raise InputError(
            f"data.source: {table.name} has no column of numbers or categories to learn from. "
            "If a column names images, set data.path_column. If one holds texts, set data.text_column."
        )

    warnings = [
        sentence.format(some_of(names))
        for names, sentence in (
            (empty, "Left out empty columns: {}."),
            (
                texts,
                "Left out columns of text that are not a few categories: {}. data.category_columns brings them in, and "
                "data.text_column classifies by one of them alone.",
            ),
            (telling, "Left out columns that give the label away: {}. data.category_columns brings them in."),
            (list(gaps), f"Filled {counted(sum(gaps.values()), 'gap')} with the training mean, in the columns {{}}."),
        )
        if names
    ]
    return Features(np.stack(list(columns.values()), 1, dtype=np.float64), list(columns), categories), warnings


def _with_flags_as_numbers(table: Table, name: str) -> Table:
    flags = pc.index_in(pc.utf8_lower(table.text(name)), pa.array(["false", "true"], TEXT))
    return table if flags.null_count else replace(table, columns={**table.columns, name: flags})


def features_like(table: Table, like: Features, reading: ReadOptions) -> tuple[Features, list[str]]:
    """Another table's rows in the columns and categories of `like`, and warnings."""
    own = {name: named_column(table, "data.source", name) for name in (*like.numeric, *like.categories)}
    for name in like.numeric:
        table = _with_flags_as_numbers(table, own[name])
    numbers = read_numbers(table, [own[name] for name in like.numeric], reading.decimal)
    if texts := [name for name in like.numeric if own[name] not in numbers]:
        raise InputError(f"data.source: in {table.name}, these columns should hold numbers: {some_of(texts)}.")
    columns, strangers = [numbers[own[name]] for name in like.numeric], []
    for name, values in like.categories.items():
        cells = table.text(own[name]).to_numpy(zero_copy_only=False)
        columns += [cells == value for value in values]
        strangers += [f"{name}={value}" for value in sorted(set(cells) - set(values))]
    warnings = [f"The model has no input for these categories: {some_of(strangers)}."] if strangers else []
    if gaps := [name for name in like.numeric if np.isnan(numbers[own[name]]).any()]:
        warnings.append(f"Filled gaps with the training mean, in the columns {some_of(gaps)}.")
    return replace(like, values=np.stack(columns, 1, dtype=np.float64)), warnings
