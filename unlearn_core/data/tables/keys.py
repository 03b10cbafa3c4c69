"""The columns that name rows and do not describe them: by their heading, such as `BookingId`, or by their values."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from unlearn_core.data.dataset import KeyColumn
from unlearn_core.data.names import folded
from unlearn_core.data.tables.roles import KEY_WORDS, usual_headings
from unlearn_core.data.tables.table import INDEX, Table
from unlearn_core.errors import Ambiguous
from unlearn_core.spec.data import ReadOptions, Role

ROW_NUMBERS = {"": "No column: rows count from 0"}
ROW_COUNTERS = {"index", "idx", "indices"}

_SURE_WORDS = {"id", "ids", "uid", "uuid", "guid", "key", "pk", "identifier"}
# These also head measurements and categories, so their values must be unique too.
_LIKELY_WORDS = {*KEY_WORDS, *ROW_COUNTERS, "reference", "serial", "sku", "#", "nº"}
_ENDS_LIKE_ID = re.compile(
    r".*(paid|acid|lipid|fluid|liquid|solid|valid|grid|hybrid|humid|covid|rapid|roid|opioid)|[abkm]id"
)
# Before one of those, these leave no doubt: `order_no` is a key, and `Reynolds number` may be none.
_NUMBERED = re.compile(
    r"(booking|order|invoice|account|ticket|contract|policy|case|claim|record|transaction|kunden?)"
    r"(no|nr|num|number|nummer|ref|reference)"
)
_WHOLE = r"^\d+(\.0)?$"
_NUMBER = re.compile(r"[-+−(]?[$€£¥]? ?[\d.,'’\s]+(e[-+]?\d+)? ?[-)%$€£¥]?", re.IGNORECASE)
_LONGEST_NAME, _MOST_KEPT = 100, 30
# In fewer rows, a measurement may well be unique. And so may small numbers, such as ages in a made-up table.
_LEAST_ROWS, _SMALL = 20, 200


class Keys(NamedTuple):
    id_column: str | None
    others: list[str]  # of numbers, which must not be features
    columns: dict[str, KeyColumn]


def is_key_heading(heading: str) -> bool:
    return _is_sure(heading) or bool(_LIKELY_WORDS.intersection(_words(heading)[-1:])) or _is_compound(heading)


def key_columns(table: Table, roles: Mapping[Role, str], reading: ReadOptions) -> dict[str, KeyColumn]:
    """Return the columns that a request could mean, the likeliest first."""
    taken = {INDEX, *(name for role, name in roles.items() if role not in ("id", "subject"))}
    given = {folded(name) for name in (*reading.category_columns, *reading.number_columns)}
    found = {}
    for name in sorted(
        table.columns, key=lambda name: (name not in roles.values(), not _is_sure(name), not is_key_heading(name))
    ):
        is_free = name in (roles.get("id"), roles.get("subject")) or (name not in taken and folded(name) not in given)
        if is_free and name != INDEX and (column := _key_column(table, name, is_named=name in roles.values())):
            found[name] = column
        if len(found) == _MOST_KEPT:
            break
    return found


def find_keys(table: Table, roles: Mapping[Role, str], reading: ReadOptions) -> Keys:
    """Find the keys of a table of features. A key replaces row numbers, also those that pandas wrote."""
    columns, id_column = key_columns(table, roles, reading), roles.get("id")
    ignored = set(map(folded, reading.ignore_columns))
    free = [name for name in table.columns if name not in (*roles.values(), INDEX) and folded(name) not in ignored]
    keys = [name for name in columns if name in free and columns[name].may_be_the_id and is_key_heading(name)]
    unnamed = [name for name in columns if name in free and name not in keys and _may_count(columns[name])]
    if reading.id_column == "" or len(free) <= len(keys) + len(unnamed):  # then they are all there is to learn from
        unnamed = []
    serial = [name for name in unnamed if _is_dense(columns[name])]
    if reading.id_column is None and (id_column is None or folded(id_column) in ROW_COUNTERS):
        named = [name for name in keys if folded(name) not in ROW_COUNTERS]
        candidates = [*named, *filter(None, [roles.get("subject")]), *([] if id_column else serial)]
        id_column = next((name for name in candidates if name in columns and columns[name].is_unique), id_column)
        if id_column is None and (first := next(iter(table.columns))) in unnamed:
            cause = f"'{first}' comes first in {table.name} and has another whole number in every row, as a key does."
            raise Ambiguous("data.id_column", cause, [first, ""], ROW_NUMBERS)
    others = [name for name in (*keys, *serial) if name != id_column and _is_whole(columns[name].values)]
    # Beside a real id, a column of numbers that is unique by chance is no rival.
    by_chance = {name for name in columns if name in free and name not in others and _is_whole(columns[name].values)}
    by_chance = {name for name in by_chance if not is_key_heading(name)}
    passed_over = {name for name in columns if folded(name) in ROW_COUNTERS}
    passed_over |= by_chance if id_column and folded(id_column) not in ROW_COUNTERS else set()
    return Keys(id_column, others, {k: v for k, v in columns.items() if k == id_column or k not in passed_over})


def _key_column(table: Table, name: str, *, is_named: bool) -> KeyColumn | None:
    start = [str(cell) for cell in table.columns[name][:10].to_pylist() if cell not in (None, "")]
    is_whole = all(re.match(_WHOLE, cell) for cell in start)
    is_sure = is_named or _is_sure(name)
    is_called_a_key = is_sure or is_key_heading(name)
    if not is_sure and not is_whole and 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in start) >= len(start):
        return None
    if not is_called_a_key and is_whole and len(set(start)) < len(start):
        return None
    values = table.text(name)
    if is_whole:
        values = pc.replace_substring_regex(values, r"^(\d+)\.0$", r"\1")
    distinct = len(pc.unique(values))
    is_unique = distinct == len(table) and pc.index(values, "").as_py() < 0
    if not is_called_a_key and is_whole and not (is_unique and _is_whole(values)):
        return None
    if not is_sure and (distinct < 3 or pc.max(pc.utf8_length(values)).as_py() > _LONGEST_NAME):
        return None
    has_many = distinct > (
        min(100, max(_LEAST_ROWS, len(table) / 5)) if is_sure else max(_LEAST_ROWS, 0.9 * len(table))
    )
    return KeyColumn(values, is_unique, is_unique or (is_called_a_key and has_many))


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\W_\d]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).casefold())


def _is_sure(heading: str) -> bool:
    words, name = _words(heading), folded(heading)
    is_usual = name in usual_headings("id") or _NUMBERED.fullmatch(name) is not None
    return is_usual or bool(_SURE_WORDS.intersection(words[-1:])) or words[:1] == ["id"]


def _is_compound(heading: str) -> bool:
    """Such as `bookingid` and `Kundennummer`, but not `paid` or `lipid`."""
    word = folded(heading)
    return word.endswith(("id", "nummer", "number", "nr")) and not _ENDS_LIKE_ID.fullmatch(word)


def _is_whole(values: pa.Array) -> bool:
    return bool(pc.all(pc.match_substring_regex(values, r"^\d*$")).as_py())


def _extremes(column: KeyColumn) -> tuple[float, float]:
    found = pc.min_max(column.values.cast(pa.float64()))
    return found["min"].as_py(), found["max"].as_py()


def _may_count(column: KeyColumn) -> bool:
    if not (column.is_unique and len(column.values) >= _LEAST_ROWS and _is_whole(column.values)):
        return False
    least, most = _extremes(column)
    return least <= 1 or most >= _SMALL


def _is_dense(column: KeyColumn) -> bool:
    """A measurement with so narrow a range would repeat."""
    least, most = _extremes(column)
    return most - least < 2 * len(column.values)
