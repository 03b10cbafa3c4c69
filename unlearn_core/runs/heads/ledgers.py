"""Making a deletion ledger from a dataset."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from unlearn_core.data.catalogue import Features
from unlearn_core.data.dataset import Rows, SampleSet
from unlearn_core.data.listed import column_of_names, has_row_numbers, id_question, other_id_columns
from unlearn_core.data.sources import Decode, Source, release_catalogue
from unlearn_core.data.spellings import spelling_key
from unlearn_core.errors import InputError
from unlearn_core.ledger.folder import LedgerFolder
from unlearn_core.ledger.ledger import Ledger, begin
from unlearn_core.ledger.records import ROW_NUMBERS, Terms
from unlearn_core.ledger.rows import Headings, KeptRows, People
from unlearn_core.models.devices import float64_device, resolve_device
from unlearn_core.models.inputs import inputs_of
from unlearn_core.monitor import TerminalMonitor
from unlearn_core.problems.classification.model_checks import model_settings
from unlearn_core.problems.classification.validation import outline
from unlearn_core.problems.modality import Workspace
from unlearn_core.runs.heads.features import Backbone, HeadFeatures, head_features
from unlearn_core.runs.heads.kind import StreamKind
from unlearn_core.spec.loading import filled_in, lookup
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.home import Store
from unlearn_core.store.workspace import StoreWorkspace
from unlearn_core.wording import counted, some_of


def ledger_from(name: str, spec: Spec, store: Store) -> Ledger:
    usual = Spec(kind=spec.kind).to_dict()
    for key in ("stream", "recipe", "data.test_share", "data.validation_share"):
        if lookup(spec.to_dict(), key) != lookup(usual, key):
            raise InputError(f"{key}: has no effect on a ledger. Leave it out.")
    folder, device = LedgerFolder(store.ledgers, name), resolve_device(spec.device)
    with folder.creating() as scratch, TerminalMonitor() as display, ExitStack() as leaving:
        # A store of its own, which goes when this is done, so that no cache is left holding the rows.
        own = Store(scratch)
        own.downloads = store.downloads
        workspace, kind = StoreWorkspace(own, display), StreamKind()
        leaving.callback(release_catalogue)
        spec = filled_in(spec, model_settings(spec, workspace)) if kind.has_own_model(spec) else spec
        spec, outlined = kind.with_data_defaults(spec, lambda each: _whole(each, workspace, "never"))
        _check_backbone(spec, outlined)
        _require_one_id_column(outlined)
        source = _whole(spec, workspace, "always")
        data, rows = source.data, source.data.splits["train"]

        def of_backbone() -> tuple[NDArray[np.float32], dict[str, str]]:
            backbone = Backbone.given(spec, data, inputs_of(data, spec, device), device)
            return backbone.penultimate(rows, display), backbone.inputs.notes

        features = head_features(spec, data, rows, float64_device(device), of_backbone)
        start_ledger(folder, spec, data, rows, features.values, features)
    return Ledger(folder, float64_device(device), [*data.warnings, *features.warnings, *_warnings(source)])


def start_ledger(
    folder: LedgerFolder, spec: Spec, data: SampleSet, rows: Rows, values: Tensor, of: HeadFeatures
) -> None:
    """`values` are the features of `rows`, as `of` describes them."""
    terms = Terms(
        **spec.certified.model_dump(),
        loss=spec.head.loss,
        classes=data.classes,
        source=Path(spec.data.source).name,
        ids=_what_ids_are(data),
        features=of.notes,
        only_the_head=spec.head.features == "trained",
    )
    others = [""] * len(data.ids) if data.aliases is None else data.aliases.tolist()
    uses = Counter([*data.ids.tolist(), *others])
    aliases = [others[row] if uses[others[row]] == 1 else "" for row in rows]
    names, people = column_of_names(data), None
    headings = Headings(id=data.columns.get("id", ""), all=data.headings, rows_are_people=bool(names))
    if data.subjects is not None:
        column, owners = data.columns.get("subject", ""), data.subjects[rows].tolist()
        people = People(column=column, spellings=data.spellings, owners=owners)
    elif names:  # namesakes go by their ids alone
        owners = data.key_columns[names].values.to_pylist()
        uses = Counter(map(spelling_key, owners))
        owners = [owners[row] if uses[spelling_key(owners[row])] == 1 else "" for row in rows]
        people = People(column=names, spellings=data.spellings, owners=owners)
    kept = KeptRows(data.ids[rows].tolist(), aliases, data.labels[rows], people, headings)
    begin(folder, terms, kept, values, of.arrays)


def _require_one_id_column(data: SampleSet) -> None:
    """A ledger keeps no other column, so it cannot ask later, as a run does. People are kept beside the ids."""
    rivals = [name for name in other_id_columns(data) if name != data.columns.get("subject")]
    if not has_row_numbers(data):
        ids = {*data.ids.tolist(), *([] if data.aliases is None else data.aliases.tolist())}
        rivals = [name for name in rivals if not ids.isdisjoint(data.key_columns[name].values.to_pylist())]
    if rivals:
        columns = " or ".join(f"'{name}'" for name in rivals[:3])
        raise id_question(data, f"a request could name rows by {_what_ids_are(data)}, or by {columns}.", rivals)


def _what_ids_are(data: SampleSet) -> str:
    if column := data.columns.get("id"):
        return f"the column '{column}'"
    return ROW_NUMBERS if data.features is not None else "the images' names"


def _warnings(source: Source) -> Iterator[str]:
    data, inputs = source.data, source.catalogue and source.catalogue.inputs
    if _what_ids_are(data) == ROW_NUMBERS and data.subjects is None:
        yield f"No column is the id, so the ids are {ROW_NUMBERS}."
    if apart := len(data.ids) - len(data.splits["train"]):
        yield f"{counted(apart, data.noun)} of the data, such as its own test split, are not in the ledger."
    if isinstance(inputs, Features) and inputs.categories:
        yield (
            f"Every release names the values of {some_of(list(inputs.categories))}, even one whose last row was "
            "deleted. If a rare value could point to a person, leave its column out with data.ignore_columns."
        )


def _whole(spec: Spec, workspace: Workspace, decode: Decode) -> Source:
    """With no split cut from it: any row that the user gave may have to be deleted."""
    uncut = spec.data.model_copy(update={"test_share": 0.0, "validation_share": 0.0})
    return outline(spec.model_copy(update={"data": uncut}), workspace, decode)


def _check_backbone(spec: Spec, data: SampleSet) -> None:
    if spec.head.features == "trained" and not spec.model.checkpoint:
        raise InputError("head.features: for a ledger, 'trained' needs the network's weights in model.checkpoint.")
