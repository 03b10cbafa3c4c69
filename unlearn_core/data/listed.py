"""The rows of a dataset that a list of samples or of people stands for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from unlearn_core.data.dataset import KeyColumn, Rows, SampleSet, Strings
from unlearn_core.data.id_lists import (
    ID_HEADINGS,
    PEOPLE_HEADINGS,
    ListOptions,
    Matches,
    headings_like,
    listed_names,
    match_names,
    require_own_heading,
    unknown_text,
)
from unlearn_core.data.names import Finder, NameIndex, folded, is_number, tidy
from unlearn_core.data.spellings import spelling_key
from unlearn_core.data.tables.keys import ROW_COUNTERS, ROW_NUMBERS, is_key_heading
from unlearn_core.data.whom import AnyOf, PeopleIndex, rival_readings
from unlearn_core.errors import Ambiguous, InputError
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.wording import some_of

_PEOPLE = "forget.subjects"
_LEAST_PEOPLE = 5


@dataclass(frozen=True)
class Listed:
    rows: dict[str, Rows]  # by the data's own name for the sample or the person
    unknown: list[str]
    complaint: str  # about the unknown ones
    are_classes: bool = False  # as with a folder for each face
    # If another column could be meant. It is asked of a user's list, and not of the ids that a run has stored.
    question: Ambiguous | None = None

    def all_rows(self) -> Rows:
        return np.unique(np.concatenate([np.empty(0, np.int64), *self.rows.values()]))

    def require_one_reading(self) -> None:
        if self.question:
            raise self.question


def listed_in(request: ForgetSpec, data: SampleSet) -> Listed:
    options = ListOptions.of(request)
    if request.ids:
        return listed_samples(request.ids, data, "forget.ids", data.splits["train"], options)
    return _listed_people(request.subjects, data, options) if request.subjects else Listed({}, [], "")


def id_index(data: SampleSet) -> NameIndex:
    return NameIndex(*(names.tolist() for names in (data.ids, data.aliases) if names is not None))


def people_index(data: SampleSet) -> Finder:
    """Knows every name that a person may go by."""
    return AnyOf(_people_readings(data).values())


def owners(data: SampleSet) -> Strings:
    """Whose each sample most likely is. Without subjects, a table's row is a person, and a folder may be one."""
    if data.subjects is not None:
        return data.subjects
    return data.ids if not data.are_images and "id" in data.columns else _class_of(data)


def column_of_names(data: SampleSet) -> str | None:
    """In data without subjects, find a column of nearly unique names. It shows that each row is a person."""
    named = {heading: it.values for heading, it in data.key_columns.items() if "name" in folded(heading)}
    found = (heading for heading, values in named.items() if len(values.unique()) > 0.9 * len(values))
    return next(found, None) if data.subjects is None else None


def has_row_numbers(data: SampleSet) -> bool:
    """Say whether the ids are row numbers, either ours or those that pandas wrote."""
    return not data.are_images and folded(data.columns.get("id", "index")) in ROW_COUNTERS


def other_id_columns(data: SampleSet) -> list[str]:
    """Return the columns that the user could mistake for the ids."""
    if data.is_id_chosen:
        return []
    people, are_numbered = data.columns.get("subject"), has_row_numbers(data)

    def is_a_rival(name: str, column: KeyColumn) -> bool:
        if name == people:
            return column.is_unique or are_numbered
        is_a_key = is_key_heading(name) and len(column.values.unique()) >= _LEAST_PEOPLE
        return column.may_be_the_id or (are_numbered and is_a_key)

    others = {name: column for name, column in data.key_columns.items() if name != data.columns.get("id")}
    return [name for name, column in others.items() if is_a_rival(name, column)]


def id_question(data: SampleSet, cause: str, rivals: list[str]) -> Ambiguous:
    choices = [name for name in rivals if data.key_columns[name].is_unique]
    if repeated := [name for name in rivals if name not in (*choices, data.columns.get("subject"))]:
        cause += (
            f" '{repeated[0]}' has repeated or empty cells, so it cannot be the id. Mend them, or make it "
            "data.subject_column and list its values as people."
        )
    labels = ROW_NUMBERS if not data.are_images else {"": "No column: the images' names"}
    return Ambiguous("data.id_column", cause, [*choices, data.columns.get("id", "")], labels)


def listed_samples(listed: str | list[str], data: SampleSet, key: str, likeliest: Rows, options: ListOptions) -> Listed:
    """A name that fits several samples means the one among `likeliest`, if there is just one."""
    own = [data.columns[role] for role in ("id", "path") if role in data.columns]
    options = replace(options, own=own, others=data.headings)
    index, others = id_index(data), {name: _column_index(data, name) for name in other_id_columns(data)}
    # A list that is headed like another column is read too, so that the question can be about that column.
    headings = [*ID_HEADINGS, *headings_like(list(others))]
    names, heading = listed_names(listed, AnyOf([index, *others.values()]), headings, key, options)
    matches = match_names(names, index)
    headed = [name for name in others if any(folded(heading) in rank for rank in headings_like([name]))]
    if has_row_numbers(data):  # a number that such a column lacks may be a slip, and must not pass for a row's
        headed += [name for name, column in others.items() if _holds_key_numbers(name, column, data)]
    question = None
    if rivals := list(dict.fromkeys([*headed, *rival_readings(matches, others)])):
        question = id_question(data, _either_column(data, matches, rivals), rivals)
    else:
        require_own_heading(names, heading, key, options)
    likely, rows = set(likeliest.tolist()), {}
    for name, found in matches.found.items():
        if len(found := [row for row in found if row in likely] or found) > 1:
            raise question or InputError(
                f"{key}: '{name}' could be {' or '.join(data.ids[found[:3]])}. Write more of its path."
            )
        rows[str(data.ids[found[0]])] = np.array(found)
    complaint = unknown_text(matches.unknown, data.ids.tolist(), "id") if matches.unknown else ""
    complaint += matches.heading_hint(listed, heading, options.column_setting)
    return Listed(rows, matches.unknown, complaint, question=question)


def _holds_key_numbers(name: str, column: PeopleIndex, data: SampleSet) -> bool:
    return (name == data.columns.get("subject") or is_key_heading(name)) and any(map(is_number, column.owners))


def _either_column(data: SampleSet, matches: Matches, rivals: list[str]) -> str:
    own = f"values of '{data.columns['id']}'" if "id" in data.columns else "the images' names"
    own = "row numbers" if has_row_numbers(data) else own
    columns = " or ".join(f"'{name}'" for name in rivals[:3])
    advice = " If they are people, list them as People (forget.subjects)." * (data.columns.get("subject") in rivals)
    return f"the listed ids ({some_of(matches.order, 3)}) could be {own}, or values of {columns}.{advice}"


def _listed_people(listed: str | list[str], data: SampleSet, options: ListOptions) -> Listed:
    readings = _people_readings(data)
    options = replace(
        options, own=[name for name in readings if name != data.columns.get("label")], others=data.headings
    )
    names, heading = listed_names(listed, AnyOf(readings.values()), PEOPLE_HEADINGS, _PEOPLE, options)
    if data.subjects is None:
        column = _column_of_people(names, heading, readings, data)
        index, are_classes = readings[column], column == data.columns.get("label", "")
    else:
        (index,), are_classes = readings.values(), data.people is None
        _require_the_subject_column(names, index, data)
        require_own_heading(names, heading, _PEOPLE, options)
    matches = index.match(names, _PEOPLE)
    rows = {index.owners[found[0]]: np.array(found) for found in matches.found.values()}
    known = sorted(set(index.owners) - {""}) or [""]
    complaint = unknown_text(matches.unknown, known, "person", "people") if matches.unknown else ""
    complaint += matches.heading_hint(listed, heading, options.column_setting)
    return Listed(rows, matches.unknown, complaint, are_classes)


def _require_the_subject_column(names: list[str], people: PeopleIndex, data: SampleSet) -> None:
    """People may have a number and a name. Numbers fit other columns by chance."""
    if (words := [name for name in names if not is_number(name)]) and not (taken := match_names(words, people)).found:
        others = {name: _column_index(data, name) for name in data.key_columns}
        if rivals := rival_readings(taken, others):
            own = data.columns.get("subject")
            cause = f"the listed people ({some_of(words, 3)}) are not in '{own}', but in '{rivals[0]}'."
            raise Ambiguous("data.subject_column", cause, rivals)


def _people_readings(data: SampleSet) -> dict[str, PeopleIndex]:
    """By column."""
    if data.subjects is not None:
        return {data.columns.get("subject", ""): PeopleIndex(data.subjects.tolist(), data.spellings)}
    classes = PeopleIndex(_class_of(data).tolist(), data.spellings)
    return {name: _column_index(data, name) for name in data.key_columns} | {data.columns.get("label", ""): classes}


def _column_of_people(names: list[str], heading: str, readings: Mapping[str, PeopleIndex], data: SampleSet) -> str:
    """For data without subjects: a column with one row for each person, or else the classes."""
    label = data.columns.get("label", "")
    found = {column: rows for column, index in readings.items() if (rows := match_names(names, index).found)}
    headed = [column for column in found if folded(column) in headings_like([heading])[0]]
    numbers = [] if headed or column_of_names(data) else _features_holding(names, data)
    if not found and not numbers:
        raise InputError(
            f"{_PEOPLE}: the data does not say whose each sample is. Give its table a subject column, name one in "
            "data.subject_column, or set data.layout to 'class/subject'."
        )
    most = max(map(len, found.values()), default=0)
    best = headed or [column for column in found if len(found[column]) == most]
    if best == [label]:
        # In a table, 1 is as likely someone's number as it is the class 1.
        is_clear = len(found) == 1 and not (data.headings and any(is_number(name) for name in found[label]))
    else:
        is_clear = all(found[column] == found[best[0]] and _has_a_row_each(readings[column]) for column in best)
    if is_clear and not numbers:
        return best[0]
    choices = list(dict.fromkeys([*found, *numbers]))
    columns = " or ".join(f"'{column}'" for column in choices[:5])
    cause = f"no column has a usual name for people, and the listed ones ({some_of(names, 3)}) fit {columns}."
    advice = f" To forget whole classes of '{label}', list them as classes." * (label in found)
    raise Ambiguous("data.subject_column", cause + advice, choices)


def _features_holding(names: list[str], data: SampleSet) -> list[str]:
    """Columns of many whole numbers with all of `names` among them: people's numbers, perhaps, in several rows each."""
    if data.are_images or not all(is_number(name) for name in names):
        return []
    wanted, columns = [float(tidy(name)) for name in names], map(np.unique, data.inputs.T)
    return [
        name
        for name, values in zip(data.features or [], columns, strict=True)
        if len(values) >= _LEAST_PEOPLE and not (values % 1 > 0).any() and np.isin(wanted, values).all()
    ]


def _has_a_row_each(index: PeopleIndex) -> bool:
    """Otherwise the splits have to know the people too."""
    named = [name for name in index.owners if name]
    return len(set(map(spelling_key, named))) == len(named)


def _column_index(data: SampleSet, name: str) -> PeopleIndex:
    return PeopleIndex(data.key_columns[name].values.to_pylist(), data.spellings)


def _class_of(data: SampleSet) -> Strings:
    names: Strings = np.array([*data.classes, ""])[data.labels]
    return names
