"""The rows that a list of samples or of people stands for."""

from dataclasses import dataclass

import numpy as np

from unlearn_core.data.dataset import Rows, SampleSet, Strings
from unlearn_core.data.id_lists import ID_HEADINGS, PEOPLE_HEADINGS, match_list, unknown_text
from unlearn_core.data.names import NameIndex, folded
from unlearn_core.errors import InputError
from unlearn_core.spec.sections import ForgetSpec


@dataclass(frozen=True)
class Listed:
    rows: dict[str, Rows]  # by the data's own name for the sample or the person
    unknown: list[str]
    complaint: str  # about the unknown ones

    def all_rows(self) -> Rows:
        return np.unique(np.concatenate([np.empty(0, np.int64), *self.rows.values()]))


def id_index(data: SampleSet) -> NameIndex:
    return NameIndex(*(names.tolist() for names in (data.ids, data.aliases) if names is not None))


def owners(data: SampleSet) -> Strings:
    """Whose each sample is. Without subjects, the classes may be people, as in a folder for each face."""
    return np.array([*data.classes, ""])[data.labels] if data.subjects is None else data.subjects


def listed_samples(listed: str | list[str], data: SampleSet, key: str, likeliest: Rows) -> Listed:
    """A name that fits several samples means the one among `likeliest`, if there is just one."""
    matches = match_list(listed, id_index(data), [_own_headings(data, "id", "path"), *ID_HEADINGS], key)
    likely, rows = set(likeliest.tolist()), {}
    for name, found in matches.found.items():
        if len(found := [row for row in found if row in likely] or found) > 1:
            raise InputError(f"{key}: '{name}' could be {' or '.join(data.ids[found[:3]])}. Write more of its path.")
        rows[str(data.ids[found[0]])] = np.array(found)
    unknown = matches.unknown
    return Listed(rows, unknown, unknown_text(unknown, data.ids.tolist(), "id") if unknown else "")


def _listed_people(listed: str | list[str], data: SampleSet) -> Listed:
    people, codes = np.unique(owners(data), return_inverse=True)
    headings = [_own_headings(data, "subject"), *PEOPLE_HEADINGS]
    matches = match_list(listed, NameIndex(people.tolist()), headings, "forget.subjects")
    if data.subjects is None and not matches.found:
        raise InputError(
            "forget.subjects: the data does not say whose each sample is. Give its table a subject column, name one "
            "in data.subject_column, or set data.layout to 'class/subject'."
        )
    for name, found in matches.found.items():
        if len(found) > 1:
            raise InputError(f"forget.subjects: '{name}' could be {' or '.join(people[found[:3]])}. Write it exactly.")
    rows = {str(people[person]): np.flatnonzero(codes == person) for (person,) in matches.found.values()}
    unknown, known = matches.unknown, people[people != ""].tolist() or [""]
    return Listed(rows, unknown, unknown_text(unknown, known, "person", "people") if unknown else "")


def listed_in(request: ForgetSpec, data: SampleSet) -> Listed:
    if request.ids:
        return listed_samples(request.ids, data, "forget.ids", data.splits["train"])
    return _listed_people(request.subjects, data) if request.subjects else Listed({}, [], "")


def _own_headings(data: SampleSet, *roles: str) -> set[str]:
    return {folded(data.columns[role]) for role in roles if role in data.columns} - {"index", ""}
