"""From rows of cells to a table: past the title, down to the last row of data."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple, get_args

import numpy as np
import pyarrow as pa

from unlearn_core.data.names import folded, is_image, tidy
from unlearn_core.data.tables.numbers import GAP
from unlearn_core.data.tables.roles import usual_headings
from unlearn_core.data.tables.rows import Row
from unlearn_core.data.tables.table import TEXT, Table, check_size, make_table, tidied
from unlearn_core.errors import Ambiguous, InputError
from unlearn_core.spec.data import ReadOptions, Role
from unlearn_core.wording import some_of

_HEAD_ROWS = 60
_CELLS_AT_ONCE = 500_000
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?", re.IGNORECASE)


class TextSize(NamedTuple):
    lines: int
    separators: int


def table_of_rows(
    name: str,
    rows: Iterable[Row],
    reading: ReadOptions,
    *,
    ragged: bool,
    decimal_point: bool,
    row_names: bool = False,
    size: TextSize | None = None,
) -> Table:
    """`ragged` rows may leave out their empty last cells. In a text file, a short row has lost one anywhere.

    `row_names` allows for R's, which have no heading. Between commas, unquoted decimal commas would look the same.
    """
    filled = (row for row in rows if any(map(str.strip, row.cells)))
    head = list(islice(filled, _HEAD_ROWS + (reading.header_row or 0)))
    if not head:
        raise InputError(f"data.source: {name} is empty.")
    if row_names and _lacks_first_heading(head):
        head[0] = Row(head[0].line, ["", *head[0].cells])
    at = _header_place(name, head, reading)
    if at is None:
        first = _first_full(head)
        header, body = [f"column {number + 1}" for number in range(_reach(head[first].cells))], head[first:]
    else:
        header, body = head[at].cells, head[at + 1 :]
    width = max(len(header), *(_reach(row.cells) for row in body if ragged), 1)
    if size and body:  # counting takes a moment, and reading up to the limit half a minute
        check_size(name, min(size.lines, size.separators // max(1, width - 1)) - body[0].line + 1, width)
    notes: list[str] = []
    even = _evened(name, chain(body, filled), header, width, ragged, notes)

    lines: list[int] = []
    pieces: list[pa.Array] = [pa.array([], TEXT)]
    while batch := list(islice(even, 1 + _CELLS_AT_ONCE // width)):
        lines += [row.line for row in batch]
        check_size(name, len(lines), width)
        pieces.append(tidied(pa.array(list(chain.from_iterable(row.cells for row in batch)), TEXT)))
    cells = pa.concat_arrays(pieces)
    headings = [" ".join(tidy(cell).split()) for cell in header] + [""] * (width - len(header))
    columns = ((heading, cells.take(np.arange(place, len(cells), width))) for place, heading in enumerate(headings))
    warnings = [f"Left out these rows of {name}, which look like notes: {some_of(notes)}."] if notes else []
    return make_table(name, columns, lines, reading.ignore_columns, decimal_point=decimal_point, warnings=warnings)


def names_columns(cells: list[str], reading: ReadOptions) -> bool:
    wanted = {folded(reading.label_column)} if reading.label_column else usual_headings("label", "path")
    return any(folded(cell) in wanted for cell in cells)


def _lacks_first_heading(head: list[Row]) -> bool:
    first, *rest = (row.cells for row in head)
    is_wider = all(len(cells) == _reach(cells) == len(first) + 1 for cells in rest[:1])
    return len(first) > 1 and bool(rest) and is_wider and _is_data(rest[0]) and not _is_data(first)


def _header_place(name: str, head: list[Row], reading: ReadOptions) -> int | None:
    if reading.header_row is not None:
        lines = [row.line for row in head]
        if reading.header_row and reading.header_row not in lines:
            raise InputError(f"data.header_row: row {reading.header_row} of {name} is empty.")
        return lines.index(reading.header_row) if reading.header_row else None
    first = _first_full(head)
    if not _is_data(head[first].cells) and _is_like_the_rest(name, head[first], head[first + 1 :], reading):
        return None
    for place, row in enumerate(head[first:], first):
        if _is_data(row.cells):
            # pandas numbers the columns that have no names.
            numbered = [cell for cell in row.cells if cell.isdecimal()]
            if len(numbered) > 1 and numbered == list(map(str, range(len(numbered)))) and place == first:
                return place
            if not (names_columns(row.cells, reading) and place == first and not any(map(is_image, row.cells))):
                return _first_full(head[:place]) if place > first else None
        if names_columns(row.cells, reading):
            return place
    return first


def _is_like_the_rest(name: str, first: Row, rest: list[Row], reading: ReadOptions) -> bool:
    """For a row of mostly words. In data they come again further down, and numbers stand above numbers."""
    rows = [row.cells for row in rest if len(row.cells) == len(first.cells) and row.cells != first.cells]
    roles, alike, numbers, unlike = usual_headings(*get_args(Role)), 0, 0, 0
    for cell, *below in zip(first.cells, *rows, strict=True):
        cell, filled = cell.strip(), [each.strip() for each in below if each.strip()]
        if not filled or re.match(GAP, cell, re.IGNORECASE):
            continue
        if 2 * sum(bool(_NUMBER.fullmatch(each)) for each in filled) > len(filled):
            if not _NUMBER.fullmatch(cell):
                return False
            numbers += 1
        elif cell in filled:
            alike += 1
        elif folded(cell) in roles or folded(cell) == folded(reading.label_column or "-"):
            return False
        else:
            unlike += 1
    if alike and (numbers or alike >= unlike):
        return True
    if alike or numbers:
        choices = {"0": "It is data", str(first.line): "It names the columns"}
        cause = f"row {first.line} of {name} ({some_of(first.cells, 4)}) may be data, or may name the columns."
        raise Ambiguous("data.header_row", cause, choices, choices)
    return False


def _first_full(head: list[Row]) -> int:
    """Titles and export details fill fewer cells than the table. A column of row names has no heading."""
    counts = [sum(bool(cell.strip()) for cell in row.cells) for row in head]
    usual = sorted(counts)[len(counts) * 2 // 3]
    unnamed = (len(row.cells) > 1 and not row.cells[0].strip() for row in head)
    return next(place for place, (n, extra) in enumerate(zip(counts, unnamed, strict=True)) if n + extra >= usual)


def _is_data(cells: list[str]) -> bool:
    filled = [cell.strip() for cell in cells if cell.strip()]
    return any(map(is_image, filled)) or 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in filled) >= len(filled)


def _reach(cells: list[str]) -> int:
    return max((place for place, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _evened(
    name: str, rows: Iterable[Row], header: list[str], width: int, ragged: bool, notes: list[str]
) -> Iterator[Row]:
    named = _reach(header)
    for line, cells in rows:
        if cells == header:  # files that were joined
            continue
        if len(cells) != width:
            if len(cells) == 1 and named > 1:
                notes.append(str(line))
                continue
            if _reach(cells) > width or (len(cells) < named and not ragged):
                raise InputError(
                    f"data.source: row {line} of {name} has {len(cells)} cells, and the header has {named}. A cell "
                    "that holds the separator needs quotation marks. If the separator or the header was mistaken, set "
                    "data.separator or data.header_row."
                )
            cells = cells[:width] + [""] * (width - len(cells))
        yield Row(line, cells)
