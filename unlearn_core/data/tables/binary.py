"""Tables whose columns have types: Parquet and npz."""

import io
import math
import re
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from unlearn_core.data import limits
from unlearn_core.data.archives import check_unpacked_size
from unlearn_core.data.names import SPLIT_WORDS, composed, folded, split_named_in, tidy
from unlearn_core.data.tables.table import INDEX, TEXT, Table, as_text, check_size, make_table, stacked, tidied
from unlearn_core.errors import InputError
from unlearn_core.wording import some_of

Columns = Iterator[tuple[str, pa.Array]]


def parquet_table(content: bytes, name: str, ignored: Collection[str] = ()) -> Table:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(content))
        groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        check_unpacked_size(name, sum(group.total_byte_size for group in groups), len(content), 4 * limits.TABLE_BYTES)
        check_size(name, file.metadata.num_rows, file.metadata.num_columns)
        check_size(name, sum(group.column(at).num_values for group in groups for at in range(group.num_columns)), 1)
        read = file.read()
        read.validate(full=True)
        columns, unusable = list(_range_index(read)), []
        for heading, column in zip(read.column_names, read.columns, strict=True):
            found = list(_plain_columns(name, tidy(heading), column.combine_chunks()))
            columns += found
            unusable += [] if found else [heading]
    except InputError:
        raise
    except Exception:  # Arrow raises many kinds
        raise InputError(f"data.source: {name} is damaged, or not a Parquet file.") from None
    warnings = [f"Left out columns that hold neither numbers nor text: {some_of(unusable)}."] if unusable else []
    return make_table(name, columns, range(1, read.num_rows + 1), ignored, warnings=warnings)


def _range_index(table: pa.Table) -> Columns:
    """pandas stores an index of evenly spaced numbers as a note, and not as a column."""
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index.get("kind") == "range":
            numbers = range(index["start"], index["stop"], index["step"])
            if len(numbers) == table.num_rows and (index["name"] or numbers != range(len(numbers))):
                yield tidy(str(index["name"] or INDEX)), pa.array(numbers, pa.int64())


def _plain_columns(name: str, heading: str, column: pa.Array) -> Columns:
    """A column of equally long lists, such as embeddings, becomes a column for each place."""
    kind, types = column.type, pa.types
    if types.is_dictionary(kind):
        yield from _plain_columns(name, heading, column.dictionary_decode())
    elif types.is_integer(kind):
        yield heading, column
    elif types.is_floating(kind) or types.is_decimal(kind):
        yield heading, column.cast(pa.float64())
    elif types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        lengths = pc.unique(pc.list_value_length(column)).to_pylist()
        if len(lengths) == 1 and lengths[0]:
            check_size(name, len(column), lengths[0])
            for place in range(lengths[0]):
                yield from _plain_columns(name, f"{heading}_{place}", pc.list_element(column, place))
    elif not types.is_nested(kind) and not types.is_binary(kind) and not types.is_large_binary(kind):
        yield heading, tidied(as_text(column))


def npz_table(content: bytes, name: str) -> Table:
    """Arrays with a row for each sample, such as X and y, or x_train, y_train, x_test and y_test."""
    arrays = _npz_arrays(content, name)
    headings = next((arrays.pop(key) for key in list(arrays) if folded(key) in ("featurenames", "columns")), None)
    arrays = _with_split_column(arrays, name)
    by_split: dict[str | None, dict[str, NDArray[Any]]] = defaultdict(dict)
    for key, array in arrays.items():
        if array.ndim and array.size:
            plain = "_".join(word for word in re.split(r"[\W_]+", key) if word.lower() not in SPLIT_WORDS)
            by_split[split_named_in(key)][plain if split_named_in(key) else key] = array
    if len(by_split) > 1:
        by_split.pop(None, None)
    if not by_split:
        raise InputError(f"data.source: {name} holds no arrays.")
    tables = []
    for split, chosen in by_split.items():
        count = len(max(chosen.values(), key=lambda array: (array.ndim > 1, len(array))))
        odd = [key for key, array in chosen.items() if len(array) != count]
        check_size(name, count, sum(math.prod(array.shape[1:]) for array in chosen.values()))
        columns = (each for key, array in chosen.items() if key not in odd for each in _spread(key, array, headings))
        warnings = [f"Left out arrays that do not have {count:,} rows: {some_of(odd)}."] if odd else []
        tables.append(make_table(f"{name}/{split}" if split else name, columns, range(count), warnings=warnings))
    return stacked(tables)


def _with_split_column(arrays: dict[str, NDArray[Any]], name: str) -> dict[str, NDArray[Any]]:
    """In place of arrays such as train_idx and test_mask."""
    picks = {
        key: split for key in arrays if re.search("(?i)idx|indices|index|mask", key) and (split := split_named_in(key))
    }
    whole = [array for key, array in arrays.items() if array.ndim > 1 and not split_named_in(key)]
    if not picks or not whole:
        return arrays
    splits = np.full(len(whole[0]), "train" if "train" not in picks.values() else "", "<U5")
    for key, split in picks.items():
        try:
            splits[
                arrays[key].astype(bool) if arrays[key].dtype == np.int8 or "mask" in key.lower() else arrays[key]
            ] = split
        except IndexError:
            raise InputError(f"data.source: {key} in {name} does not pick among {len(splits):,} rows.") from None
    return {**{key: array for key, array in arrays.items() if key not in picks}, "split": splits}


def _npz_arrays(content: bytes, name: str) -> dict[str, NDArray[Any]]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            check_unpacked_size(name, unpacked, len(content), 2 * limits.TABLE_BYTES)
            members = [member for member in archive.namelist() if member.endswith(".npy")]
            return {member[:-4]: npy_array(archive.read(member), f"{member[:-4]} in {name}") for member in members}
    except InputError:
        raise
    except Exception:  # each kind of compression has errors of its own
        raise InputError(f"data.source: {name} is damaged, or not an npz file.") from None


def npy_array(content: bytes, name: str, key: str = "data.source") -> NDArray[Any]:
    try:
        array: NDArray[Any] = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
        if array.dtype.kind in "SU":
            cells = [
                cell.decode("utf-8") if isinstance(cell, bytes) else composed(cell) for cell in array.ravel().tolist()
            ]
            return np.array(cells, str).reshape(array.shape)
    except Exception as error:  # the header is parsed as Python literals
        if "allow_pickle" in str(error):
            raise InputError(
                f"{key}: {name} is pickled, and loading it could run code. Save text as array.astype(str)."
            ) from None
        raise InputError(f"{key}: {name} is damaged, or not a NumPy array.") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{key}: {name} holds {array.dtype}, and neither plain numbers nor text.")
    return array.astype({"f": np.float64, "b": np.int8}.get(array.dtype.kind, array.dtype.newbyteorder("=")))


def _spread(key: str, array: NDArray[Any], headings: NDArray[Any] | None) -> Columns:
    columns = array.reshape(len(array), -1).T
    names = [key] if len(columns) == 1 else [f"{key}_{place}" for place in range(len(columns))]
    if headings is not None and array.ndim == 2 and headings.shape == (len(columns),) and folded(key) != "y":
        names = [tidy(str(heading)) for heading in headings]
    for heading, column in zip(names, columns, strict=True):
        yield heading, tidied(pa.array(column.tolist(), TEXT)) if array.dtype.kind == "U" else pa.array(column)
