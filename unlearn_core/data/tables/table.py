"""Named columns, with where each row came from."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from unlearn_core.data import limits
from unlearn_core.data.dataset import Strings
from unlearn_core.data.names import folded, tidy, whole_number
from unlearn_core.errors import Ambiguous, InputError
from unlearn_core.wording import some_of

TEXT = pa.large_string()
# What the column of row names is called, which pandas and R leave without a heading.
INDEX = "(index)"


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    columns: dict[str, pa.Array]  # tidied text without nulls, or numbers
    lines: NDArray[np.int64]  # as an editor or a spreadsheet counts them
    numbers: NDArray[np.int64]  # from 0, among the rows of data in their file
    part_of: NDArray[np.int64]  # into `parts`
    parts: list[str]  # the files, or an npz's groups of arrays; their names may tell the split
    # Whether 1.234 may be taken for a decimal when nothing else in the table shows it.
    decimal_point: bool = True
    warnings: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int) -> str:
        return f"row {self.lines[row]} of {self.parts[self.part_of[row]]}"

    def text(self, column: str) -> pa.Array:
        return as_text(self.columns[column])

    def names(self, column: str) -> Strings:
        """A column that names things."""
        text = self.text(column)
        if (row := pc.index(pc.greater(pc.utf8_length(text), limits.NAME_LENGTH), True).as_py()) >= 0:
            raise InputError(
                f"data.source: '{column}' in {self.place(row)} is longer than {limits.NAME_LENGTH} characters."
            )
        names = text.to_pylist()
        # One gap makes pandas write a column of whole numbers as 3.0.
        if pc.any(pc.ends_with(text, ".0")).as_py() or pc.any(pc.match_substring(text, "e+")).as_py():
            whole = list(map(whole_number, names))
            names = whole if all(name.isdecimal() for name in whole if name) else names
        return np.array(names, str)

    def only(self, kept: NDArray[np.bool_], warning: str) -> "Table":
        """`warning` is completed with the places of the other rows."""
        if kept.all():
            return self
        places = some_of([self.place(row) for row in np.flatnonzero(~kept).tolist()], 5)
        return replace(
            self,
            columns={name: column.filter(kept) for name, column in self.columns.items()},
            lines=self.lines[kept],
            numbers=self.numbers[kept],
            part_of=self.part_of[kept],
            warnings=[*self.warnings, f"{warning}: {places}."],
        )


def make_table(
    name: str, columns: Iterable[tuple[str, pa.Array]], lines: Sequence[int], ignored: Collection[str] = (), **more: Any
) -> Table:
    """Build a table and check its headings. Only `ignored` columns may share one."""
    named: list[tuple[str, pa.Array]] = []
    for number, (heading, column) in enumerate(columns, 1):
        if re.fullmatch(r"|Unnamed: 0(\.\d+)*|__index_level_0__", heading):
            if not pc.any(pc.not_equal(as_text(column), "")).as_py():
                continue
            heading = f"column {number}" if named and not heading else INDEX
            if heading == INDEX and any(other == INDEX for other, _ in named):  # saved twice
                continue
        named.append((heading, column))
    counts, may_repeat = Counter(heading for heading, _ in named), set(map(folded, ignored))
    if twice := [heading for heading, count in counts.items() if count > 1 and folded(heading) not in may_repeat]:
        cause = (
            f"{name} has more than one column called '{twice[0][:200]}'. Rename one, set data.header_row if the names "
            "are on another line, or leave them all out."
        )
        raise Ambiguous("data.ignore_columns", cause, twice)
    if not len(lines) or not named:
        raise InputError(f"data.source: {name} has no rows of data.")
    numbers = np.arange(len(lines))
    return Table(name, dict(named), np.array(lines, np.int64), numbers, np.zeros_like(numbers), [name], **more)


def stacked(tables: list[Table]) -> Table:
    """One below the other."""
    first = tables[0]
    for other in tables[1:]:
        if odd := sorted(first.columns.keys() ^ other.columns.keys()):
            raise InputError(
                f"data.source: {first.name} and {other.name} differ in the columns {some_of(odd)}. "
                "data.table picks one."
            )
    check_size(f"{first.name} with the other files", sum(map(len, tables)), len(first.columns))
    columns = {}
    for name in first.columns:
        pieces = [table.columns[name] for table in tables]
        columns[name] = pa.concat_arrays(pieces if len({p.type for p in pieces}) == 1 else list(map(as_text, pieces)))
    offsets = np.cumsum([0, *(len(table.parts) for table in tables[:-1])])
    return Table(
        " and ".join(table.name for table in tables),
        columns,
        np.concatenate([table.lines for table in tables]),
        np.concatenate([table.numbers for table in tables]),
        np.concatenate([table.part_of + offset for table, offset in zip(tables, offsets, strict=True)]),
        [part for table in tables for part in table.parts],
        all(table.decimal_point for table in tables),
        [warning for table in tables for warning in table.warnings],
    )


def as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))
        if pc.all(whole).as_py():  # ids and labels that passed through floats
            column = column.cast(pa.int64())
    return column.cast(TEXT).fill_null("")


def tidied(text: pa.Array) -> pa.Array:
    if not pc.all(pc.string_is_ascii(text)).as_py():
        return pa.array(map(tidy, text.to_pylist()), TEXT)
    return pc.ascii_trim(text, " \t\r\n\0")


def check_size(name: str, rows: int, columns: int) -> None:
    if columns > limits.COLUMNS:
        raise InputError(f"data.source: {name} has more than {limits.COLUMNS:,} columns, which is the limit.")
    if rows * columns > limits.CELLS:
        raise InputError(f"data.source: {name} has more than {limits.CELLS:,} cells, which is the limit.")
