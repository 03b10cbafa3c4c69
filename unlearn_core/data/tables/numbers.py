"""Columns of text as numbers, in whichever country they were written."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from unlearn_core.data.tables.table import TEXT, Table
from unlearn_core.errors import Ambiguous, InputError

Numbers = NDArray[np.float64]

GAP = r"^(|n/?a|nan|null|none|missing|[?.\-–—]|#[\w/]+[!?]?)$"
# In turn: minus signs, units, spaces between thousands, and accountants' negatives.
_RESPELLINGS = (
    ("^[−–]", "-"),
    (r"^(-?)[$€£¥] ?| ?[%$€£¥]$", r"\1"),
    (r"(\d)[ '’](\d{3})", r"\1\2"),
    (r"(\d)[ '’](\d{3})", r"\1\2"),
    (r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2"),
)
_LARGEST = 1e30


@dataclass(frozen=True)
class _Readings:
    """A column by each decimal mark, with NaN where a cell is no number by that mark."""

    point: Numbers
    comma: Numbers
    gaps: NDArray[np.bool_]

    def marks_shown(self) -> set[str]:
        by_point, by_comma = ~np.isnan(self.point), ~np.isnan(self.comma)
        shown = {"point": by_point & ~by_comma, "comma": by_comma & ~by_point}
        return {mark for mark, cells in shown.items() if cells.any()}


def read_numbers(table: Table, columns: list[str], decimal: str) -> dict[str, Numbers]:
    """Parse those of `columns` that hold mostly numbers. Their gaps become NaN."""
    numbers, written = {}, {}
    for name in columns:
        if table.columns[name].type != TEXT:
            numbers[name] = table.columns[name].cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            continue
        readings = _readings(table.columns[name])
        words = np.isnan(readings.point) & np.isnan(readings.comma) & ~readings.gaps
        if 2 * words.sum() <= (~readings.gaps).sum():
            written[name] = readings
    shown = set().union(*(readings.marks_shown() for readings in written.values()))
    for name, readings in written.items():
        numbers[name] = _in_one_unit(table, name, _settled(table, name, readings, decimal, shown))
    for name, values in numbers.items():
        if (huge := np.abs(values) > _LARGEST).any():
            raise InputError(f"data.source: {_cell(table, name, huge)} is infinite or too large. Mend or empty it.")
    return {name: numbers[name] for name in columns if name in numbers}


def _readings(text: pa.Array) -> _Readings:
    with suppress(pa.ArrowInvalid):  # the usual case, and many times faster
        plain: Numbers = text.cast(pa.float64()).to_numpy()
        dotted = pc.match_substring(text, ".").to_numpy(zero_copy_only=False)
        by_comma = np.where(dotted, np.nan, plain)
        if dotted.any():
            by_comma[dotted] = _by_mark(text.filter(dotted), ",", ".")
        return _Readings(plain, by_comma, np.isnan(plain))
    gaps = pc.match_substring_regex(text, GAP, ignore_case=True).to_numpy(zero_copy_only=False)
    text = pc.utf8_normalize(text, "NFKC")  # full-width digits, and spaces that do not break
    for pattern, replacement in _RESPELLINGS:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return _Readings(_by_mark(text, ".", ","), _by_mark(text, ",", "."), gaps)


def _by_mark(text: pa.Array, decimal: str, thousands: str) -> Numbers:
    whole = rf"[1-9]\d{{0,2}}([{thousands}]\d{{3}})+|\d+"
    pattern = rf"^[-+]?((({whole})([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf|infinity)$"
    fitting = pc.if_else(pc.match_substring_regex(text, pattern, ignore_case=True), text, None)
    plain = pc.replace_substring(pc.replace_substring(fitting, thousands, ""), decimal, ".")
    values: Numbers = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return values


def _settled(table: Table, name: str, readings: _Readings, decimal: str, shown_in_table: set[str]) -> Numbers:
    """A cell such as 1,234 follows the other cells of its column, and failing those, of the table."""
    point, comma = readings.point, readings.comma
    values = {"point": point, "comma": comma}.get(decimal)
    if values is None:
        twofold = (point != comma) & ~np.isnan(point) & ~np.isnan(comma)
        marks = readings.marks_shown() or shown_in_table
        if not marks and table.decimal_point and (np.abs(point) < np.abs(comma))[twofold].all():
            marks = {"point"}
        if twofold.any() and len(marks) != 1:
            cause = f"{_cell(table, name, twofold)} may have a decimal mark or a thousands mark."
            raise Ambiguous("data.decimal", cause, ["point", "comma"])
        first, second = (comma, point) if marks == {"comma"} else (point, comma)
        values = np.where(np.isnan(first), second, first)
    if (words := np.isnan(values) & ~readings.gaps).any():
        raise InputError(
            f"data.source: {_cell(table, name, words)} is not a number"
            f"{f' with a decimal {decimal} (data.decimal)' if decimal != 'auto' else ''}, like the rest of its column. "
            "Mend or empty it, or list the column in data.category_columns or data.ignore_columns."
        )
    return values


def _in_one_unit(table: Table, name: str, values: Numbers) -> Numbers:
    """Beside shares such as 0.5, 50% is one too. In a column of percentages alone, it is 50."""
    marked = pc.match_substring_regex(table.columns[name], "[%％]").to_numpy(zero_copy_only=False)
    bare = ~marked & ~np.isnan(values)
    if not marked.any() or not bare.any():
        return values
    if (large := bare & (np.abs(values) > 1)).any():
        raise InputError(
            f"data.source: {_cell(table, name, large)} may or may not be a percentage, as {_cell(table, name, marked)} "
            "is. Write the whole column in one way, or list it in data.ignore_columns."
        )
    return np.where(marked, values / 100, values)


def _cell(table: Table, column: str, where: NDArray[np.bool_]) -> str:
    row = int(where.argmax())
    return f"'{str(table.columns[column][row])[:60]}' in column '{column}', {table.place(row)},"
