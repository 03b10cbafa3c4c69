"""A file that lists names, as rows of cells: text, a table, a workbook, JSON or a NumPy array."""

import json
import os
import re
from pathlib import Path

from unlearn_core.data import limits
from unlearn_core.data.encodings import decoded_text
from unlearn_core.data.files import DiskFiles
from unlearn_core.data.names import Finder, tidy
from unlearn_core.data.tables.binary import npy_array, parquet_table
from unlearn_core.data.tables.formats import refuse_old_excel
from unlearn_core.data.tables.rows import likeliest_separator, sheet_rows, text_rows
from unlearn_core.errors import InputError

Grid = list[list[str]]


def read_list(path: Path, index: Finder, key: str, encoding: str | None, encoding_setting: str) -> Grid:
    """Read a list file, without its empty rows. `key` is the setting that named the file."""
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        raise InputError(f"{key}: the file {path} does not exist.")
    content = DiskFiles({path.name: path}).read(path.name, limits.LIST_BYTES, key)
    grids = _binary_grids(content, path.name, key)
    if grids is None:
        grids = [_text_grid(decoded_text(content, path.name, encoding, encoding_setting), path.name, index, key)]
    grids = [[[tidy(cell) for cell in row] for row in grid] for grid in grids]
    grids = [filled for grid in grids if (filled := [row for row in grid if any(row)])]
    if len(grids) > 1:
        raise InputError(f"{key}: {path.name} has {len(grids)} sheets. Keep only the list, or save it as CSV.")
    return grids[0] if grids else []


def _binary_grids(content: bytes, name: str, key: str) -> list[Grid] | None:
    refuse_old_excel(content, name, key)
    if content.startswith(b"PK\x03\x04"):
        return [_padded([row.cells for row in rows]) for rows in sheet_rows(content, name, key).values()]
    if content.startswith(b"\x93NUMPY"):
        array = npy_array(content, name, key)
        if array.size > 2 and set(array.ravel().tolist()) <= {0, 1}:
            raise InputError(f"{key}: {name} is a mask. Save the positions instead, as numpy.flatnonzero gives them.")
        return [[[str(value)] for value in array.ravel().tolist()]]
    if content.startswith(b"PAR1"):
        table = parquet_table(content, name)
        columns = [table.text(column).to_pylist() for column in table.columns]
        return [[["id"] if len(columns) == 1 else list(table.columns), *map(list, zip(*columns, strict=True))]]
    return None


def _padded(grid: Grid) -> Grid:
    width = max(map(len, grid), default=0)
    return [row + [""] * (width - len(row)) for row in grid if row]


def _text_grid(text: str, name: str, index: Finder, key: str) -> Grid:
    if name.lower().endswith(".json") or re.fullmatch(r"\s*\[[^\[\]]*\]\s*", text):
        return _json_list(text, name, key)
    whole = [[line] for line in text.splitlines()]
    cut = [row.cells for row in text_rows(text, likeliest_separator(text), name, key)]
    # A name may hold the separator without being quoted.
    if any(index.find(line) and re.search("[,;|]", line) for (line,) in whole):
        return [[_unquoted(line.strip())] for (line,) in whole]
    return cut


def _unquoted(line: str) -> str:
    return line[1:-1].replace('""', '"') if len(line) > 1 and line[0] == line[-1] == '"' else line


def _json_list(text: str, name: str, key: str) -> Grid:
    try:
        values = json.loads(text if '"' in text else text.replace("'", '"'))  # as Python prints a list, too
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, list) or not all(type(value) in (str, int, float) for value in values):
        raise InputError(f"{key}: {name} should be one JSON list of names or numbers.")
    return [[str(value)] for value in values]
