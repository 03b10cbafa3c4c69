"""A file's content to a table, whichever format it is in."""

from collections.abc import Iterator
from itertools import chain, islice

from unlearn_core.data.encodings import decoded_text
from unlearn_core.data.names import folded, split_named_in
from unlearn_core.data.tables.binary import npz_table, parquet_table
from unlearn_core.data.tables.grid import TextSize, names_columns, table_of_rows
from unlearn_core.data.tables.rows import SEPARATORS, Row, likeliest_separator, sheet_rows, text_rows
from unlearn_core.data.tables.table import Table, stacked
from unlearn_core.errors import Ambiguous, InputError
from unlearn_core.spec.data import ReadOptions

# A .txt file counts only where it is named: beside images it is a README more often than a table.
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".parquet", ".pq", ".npz", ".csv.gz", ".tsv.gz")
OTHER_TABLE_SUFFIXES = (".txt", ".tab", ".data", ".dat", ".train", ".test", ".xls")


def read_table(content: bytes, name: str, reading: ReadOptions) -> Table:
    refuse_old_excel(content, name)
    if name.lower().endswith((".parquet", ".pq")):
        return parquet_table(content, name, reading.ignore_columns)
    if name.lower().endswith(".npz"):
        return npz_table(content, name)
    if content.startswith(b"PK\x03\x04"):
        return _workbook_table(content, name, reading)
    text = decoded_text(content, name, reading.encoding)
    separator = SEPARATORS.get(reading.separator) or likeliest_separator(text)
    rows, has_points = text_rows(text, separator, name), separator not in ";\t"
    size = TextSize(max(text.count("\n"), text.count("\r")), text.count(separator))
    return table_of_rows(
        name, rows, reading, ragged=False, decimal_point=has_points, row_names=separator != ",", size=size
    )


def refuse_old_excel(content: bytes, name: str, key: str = "data.source") -> None:
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{key}: {name} is an old .xls workbook, or has a password. Save it as plain xlsx or CSV.")


def _workbook_table(content: bytes, name: str, reading: ReadOptions) -> Table:
    sheets: dict[str, Iterator[Row]] = {}
    headed, wide = [], []
    for title, rows in sheet_rows(content, name).items():
        head = list(islice(rows, 50))
        sheets[title] = chain(head, rows)
        if full := [row.cells for row in head if sum(map(bool, row.cells)) > 1]:
            wide.append(title)
            headed += [title] if any(names_columns(cells, reading) for cells in full) else []
    chosen = headed or wide or list(sheets)[:1]
    if reading.sheet:
        chosen = [title for title in sheets if folded(title) == folded(reading.sheet)][:1]
        if not chosen:
            raise Ambiguous("data.sheet", f"{name} has no sheet '{reading.sheet}'.", sheets)
    if not chosen:
        raise InputError(f"data.source: {name} is empty.")
    if len(chosen) > 1 and not all(map(split_named_in, chosen)):
        raise Ambiguous("data.sheet", f"{name} has a table on more than one sheet.", chosen)
    names = {title: f"{name}/{title}" if len(chosen) > 1 else name for title in chosen}
    return stacked([table_of_rows(names[t], sheets[t], reading, ragged=True, decimal_point=False) for t in chosen])
