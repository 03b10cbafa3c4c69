"""Text to rows of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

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
    """Without Excel's hint and the code fence of a paste."""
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
