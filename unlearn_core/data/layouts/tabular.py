"""A table with a row for each sample: of features, or of images' paths."""

import re
from dataclasses import replace

import numpy as np

from unlearn_core.data import limits
from unlearn_core.data.catalogue import Catalogue, Features, ImageFiles, Texts
from unlearn_core.data.dataset import ALIGNED, CONFLICTING, Strings
from unlearn_core.data.layouts.folders import with_splits, wrapping_folders
from unlearn_core.data.layouts.locating import Locate
from unlearn_core.data.names import SPLIT_WORDS, as_path, folded, is_image, split_of_file, whole_number
from unlearn_core.data.tables.features import read_features
from unlearn_core.data.tables.keys import find_keys, key_columns
from unlearn_core.data.tables.numbers import read_numbers
from unlearn_core.data.tables.roles import find_roles
from unlearn_core.data.tables.table import INDEX, TEXT, Table
from unlearn_core.data.tables.texts import text_column
from unlearn_core.errors import Ambiguous, InputError
from unlearn_core.spec.data import ReadOptions, Role
from unlearn_core.wording import Note, counted, some_of

Roles = dict[Role, str]

_SPLIT_NUMBERS = {"0": "train", "1": "val", "2": "test"}
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)
_WATERBIRDS = {"imgfilename", "y", "place", "split"}


def table_catalogue(table: Table, reading: ReadOptions, locate: Locate) -> Catalogue:
    roles = find_roles(table, reading)
    table = without_totals(table)
    if "label" in roles:
        table = table.only(table.names(roles["label"]) != "", "Left out rows without a label")
    if not len(table):
        raise InputError(f"data.source: no row of {table.name} has a label.")
    images = _images(table, roles, reading, locate) if "path" in roles and "text" not in roles else None
    if images:
        return images
    if "label" not in roles:
        raise _no_label(table)
    if "path" in roles:  # features that were computed from images which are elsewhere
        path = roles.pop("path")
        roles.setdefault("id", path)
        table = replace(table, columns={k: v for k, v in table.columns.items() if k != path or k == roles["id"]})
    labels = _labels(table, roles["label"])
    keys, counter = find_keys(table, roles, reading), roles.get("id", INDEX)
    if keys.id_column:
        roles["id"] = keys.id_column
    taken = [*roles.values(), counter, *keys.others]
    if column := roles.get("text") or text_column(table, taken, reading):
        return _text_catalogue(table, {**roles, "text": column}, reading)
    features, warnings = read_features(table, taken, labels, reading)
    if keys.id_column not in (None, counter, roles.get("subject")):
        warnings.append(
            Note(f"Took '{keys.id_column}' for the id, and not for a feature. data.id_column chooses another.")
        )
    if keys.others:
        warnings.append(
            f"Left out columns that look like keys: {some_of(keys.others)}. data.number_columns brings them in."
        )
    catalogue = _catalogue("a table of features", table, roles, features, _row_ids(table, roles), labels, warnings)
    return replace(catalogue, key_columns=keys.columns)


def _text_catalogue(table: Table, roles: Roles, reading: ReadOptions) -> Catalogue:
    table = table.only(table.text(roles["text"]).to_numpy(zero_copy_only=False) != "", "Left out rows without a text")
    if not len(table):
        raise InputError(f"data.text_column: '{roles['text']}' is empty in every row.")
    texts, labels = Texts(table.text(roles["text"]).to_numpy(zero_copy_only=False)), _labels(table, roles["label"])
    catalogue = _catalogue("a table of texts", table, roles, texts, _row_ids(table, roles), labels, [])
    return replace(catalogue, key_columns=key_columns(table, roles, reading))


def _no_label(table: Table) -> Ambiguous:
    advice = " It has only one column: if that is wrong, set data.separator." if len(table.columns) == 1 else ""
    cause = f"no column of {table.name} has a usual name for the classes, such as label, class, target or y.{advice}"
    return Ambiguous("data.label_column", cause, table.columns)


def _images(table: Table, roles: Roles, reading: ReadOptions, locate: Locate) -> Catalogue | None:
    """None if the table is better read as features."""
    paths = [as_path(path) for path in table.names(roles["path"]).tolist()]
    hints = [table.names(roles["label"]).tolist()] if "label" in roles else []
    parts = [table.parts[part] for part in table.part_of]
    tree, files, warnings = locate(paths, parts, [_splits(table, roles).tolist(), *hints])
    found = np.array([file is not None for file in files])
    are_files = any(map(is_image, paths))
    if found.mean() <= (0 if are_files else 0.5):  # a bare name may match a stray file
        others = [name for name in table.columns if name not in (*roles.values(), INDEX)]
        sure = reading.path_column or reading.image_folder or _is_waterbirds(table)
        if not sure and len(read_numbers(table, others, reading.decimal)) > are_files:
            table.warnings.append(
                f"Found no images for '{roles['path']}', so the other columns are the features. To use the images, "
                "set data.image_folder."
            )
            return None
        raise InputError(
            f"data.image_folder: none of the images in {table.name} was found, such as {paths[0]}. Set "
            "data.image_folder, or put the table and its images in one archive. For a table of features, set "
            "data.path_column = ''."
        )
    if missing := [path for path, file in zip(paths, files, strict=True) if file is None]:
        warnings.append(f"Left out {counted(len(missing), 'image')} that could not be found: {some_of(missing)}.")
        table = replace(table.only(found, ""), warnings=table.warnings)
    names, ids = [file for file in files if file is not None], np.array(paths)[found]
    _require_unique(table, np.array(names), "data.source", "Remove one of the rows.")
    if len(set(ids.tolist())) < len(ids):  # each split's table counts from 1.jpg
        ids = np.array(names)
    if "label" in roles:
        labels = _labels(table, roles["label"])
    elif len(set(folders := [name.rpartition("/")[0].rpartition("/")[2] for name in names]) - SPLIT_WORDS.keys()) > 1:
        labels = np.array(folders)
        warnings.append(
            Note("No column is called label, so each image's folder is its class. data.label_column names one.")
        )
    else:
        raise _no_label(table)
    catalogue = _catalogue("a table of images", table, roles, ImageFiles(tree, names), ids, labels, warnings)
    aliases = table.names(roles["id"]) if roles.get("id", INDEX) != INDEX else None
    catalogue = replace(catalogue, aliases=aliases, key_columns=key_columns(table, roles, reading))
    if "split" not in roles and reading.split_column is None and len(table.parts) == 1:
        catalogue = replace(catalogue, split_of=_splits_in_paths(names))
    is_released = _is_waterbirds(table) and folded(roles.get("label", "")) == "y" and catalogue.classes == ["0", "1"]
    return _as_waterbirds(catalogue, table, reading) if is_released else catalogue


def _catalogue(
    layout: str,
    table: Table,
    roles: Roles,
    inputs: Features | Texts | ImageFiles,
    ids: Strings,
    labels: Strings,
    warnings: list[str],
) -> Catalogue:
    classes = sorted(set(labels.tolist()))
    if all(re.fullmatch(r"-?[0-9]{1,18}", name) for name in classes):
        classes.sort(key=int)
    if len(classes) < 2 and isinstance(inputs, Features):  # no published model has the other classes of a table
        raise InputError(f"data.source: every row of {table.name} has the class '{classes[0]}', and it takes two.")
    groups = table.names(roles["group"]) if "group" in roles else None
    return Catalogue(
        layout=layout,
        inputs=inputs,
        ids=ids,
        class_of=labels,
        classes=classes,
        split_of=_splits(table, roles),
        groups=None if groups is None else np.where(groups == "", "(none)", groups),
        subjects=table.names(roles["subject"]) if "subject" in roles else None,
        columns=list(table.columns),
        roles=dict(roles.items()),
        warnings=[*table.warnings, *warnings],
    )


def without_totals(table: Table) -> Table:
    kept = np.ones(len(table), bool)
    for last in np.flatnonzero(np.diff(table.part_of, append=-1)).tolist():
        for column in (column for column in table.columns.values() if column.type == TEXT):
            if _TOTAL.fullmatch(cell := column[last].as_py()) and column.index(cell).as_py() == last:
                kept[last] = False
    return table.only(kept, "Left out a row of totals")


def _labels(table: Table, column: str) -> Strings:
    labels = table.names(column)
    if (count := len(set(labels.tolist()))) > min(limits.CLASSES, max(20, 0.8 * len(table))):
        cause = f"'{column}' has {count:,} different values in {len(table):,} rows, so it does not hold classes."
        raise Ambiguous("data.label_column", cause, table.columns)
    return labels


def _splits(table: Table, roles: Roles) -> Strings:
    if "split" not in roles:
        named = list(map(split_of_file, table.parts))
        return np.array([split if split and len(named) > 1 else "train" for split in named], "<U5")[table.part_of]
    values, first, codes = np.unique(table.names(roles["split"]), return_index=True, return_inverse=True)
    words = [whole_number(value).lower() for value in values.tolist()]
    # 0 and 1 alone may as well mean "is training" or "is test".
    known = SPLIT_WORDS if set(words) == {"0", "1"} else SPLIT_WORDS | _SPLIT_NUMBERS
    for word, row in zip(words, first.tolist(), strict=True):
        if word not in known:
            raise InputError(
                f"data.split_column: '{word}' in column '{roles['split']}', {table.place(row)}, is not a split. Write "
                "train, val and test, or 0, 1 and 2 for all three. To have the splits cut, set data.split_column = ''."
            )
    return np.array([known[word] for word in words], "<U5")[codes]


def _splits_in_paths(paths: list[str]) -> Strings:
    """As the folders alone would give them, if they cover every image."""
    found = {image.file: image.split for image in with_splits(paths, wrapping_folders(paths))}
    return np.array([found[path] if len(found) == len(paths) else "train" for path in paths], "<U5")


def _row_ids(table: Table, roles: Roles) -> Strings:
    """Without a column of ids, rows count from 0 in each file, as they do in pandas."""
    numbered = roles.get("id") == INDEX and len(set(table.names(INDEX).tolist())) < len(table)
    if "id" in roles and not numbered:
        ids = table.names(roles["id"])
        if (blank := ids == "").any():
            raise InputError(f"data.id_column: {table.place(int(blank.argmax()))} has no '{roles['id']}'.")
        remedy = f"If '{roles['id']}' names people, make it data.subject_column. To number the rows, set it to ''."
        _require_unique(table, ids, "data.id_column", remedy)
        return ids
    numbers = table.numbers.astype(str)
    if len(table.parts) == 1:
        return numbers
    splits = _splits(table, {})
    prefixes = np.array(table.parts)[table.part_of] if len(set(splits.tolist())) < len(table.parts) else splits
    return np.where(prefixes == "train", numbers, np.strings.add(np.strings.add(prefixes, "/"), numbers))


def _require_unique(table: Table, names: Strings, key: str, remedy: str) -> None:
    first: dict[str, int] = {}
    for row, name in enumerate(names.tolist()):
        if first.setdefault(name, row) != row:
            raise InputError(f"{key}: '{name}' is in both {table.place(first[name])} and {table.place(row)}. {remedy}")


def _is_waterbirds(table: Table) -> bool:
    return set(map(folded, table.columns)) >= _WATERBIRDS


def _as_waterbirds(catalogue: Catalogue, table: Table, reading: ReadOptions) -> Catalogue:
    """`y` and `place` are 0 for land and 1 for water."""
    column = next(name for name in table.columns if folded(name) == "place")
    at_home = np.array([whole_number(place) for place in table.names(column).tolist()]) == catalogue.class_of
    if reading.group_column is None:
        groups, roles = np.where(at_home, ALIGNED, CONFLICTING), {**catalogue.roles, "group": column}
        catalogue = replace(catalogue, groups=groups, roles=roles)
    class_of = np.where(catalogue.class_of == "1", "waterbird", "landbird")
    return replace(catalogue, layout="Waterbirds", class_of=class_of, classes=["landbird", "waterbird"])
