"""Text, or the sheets of an xlsx file, to rows of cells."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from unlearn_core.data import limits
from unlearn_core.data.archives import check_unpacked_size
from unlearn_core.errors import InputError

SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_END = "\0end\0"


class Row(NamedTuple):
    line: int
    cells: list[str]


def likeliest_separator(text: str) -> str:
    """The one that cuts most of the first lines into equally many cells. Commas come last, as decimals use them."""
    if hint := _EXCEL_HINT.match(text):
        return hint[1]

    def agreeing_lines(separator: str) -> int:
        widths = Counter[int]()
        with suppress(csv.Error):
            for cells in islice(csv.reader(_lines(text[:2_000_000]), delimiter=separator, skipinitialspace=True), 200):
                widths[len(cells)] += len(cells) > 1
        return max(widths.values(), default=0)

    best = max("\t;|,", key=agreeing_lines)
    return best if agreeing_lines(best) else ","


def text_rows(text: str, separator: str, name: str, key: str = "data.source") -> Iterator[Row]:
    """Split text into rows. Excel's separator hint and the code fence of a paste are left out."""
    line = 1
    try:
        reader = csv.reader(chain(_lines(text), [_END]), delimiter=separator, skipinitialspace=True)
        for cells in reader:
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                raise csv.Error("a quotation mark is never closed")
            if not (line == 1 and _EXCEL_HINT.match(text)) and not (len(cells) == 1 and cells[0].startswith("```")):
                yield Row(line, cells)
            line = reader.line_num + 1
    except (csv.Error, ValueError) as error:
        raise InputError(f"{key}: line {line} of {name} cannot be read: {error}.") from None


def _lines(text: str) -> Iterator[str]:
    """Through UTF-8, since a StringIO takes four bytes for each character."""
    return io.TextIOWrapper(io.BytesIO(text.encode("utf-8", "replace")), "utf-8", newline="")


_EXCEL_ROWS = 1_048_576


def sheet_rows(content: bytes, name: str, key: str = "data.source") -> dict[str, Iterator[Row]]:
    """The visible sheets, each read only as far as it is iterated. A formula gives the value that was saved."""
    import openpyxl

    with _explaining(name, key), warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        check_unpacked_size(name, unpacked, len(content), limits.TABLE_BYTES)
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
        return {sheet.title: _rows(sheet, name, key) for sheet in book.worksheets if sheet.sheet_state == "visible"}


@contextmanager
def _explaining(name: str, key: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception:  # zip, XML and openpyxl each have their own
        raise InputError(f"{key}: {name} is damaged, or not an xlsx workbook. Save it again, or as CSV.") from None


def _rows(sheet: Any, name: str, key: str) -> Iterator[Row]:
    with _explaining(name, key):
        sheet.reset_dimensions()  # some programs state them wrongly
        for line, cells in enumerate(sheet.iter_rows(), 1):
            if line > _EXCEL_ROWS:
                raise ValueError("too many rows")
            texts = list(map(_text, cells))
            while texts and not texts[-1]:
                texts.pop()
            yield Row(line, texts)


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    if abs(value) < 2**53 and value == int(value):
        # The format 000 shows 7 as the id 007.
        return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    text = repr(value)
    return f"{text}0" if re.search(r"\.\d{3}$", text) else text  # so that it cannot pass for thousands
