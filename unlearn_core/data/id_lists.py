"""Lists of samples or of people, typed or in a file, matched to the names that the data has."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from unlearn_core.data.list_files import Grid, read_list
from unlearn_core.data.names import Finder, folded, is_number, tidy
from unlearn_core.data.tables.keys import ROW_COUNTERS, is_key_heading
from unlearn_core.data.tables.roles import KEY_WORDS, usual_headings
from unlearn_core.errors import Ambiguous, InputError
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.wording import counted, shortened, some_of

# Ranks of headings. A column of an earlier rank is the list, unless another one could be meant as well.
Headings = Sequence[Collection[str]]
ID_HEADINGS = [usual_headings("id", "path") - {"index"}, {"name", "names", "sample", "samples", "row"}, {"index"}]
PEOPLE_HEADINGS = [usual_headings("subject"), {"name", "names", "fullname", "id", "ids"}]

# A list may well have columns of its own under these.
_GENERIC: set[str] = {*usual_headings("id"), *KEY_WORDS, "name", "names"}
_KEY_ENDING = re.compile(rf"(.+?)({'|'.join(KEY_WORDS)})?")
_MOST_PIECES_OF_A_NAME = 4


@dataclass(frozen=True)
class ListOptions:
    """How a file is read, and the settings that say so."""

    encoding: str | None = None
    encoding_setting: str = "data.encoding"
    column: str | None = None
    column_setting: str | None = None
    own: Sequence[str] = ()  # the data's headings for what is listed
    others: Collection[str] = ()  # its other headings

    @classmethod
    def of(cls, request: ForgetSpec) -> "ListOptions":
        return cls(request.encoding, "forget.encoding", request.column, "forget.column")


@dataclass(frozen=True)
class Matches:
    found: dict[str, list[int]]  # a listed name -> the rows that it fits
    unknown: list[str]
    order: list[str]  # all names, as listed

    def heading_hint(self, listed: str | list[str], heading: str, setting: str | None) -> str:
        """An unusual heading cannot be told from a name that the data lacks."""
        may_be = (
            setting and isinstance(listed, str) and not heading and self.found and self.unknown[:1] == self.order[:1]
        )
        return f" If '{shortened(self.order[0], 100)}' is a heading, set {setting} to it." if may_be else ""


def match_list(
    listed: str | list[str], index: Finder, headings: Headings, key: str, options: ListOptions | None = None
) -> Matches:
    return match_names(listed_names(listed, index, headings, key, options or ListOptions())[0], index)


def match_names(names: list[str], index: Finder) -> Matches:
    rows = {name: index.find(name) for name in names}
    found = {name: own for name, own in rows.items() if own}
    return Matches(found, [name for name in rows if name not in found], names)


def listed_names(
    listed: str | list[str], index: Finder, headings: Headings, key: str, options: ListOptions
) -> tuple[list[str], str]:
    """Return the names in a list, and the heading that they stood under, if any."""
    if isinstance(listed, list):
        names, heading = [name for entry in listed for name in _names_in_entry(entry, index)], ""
    else:
        grid = read_list(Path(listed), index, key, options.encoding, options.encoding_setting)
        names, heading = _names_in_grid(grid, index, headings, options, key, Path(listed).name) if grid else ([], "")
    if not names:
        raise InputError(f"{key}: {Path(str(listed)).name} lists nothing.")
    return names, heading


def require_own_heading(names: list[str], heading: str, key: str, options: ListOptions) -> None:
    """Numbers under the heading of another of the data's columns are that column's, however well they fit ours."""
    name, own = folded(heading), {*map(folded, options.own), *ROW_COUNTERS, ""}
    if name in own or name not in map(folded, options.others) or not any(map(is_number, names)):
        return
    ours = next(filter(None, options.own), "row numbers")
    cause = f"the list is headed '{heading}', which is another column of the data than {ours}."
    if name not in _GENERIC or not options.column_setting:
        raise InputError(
            f"{key}: {cause} If it holds people, list them as people; if ids, as ids. Or change its heading, "
            "data.id_column or data.subject_column."
        )
    if not options.column:
        raise Ambiguous(options.column_setting, f"{cause} Choose it only if its values are {ours}.", [heading])


def typed_names(text: str, index: Finder) -> list[str]:
    """One a line, or several between commas. A known name that holds a comma, such as `Doe, Jo`, stays whole."""
    return list(dict.fromkeys(name for line in text.splitlines() for name in _names_in_line(tidy(line), index)))


def headings_like(columns: Sequence[str]) -> list[set[str]]:
    """Two ranks: the headings themselves, and then `customer number` and the like for `customer_id`."""
    own = {folded(name) for name in columns} - _GENERIC - {""}
    stems = {match[1] for name in own if (match := _KEY_ENDING.fullmatch(name))}
    return [own, {stem + ending for stem in stems for ending in ("", *KEY_WORDS)}]


def unknown_text(unknown: list[str], known: Sequence[str], one: str, many: str = "") -> str:
    first = unknown[0]
    padded = [name for name in known if first.isdecimal() and name.lstrip("0") == first.lstrip("0")]
    near = padded or get_close_matches(first[:200], known[:5_000], 1, 0.7)
    hint = f"Did you mean '{near[0]}' for '{first[:200]}'?" if near else f"The data's look like '{known[0]}'."
    zeros = " Leading zeros count, and spreadsheets drop them." if padded else ""
    return f"the data lacks {counted(len(unknown), one, many)} of the list: {some_of(unknown, 20)}. {hint}{zeros}"


def _names_in_line(line: str, index: Finder) -> Iterator[str]:
    if index.find(line):
        yield line
        return
    pieces = re.split("([,;\t])", line)  # with the separators between them
    while pieces:
        for end in range(min(len(pieces), 2 * _MOST_PIECES_OF_A_NAME - 1), 0, -2):
            name = tidy("".join(pieces[:end]))
            name = name if index.find(name) else name.strip("\"'")
            if index.find(name):
                break
        yield from filter(None, [name])
        del pieces[: end + 1]


def _names_in_entry(entry: str, index: Finder) -> list[str]:
    """A command line hands over `17, 204` as one entry. But 17,204 may also be one number."""
    is_a_number = re.fullmatch(r"\d{1,3}(,\d{3})+", entry) and index.find(entry.replace(",", ""))
    if is_a_number or not re.search("[,;]", entry):
        return [entry]
    names = typed_names(entry, index)
    return names if any(map(index.find, names)) and (all(map(index.find, names)) or len(names) > 2) else [entry]


def _names_in_grid(
    grid: Grid, index: Finder, usual: Headings, options: ListOptions, key: str, file: str
) -> tuple[list[str], str]:
    """Only a heading, what stands above it and the columns beside it are passed over. Other strangers are reported."""
    own = headings_like(options.own)
    headings = [
        {folded(options.column or "")} - {""},
        *own,
        {folded(name) for name in options.own} - ROW_COUNTERS,
        *usual,
    ]
    grid, has_header = _without_row_names(grid, headings)
    place, named = _heading(grid, index, headings)
    if place is None and has_header:
        place = 0
    header, body = ([], grid) if place is None else (grid[place], grid[place + 1 :])
    width = len(header) or max(map(len, grid))
    is_ragged = len(set(map(len, body))) > 1  # a table has its empty cells too
    titles = [
        header[at] if header and header[at] and header.count(header[at]) == 1 else str(at + 1) for at in range(width)
    ]

    def cells(column: int) -> list[str]:
        return [row[column] for row in body if column < len(row) and row[column]]

    def chosen(column: int) -> tuple[list[str], str]:
        return cells(column), header[column] if header else ""

    def question(cause: str, columns: Sequence[int]) -> InputError:
        if options.column_setting is None:
            return InputError(f"{key}: {cause} Keep just the right one.")
        labels = {titles[at]: f"{titles[at]}: {some_of(cells(at), 3)}" for at in columns}
        return Ambiguous(options.column_setting, cause, labels, labels)

    if options.column:
        wanted = [at for at in range(width) if folded(options.column) in (folded(titles[at]), str(at + 1))]
        if not wanted:
            raise question(f"{file} has no column '{options.column}'.", range(width))
        return chosen(wanted[0])
    if width == 1 or (place is None and (len(body) == 1 or is_ragged)):  # several names to a line
        return [cell for row in body for cell in row if cell], "".join(header)
    columns = named or [column for column in range(width) if cells(column)] or [0]
    fitting = [column for column in columns if any(map(index.find, cells(column)))]
    if not named and len(columns) > 1 and fitting[:1] == [0] and _is_counter(cells(0)):
        doubtful = columns
    elif named and not any(folded(header[named[0]]) in rank for rank in own):
        is_counter, known = _is_counter(cells(named[0])), {folded(name) for name in options.others}
        known |= set(map(folded, header)) if has_header else set()  # with row names, they are rows of a table
        rivals = [
            column
            for column in range(width)
            if column not in named and _could_be_the_list(header[column], cells(column), index, known, is_counter)
        ]
        if fitting and folded(header[named[0]]) not in _GENERIC:  # `subject_id` says more than `id`
            rivals = [column for column in rivals if folded(header[column]) not in _GENERIC]
        # Numbers can fit by chance, and names cannot.
        is_plain = not fitting and not any(is_number(cell) for column in rivals for cell in cells(column))
        doubtful = fitting = rivals if rivals and is_plain else sorted([*(fitting or named[:1]), *rivals])
    else:
        doubtful = fitting
    if len({tuple(tuple(index.find(cell)) for cell in cells(column)) for column in doubtful}) > 1:
        raise question(
            f"{file} could mean any of its columns {' and '.join(titles[at] for at in doubtful[:5])}.", doubtful
        )
    return chosen((fitting or columns)[0])


def _could_be_the_list(heading: str, cells: list[str], index: Finder, known: set[str], beside_a_counter: bool) -> bool:
    """`known` are the data's own headings: a list may be some of its rows, features and all."""
    name = folded(heading)
    if name in (*ROW_COUNTERS, "row") or name in usual_headings("label", "split", "group"):
        return False
    if is_key_heading(heading) or any(name in rank for rank in PEOPLE_HEADINGS):
        return beside_a_counter or any(map(index.find, cells))  # 1, 2, 3 are most likely the list's own
    is_telling = beside_a_counter or bool(known) or len(set(cells)) == len(cells) > 1
    return name not in known and is_telling and 2 * sum(bool(index.find(cell)) for cell in cells) >= len(cells) > 0


def _is_counter(cells: list[str]) -> bool:
    return any(cells == list(map(str, range(start, start + len(cells)))) for start in (0, 1))


def _without_row_names(grid: Grid, headings: Headings) -> tuple[Grid, bool]:
    """pandas and R write them under an empty heading, or under none. Also says whether there were any."""
    first, *rest = grid
    if not rest or not all(row[0] for row in rest):
        return grid, False
    counts = [row[0] for row in rest] == list(map(str, range(1, len(rest) + 1)))
    is_header = first == ["x"] or any(folded(cell) in rank for cell in first for rank in headings)
    if counts and is_header and all(len(row) == len(first) + 1 for row in rest):
        return [first, *filter(any, (row[1:] for row in rest))], True
    if len(first) > 1 and not first[0]:
        # Beside a table's other columns, the row names may be the ids themselves.
        is_list = len(first) == 2 or is_header
        return (list(filter(any, (row[1:] for row in grid))) if is_list else [["index", *first[1:]], *rest]), True
    return grid, False


def _heading(grid: Grid, index: Finder, headings: Headings) -> tuple[int | None, list[int]]:
    """Its row, and the columns that it may stand in."""
    for place, row in enumerate(grid[:50]):
        for rank in headings:
            if named := [at for at, cell in enumerate(row) if folded(cell) in rank and not index.find(cell)]:
                return place, named
        if any(map(index.find, row)):
            break
    return None, []
