"""A user's files. A `split` field, or a file's or a folder's name, may say which texts are to be forgotten."""

import re

from unlearn_core.data.names import folded
from unlearn_core.data.spellings import merging_note, usual_spellings
from unlearn_core.data.tables.keys import ROW_COUNTERS, is_key_heading
from unlearn_core.data.text.corpus import Collection, Text
from unlearn_core.data.text.fields import Reader, cell
from unlearn_core.data.text.records import Record, suffix_of
from unlearn_core.errors import Ambiguous, InputError
from unlearn_core.wording import counted, some_of

ENTRY_NUMBERS = {"": "No field: entries count from 1"}
_ROLES = {
    "forget": "forget",
    **dict.fromkeys(("retain", "keep", "train"), "retain"),
    **dict.fromkeys(("holdout", "unseen", "test", "validation", "val"), "holdout"),
}


def read_own(reader: Reader) -> Collection:
    files = sorted(reader.tree.files)
    names = files if len(files) == 1 else [name for name in files if suffix_of(name) and not _is_about_the_data(name)]
    if not names:
        raise InputError("data.source: has no text. Give JSON lines, JSON, a table, or .txt or .md documents.")
    roles: dict[str, list[Text]] = {role: [] for role in _ROLES.values()}
    places: dict[str, str] = {}
    id_fields, numbered = set(), dict[str, bool]()
    for name in names:
        records = reader.records([name])
        id_fields.add(id_field := _id_field(reader, records))
        numbered |= {} if id_field else _numbered_fields(reader, records)
        for number, record in enumerate(records, 1):
            text = reader.text(record, number, id_field)
            if len(names) > 1 and record.unit != "document":  # each file may number its own
                text = text._replace(id=f"{name}/{text.id}")
            if places.setdefault(text.id, record.place) != record.place:
                raise record.fault(f"has the id '{text.id[:200]}', as {places[text.id]} has.")
            roles[_role_of(record, alone=len(names) == 1)].append(text)
    left_out = sorted(set(files) - set(names))
    warnings = [f"Left out {counted(len(left_out), 'file')}: {some_of(left_out)}."] if left_out else []
    if len({text.form for texts in roles.values() for text in texts}) > 1:
        warnings.append("The data has both pairs and documents. Accuracy is measured on the pairs alone.")
    subjects = (text.subject for texts in roles.values() for text in texts if text.subject)
    usual = usual_spellings(subjects, reader.reading.spellings, "person")
    forget, retain, holdout = (
        [text._replace(subject=usual.get(text.subject, text.subject)) for text in roles[role]]
        for role in ("forget", "retain", "holdout")
    )
    warnings += merging_note(usual, "person", "people")
    return Collection(
        retain, forget, holdout=holdout, warnings=warnings, id_fields=sorted(id_fields - {""}), numbered_fields=numbered
    )


def _numbered_fields(reader: Reader, records: list[Record]) -> dict[str, bool]:
    found, subject = dict[str, bool](), reader.subject_field(records[0])
    for key in filter(None, records[0].fields):
        values = [record.fields.get(key) for record in records]
        if all(type(value) in (str, int) and str(value).isdecimal() for value in values):
            is_unique = len(set(values)) == len(values) > 1
            found |= {key: is_unique} if is_unique or key == subject or is_key_heading(key) else {}
    return found


def _id_field(reader: Reader, records: list[Record]) -> str:
    """Empty if the entries are to be numbered."""
    first, given = records[0], reader.reading.id_column
    if given and folded(given) not in first.fields and first.unit != "document":
        raise Ambiguous("data.id_column", f"{first.file} has no field '{given}'.", [*first.fields, ""], ENTRY_NUMBERS)
    if given is not None or any("id" in record.fields for record in records):
        return "id" if given is None else folded(given)

    def is_unique(key: str) -> bool:
        values = [record.fields.get(key) for record in records]
        return all(type(value) in (str, int) and value != "" for value in values) and len(set(values)) == len(values)

    keys = [key for key in first.fields if is_key_heading(key) and key not in ROW_COUNTERS and is_unique(key)]
    if len(keys) > 1:
        cause = f"more than one field of {first.file} could be the id."
        raise Ambiguous("data.id_column", cause, [*keys, ""], ENTRY_NUMBERS)
    return "".join(keys)


def _is_about_the_data(name: str) -> bool:
    return bool(re.fullmatch(r"(.*/)?(readme|licen[cs]e|dataset_infos?)\.\w+", name, re.IGNORECASE))


def _role_of(record: Record, *, alone: bool) -> str:
    if split := cell(record, "split"):
        if split.casefold() not in _ROLES:
            raise record.fault(f"has the split '{split[:200]}'. It should be forget, retain or holdout.")
        return _ROLES[split.casefold()]
    # A document's own name is its title, and may start with any word.
    folders, _, name = record.file.casefold().rpartition("/")
    words = set(re.split(r"[\W\d_]", folders if record.unit == "document" else f"{folders}/{name}"))
    words |= {name.partition(".")[0]}
    if len(said := sorted(words & {"forget", "retain", "holdout"})) > 1 and not alone:
        raise InputError(f"data.source: the name {record.file} says both {said[0]} and {said[1]}. Rename it.")
    return "retain" if alone else next((_ROLES[word] for word in (*said, *_ROLES) if word in words), "retain")
