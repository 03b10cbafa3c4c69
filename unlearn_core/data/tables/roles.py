"""Which column holds the labels, the paths, the ids, the splits, the groups and the people."""

from collections.abc import Iterable

import pyarrow.compute as pc

from unlearn_core.data.names import SPLIT_WORDS, folded, is_image
from unlearn_core.data.tables.table import INDEX, Table
from unlearn_core.errors import Ambiguous
from unlearn_core.spec.data import ReadOptions, Role

_PEOPLE = "person patient participant user identity individual speaker author customer client"
# Alone, these are as often a yes or a no.
_MORE_PEOPLE = "subject member employee student respondent subscriber writer cust"
KEY_WORDS: tuple[str, ...] = ("id", "ids", "uuid", "guid", "key", "number", "no", "nr", "num", "code", "ref")


def _of_people(*endings: str) -> str:
    return " ".join(word + ending for word in f"{_PEOPLE} {_MORE_PEOPLE}".split() for ending in endings)


# Ranks of headings, as `folded` leaves them. One of an earlier rank wins: beside `label`, `y` is a coordinate.
_USUAL: dict[Role, list[str]] = {
    "label": [
        "label labels class classes target targets",
        "classname classlabel labelname classid labelid",
        "y",
        "category outcome diagnosis species",
    ],
    "path": [
        "path paths filepath imagepath imgpath imgfilename imagefilename filename filenames relativepath",
        "file files image images img imagefile imagename imgname photo picture",
        "imageid imgid",
    ],
    "id": ["id ids sampleid", "rowid recordid imageid imgid uid uuid", "index idx indices"],
    "split": ["split splits", "set subset partition usage"],
    "group": ["group groups groupid groupname"],
    "subject": [
        "subject subjects subjectid subjectname",
        f"people {_PEOPLE} {_PEOPLE.replace(' ', 'id ')}id",
        _of_people(*KEY_WORDS),
        f"email emailaddress {_of_people('email')}",
        _of_people("name"),
    ],
    "text": [],  # it is told by its content
}

_PLAINLY_PEOPLE = " ".join(_USUAL["subject"][:2]).split()


def usual_headings(*roles: Role) -> set[str]:
    return {heading for role in roles for rank in _USUAL[role] for heading in rank.split()}


def by_usual_name(role: Role, columns: Iterable[str]) -> list[str]:
    """The columns of the best rank that has any."""
    columns = list(columns)
    ranked = ([name for name in columns if folded(name) in rank.split()] for rank in _USUAL[role])
    return next(filter(None, ranked), [])


def named_column(table: Table, key: str, name: str) -> str:
    if name in table.columns:
        return name
    alike = [column for column in table.columns if folded(column) == folded(name)]
    if len(alike) != 1:
        raise Ambiguous(key, f"{table.name} has no column '{name}'.", table.columns)
    return alike[0]


def find_roles(table: Table, reading: ReadOptions) -> dict[Role, str]:
    given = {role: reading.column(role) for role in _USUAL}
    roles = {role: named_column(table, f"data.{role}_column", name) for role, name in given.items() if name}
    ignored = {folded(name) for name in (*reading.ignore_columns, *reading.category_columns, *reading.number_columns)}
    for role in (role for role, name in given.items() if name is None):
        free = [name for name in table.columns if name not in (*roles.values(), INDEX) and folded(name) not in ignored]
        found = _candidates(table, role, free)
        if len(found) > 1:
            raise Ambiguous(f"data.{role}_column", f"more than one column of {table.name} could be the {role}.", found)
        if found:
            roles[role] = found[0]
    if given["id"] is None and INDEX in table.columns and INDEX not in roles.values():
        roles.setdefault("id", INDEX)
    if "label" not in roles and "path" in roles and list(table.columns) == [roles["path"], "column 2"]:
        roles["label"] = "column 2"
    return roles


def _candidates(table: Table, role: Role, columns: list[str]) -> list[str]:
    if role == "path":
        with_images = [name for name in columns if _holds_images(table, name)]
        return by_usual_name(role, with_images) or with_images or by_usual_name(role, columns)[:1]
    found = by_usual_name(role, columns)
    if role == "split":  # `set` and `usage` may be anything
        return [name for name in found if folded(name).startswith("split") or _holds_splits(table, name)]
    if role == "subject":
        return [name for name in found if folded(name) in _PLAINLY_PEOPLE or _holds_people(table, name)]
    return found


def _holds_people(table: Table, column: str) -> bool:
    """`email` may count those that were sent, and `member_no` be one half of a yes or a no."""
    values = pc.unique(table.text(column))
    return len(values) > 3 and ("email" not in folded(column) or bool(pc.any(pc.match_substring(values, "@")).as_py()))


def _holds_images(table: Table, column: str) -> bool:
    first = [cell for cell in table.columns[column][:20].to_pylist() if isinstance(cell, str) and cell]
    return sum(map(is_image, first)) > len(first) / 2


def _holds_splits(table: Table, column: str) -> bool:
    values = {value.lower() for value in pc.unique(table.text(column)).to_pylist()}
    return values <= SPLIT_WORDS.keys() or (folded(column) == "partition" and values == {"0", "1", "2"})
