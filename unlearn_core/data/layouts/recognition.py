"""Which layout a path has."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from unlearn_core.data import limits
from unlearn_core.data.archives import archive_tree
from unlearn_core.data.catalogue import Catalogue, with_spellings_merged
from unlearn_core.data.files import DiskFiles, FileTree, folder_tree
from unlearn_core.data.layouts.arrays import array_catalogue
from unlearn_core.data.layouts.folders import folder_catalogue, wrapping_folders
from unlearn_core.data.layouts.locating import Locate, on_disk, within
from unlearn_core.data.layouts.tabular import table_catalogue
from unlearn_core.data.names import NameIndex, composed, is_image, split_of_file
from unlearn_core.data.storage import Storage
from unlearn_core.data.tables.formats import OTHER_TABLE_SUFFIXES, TABLE_SUFFIXES, read_table
from unlearn_core.data.tables.roles import find_roles
from unlearn_core.data.tables.table import INDEX, Table, stacked
from unlearn_core.errors import Ambiguous, InputError, suggest
from unlearn_core.spec.data import BUILT_IN_SOURCES, DOWNLOADABLE_SOURCES, ReadOptions
from unlearn_core.wording import some_of

# Beside images, more than this are a table for each sample, and not of the samples.
_MOST_TABLES = 20


def is_table(path: Path) -> bool:
    return path.name.lower().endswith(TABLE_SUFFIXES + OTHER_TABLE_SUFFIXES) and path.is_file()


def open_tree(path: Path, storage: Storage) -> FileTree:
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        return folder_tree(path)
    if not os.path.isfile(path):  # noqa: PTH113
        hint = suggest(path.name, BUILT_IN_SOURCES + DOWNLOADABLE_SOURCES).replace("Choose from", "The names known are")
        remedy = "" if hint.startswith("Did you mean") else "Give the path of your folder, archive or table. "
        raise InputError(f"data.source: {path} does not exist. {remedy}{hint}")
    return DiskFiles({composed(path.name): path}) if is_table(path) else archive_tree(path, storage)


def read_catalogue(path: Path, tree: FileTree, reading: ReadOptions) -> Catalogue:
    return with_spellings_merged(_as_written(path, tree, reading), reading.spellings)


def _as_written(path: Path, tree: FileTree, reading: ReadOptions) -> Catalogue:
    locate: Locate = partial(within, tree)
    if reading.image_folder or is_table(path):
        locate = partial(on_disk, Path(reading.image_folder or path.parent))
    if is_table(path):
        return table_catalogue(_read(tree, next(iter(tree.files)), reading), reading, locate)
    if reading.table:
        return table_catalogue(_read(tree, _named_table(tree, reading.table), reading), reading, locate)
    if reading.layout != "auto":
        return folder_catalogue(tree, reading.layout, reading.encoding)
    if arrays := array_catalogue(tree, str(path)):
        return arrays

    images = sorted(filter(is_image, tree.files))
    names = _tables_near_the_top(tree, bool(images))
    tables = list(_readable(tree, names, reading))
    if images and tables and reading.path_column is None:
        reading = reading.model_copy(update={"path_column": _column_of_stems(tables, reading, images)})
    try:
        catalogue = folder_catalogue(tree, "auto", reading.encoding, "" if names else path.name.partition(".")[0])
        # A table has to show that it describes these images, and is no list of requests or results.
        tables = [table for table in tables if _describes_images(table, reading)]
        tables = tables if 2 * sum(map(len, tables)) >= len(images) else []
    except InputError:
        if not names:
            raise
        tables = tables or [_read(tree, names[0], reading)]
    if tables:
        tables = _chosen(tables, reading)
        catalogue = table_catalogue(stacked(tables), reading, locate)
    unused = [name for name in names if not any(table.name.startswith(name) for table in tables)]
    ignored = [f"Did not use {some_of(unused)}. data.table chooses a table, or shows why not."] if unused else []
    return replace(catalogue, warnings=[*catalogue.warnings, *ignored])


def _column_of_stems(tables: list[Table], reading: ReadOptions, images: list[str]) -> str | None:
    """Tables often name their images without the suffix, under any heading."""
    if any("path" in _roles(table, reading) for table in tables):
        return None
    table, index = max(tables, key=len), NameIndex(images)
    for column in [name for name in table.columns if name != INDEX][:5]:
        first = table.text(column)[:50].to_pylist()
        if len(set(first)) == len(first) and sum(bool(index.find(cell)) for cell in first) > 0.8 * len(first):
            return column
    return None


def _read(tree: FileTree, name: str, reading: ReadOptions) -> Table:
    return read_table(tree.read(name, limits.TABLE_BYTES), name, reading)


def _readable(tree: FileTree, names: list[str], reading: ReadOptions) -> Iterator[Table]:
    """A warning names each of the others, and choosing it shows why. A question must be answered: the table that it is
    about may be the test split, or say who the people are."""
    for name in names:
        try:
            yield _read(tree, name, reading)
        except InputError as error:
            if isinstance(error, Ambiguous) and (error.key == "data.encoding" or split_of_file(name)):
                raise


def _named_table(tree: FileTree, name: str) -> str:
    files = sorted(file for file in tree.files if not is_image(file))
    if len(found := NameIndex(files).find(name)) != 1:
        raise Ambiguous("data.table", f"the data has {len(found)} files called '{name}'.", files)
    return files[found[0]]


def _tables_near_the_top(tree: FileTree, has_images: bool) -> list[str]:
    names = sorted(name for name in tree.files if name.lower().endswith(TABLE_SUFFIXES))
    if not names and not has_images:
        names = sorted(name for name in tree.files if name.lower().endswith(OTHER_TABLE_SUFFIXES))
        names = [name for name in names if split_of_file(name) or not name.lower().endswith(".txt")]
    wrapper = wrapping_folders(tree.files) if names else ""
    near = [name for name in names if name.count("/") <= wrapper.count("/") + 1]
    at_the_top = [name for name in near if "/" not in name[len(wrapper) :]]
    return near if not has_images or len(near) <= _MOST_TABLES else at_the_top * (len(at_the_top) <= _MOST_TABLES)


def _roles(table: Table, reading: ReadOptions) -> set[str]:
    try:
        return set(find_roles(table, reading))
    except Ambiguous as doubt:  # it is asked about if the table is chosen
        return set() if getattr(reading, doubt.key.removeprefix("data.")) else {"label", "path"}


def _describes_images(table: Table, reading: ReadOptions) -> bool:
    roles = _roles(table, reading)
    return "path" in roles and bool(roles - {"path", "id"})


def _chosen(tables: list[Table], reading: ReadOptions) -> list[Table]:
    """One table, its shards, or those of each split."""
    tables = [table for table in tables if "label" in _roles(table, reading)] or tables
    # A test table without the answers has all the columns but one.
    widest = max((table.columns.keys() for table in tables), key=len)
    tables = [table for table in tables if not table.columns.keys() < widest]
    if len({re.sub(r"\d+", "", table.name) for table in tables}) == 1 and re.search("part|shard|-of-", tables[0].name):
        return tables
    by_split = [table for table in tables if split_of_file(table.name)]
    described = [table for table in tables if Path(table.name).stem.lower() in ("metadata", "labels")]
    unnamed = [table for table in tables if table not in by_split]
    if by_split and "train" not in {split_of_file(table.name) for table in by_split}:
        # adult.data beside adult.test
        if len(unnamed) == 1 and all(table.columns.keys() == unnamed[0].columns.keys() for table in by_split):
            return [*unnamed, *by_split]
        by_split = [] if unnamed else by_split
    if len(by_split) > 1:
        return by_split
    for choice in (tables, described, by_split):
        if len(choice) == 1:
            return choice
    raise Ambiguous("data.table", "the data holds more than one table.", [table.name for table in tables])
