"""`forget.labels`: the corrected labels of bad samples."""

from pathlib import Path

from unlearn_core.data.dataset import Rows, SampleSet
from unlearn_core.data.id_lists import ID_HEADINGS, Headings
from unlearn_core.data.list_files import read_list
from unlearn_core.data.listed import id_index
from unlearn_core.data.names import Finder, folded
from unlearn_core.data.spellings import as_classes
from unlearn_core.data.tables.roles import usual_headings
from unlearn_core.errors import InputError
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.wording import some_of

_KEY = "forget.labels"
# A column that is headed so wins over one that is only headed `label`, which may hold the old labels.
_NEW = {start + end for start in ("corrected", "correct", "new", "true", "suggested") for end in ("", "label", "class")}


def corrected_labels(spec: ForgetSpec, data: SampleSet, forget: Rows) -> dict[int, int]:
    """The new label of each row that has one. All of them must be among `forget`."""
    if not spec.labels:
        return {}
    index, bad, corrected = id_index(data), set(forget.tolist()), dict[int, int]()
    pairs = _read(spec, data, index) if isinstance(spec.labels, str) else list(spec.labels.items())
    classes = as_classes((data.class_spellings.get(name, name) for _, name in pairs), data.classes, _KEY)
    for (sample, _), name in zip(pairs, classes, strict=True):
        if len(rows := [row for row in index.find(sample) if row in bad]) != 1:
            raise InputError(f"{_KEY}: '{sample}' is not one of the training samples that the request calls bad.")
        if corrected.setdefault(rows[0], data.classes.index(name)) != data.classes.index(name):
            raise InputError(f"{_KEY}: '{sample}' has two different labels.")
    if same := [str(data.ids[row]) for row, label in corrected.items() if label == data.labels[row]]:
        raise InputError(f"{_KEY}: these have that label already: {some_of(same)}. Give the right one, or none.")
    return corrected


def _read(spec: ForgetSpec, data: SampleSet, index: Finder) -> list[tuple[str, str]]:
    """A row with an empty label corrects nothing, so that one file can list all the bad samples."""
    path = Path(str(spec.labels))
    grid = read_list(path, index, _KEY, spec.encoding, "forget.encoding")
    own = [{folded(data.columns[role])} for role in ("id", "path") if role in data.columns]
    label_headings = [_NEW, {folded(data.columns.get("label", "label"))}, usual_headings("label")]
    for place, row in enumerate(grid[:50]):
        ids, labels = (_column(row, ranks, path.name) for ranks in ([*own, *ID_HEADINGS], label_headings))
        if ids is not None and labels is not None:
            return [(row[ids], row[labels]) for row in grid[place + 1 :] if len(row) > max(ids, labels) and row[labels]]
    if not grid or max(map(len, grid)) != 2 or not index.find(grid[0][0]):
        raise InputError(f"{_KEY}: {path.name} should have a column headed 'id', and one headed 'label'.")
    return [(row[0], row[1]) for row in grid if len(row) == 2 and row[1]]


def _column(row: list[str], ranks: Headings, file: str) -> int | None:
    for rank in ranks:
        if len(found := [at for at, cell in enumerate(row) if folded(cell) in rank]) > 1:
            raise InputError(f"{_KEY}: {file} could mean {' or '.join(row[at] for at in found)}. Keep one of them.")
        if found:
            return found[0]
    return None
