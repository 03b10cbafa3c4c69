"""`evaluation.sets`: further labelled data, read into the classes and the features of the training data."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from unlearn_core.data import fashion, limits
from unlearn_core.data.assembly import as_given
from unlearn_core.data.catalogue import Catalogue, Features, Texts
from unlearn_core.data.decoding import Framing
from unlearn_core.data.files import DiskFiles
from unlearn_core.data.layouts.recognition import is_table, open_tree, read_catalogue
from unlearn_core.data.layouts.tabular import without_totals
from unlearn_core.data.names import folded
from unlearn_core.data.sources import Decode, Source, decoded_images, decoded_now
from unlearn_core.data.spellings import as_classes
from unlearn_core.data.storage import Storage
from unlearn_core.data.tables.features import features_like
from unlearn_core.data.tables.formats import read_table
from unlearn_core.data.tables.roles import by_usual_name, named_column
from unlearn_core.errors import Ambiguous, InputError
from unlearn_core.spec.data import BUILT_IN_SOURCES, TRIGGERED, DataSpec, ReadOptions

# How the training data's files are written says something of a set's file only if that has the same suffix.
_OF_THE_FORMAT = ("header_row", "separator", "decimal", "encoding")


def open_set(name: str, path: str, spec: DataSpec, training: Source, storage: Storage, decode: Decode) -> Source:
    """All its usable samples are in the split `test`, whatever its own splits, and its ids start with `NAME:`."""
    try:
        source = _opened(path, spec, training, storage, decode)
    except InputError as error:
        cause = error.cause if isinstance(error, Ambiguous) else str(error).removeprefix("data.source: ")
        raise InputError(f"evaluation.sets: {name}: {cause}") from None
    warnings = [f"In the set {name}: {each}" for each in source.data.warnings]
    return replace(
        source, data=replace(source.data, ids=np.strings.add(f"{name}:", source.data.ids), warnings=warnings)
    )


def _opened(path: str, spec: DataSpec, training: Source, storage: Storage, decode: Decode) -> Source:
    classes = training.data.classes
    if path == TRIGGERED:
        if spec.source not in BUILT_IN_SOURCES:
            raise InputError(f"{TRIGGERED} goes with the built-in data. Give a set of your own, or leave it out.")
        return Source(fashion.triggered(spec, classes))
    shared = _OF_THE_FORMAT if Path(path).suffix.lower() == Path(spec.source).suffix.lower() else ()
    reading = ReadOptions(source=path, spellings=spec.spellings, **{key: getattr(spec, key) for key in shared})
    if training.catalogue and not training.data.are_images:
        catalogue = _table(Path(path), reading, training.catalogue)
    else:
        columns = {key: getattr(spec, key) for key in ("label_column", "path_column")} if is_table(Path(path)) else {}
        catalogue = read_catalogue(Path(path), open_tree(Path(path), storage), reading.model_copy(update=columns))
        if isinstance(catalogue.inputs, Features | Texts):
            raise InputError("it holds no images, as the training data does.")
    catalogue = _in_classes(catalogue, training)
    spec, inputs = spec.model_copy(update={"source": path}), catalogue.inputs
    if isinstance(inputs, Features | Texts):
        return Source(as_given(catalogue, None, spec, classes), catalogue)
    decoded = decoded_images(inputs, len(catalogue.ids), spec, storage, decode)
    if not len((data := as_given(catalogue, decoded, spec, classes)).splits["test"]):
        raise InputError("none of its images can be read.")
    return Source(data, catalogue, None if decoded else partial(decoded_now, inputs, Framing.of(spec)))


def _in_classes(catalogue: Catalogue, training: Source) -> Catalogue:
    """Samples of a class that `data.classes` leaves out are left out here too."""
    data = training.data
    known = [*data.classes, *(training.catalogue.classes if training.catalogue else fashion.CLASSES)]
    names = (data.class_spellings.get(name, name) for name in catalogue.class_of.tolist())
    class_of = np.array(as_classes(names, list(dict.fromkeys(known)), "data.source"))
    if not np.isin(class_of, data.classes).any():
        raise InputError("it has no sample of the classes in data.classes.")
    return replace(catalogue, class_of=class_of, split_of=np.full(len(class_of), "test"))


def _table(path: Path, reading: ReadOptions, like: Catalogue) -> Catalogue:
    """Its columns are not guessed: a small set may have one class, or one value in a column."""
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        raise InputError(f"{path} should be one file, with a table that has the training data's columns.")
    reading = reading.model_copy(update={"label_column": like.roles["label"]})
    content = DiskFiles({path.name: path}).read(path.name, limits.TABLE_BYTES)
    table = without_totals(read_table(content, path.name, reading))
    own = [name for name in table.columns if folded(name) == folded(like.roles["label"])]
    label = next(iter(own or by_usual_name("label", table.columns)), None)
    labelled = table.names(label or named_column(table, "data.source", like.roles["label"])) != ""
    if not label or not len(table := table.only(labelled, "Left out rows without a label")):
        raise InputError(f"no row of {path.name} has a label.")
    inputs: Features | Texts
    if isinstance(like.inputs, Features):
        inputs, warnings = features_like(table, like.inputs, reading)
    else:
        texts = table.text(named_column(table, "data.source", like.roles["text"]))
        inputs, warnings = Texts(texts.to_numpy(zero_copy_only=False)), []
    ids, labels = table.numbers.astype(str), table.names(label)
    return Catalogue("a table", inputs, ids, labels, like.classes, labels, warnings=[*table.warnings, *warnings])
