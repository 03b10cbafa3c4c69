"""Creating a deletion ledger, and opening it again."""

import os
from collections.abc import Mapping
from typing import Any

from unlearn_core.ledger.folder import LedgerFolder
from unlearn_core.ledger.ledger import Ledger
from unlearn_core.ledger.overview import row_numbers_notice
from unlearn_core.models.devices import float64_device, resolve_device
from unlearn_core.runs.heads.ledgers import ledger_from
from unlearn_core.spec.loading import load_spec
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.home import Store


def create_ledger(name: str, source: str | os.PathLike[str], settings: Mapping[str, Any] | None = None) -> Ledger:
    """Fit a linear head on a dataset, and keep it in the store under `name`, ready for certified deletions.

    `source` is what `data.source` takes. `settings` maps dotted keys of `[data]`, `[model]`, `[head]` and `[certified]`
    to values, as `--set` does. The result has `delete(ids)`, `export(path)`, `certificate()`, `verify()`, `requests`
    and `warnings`.
    """
    spec = load_spec({}, {**(settings or {}), "kind": "certified-stream", "data.source": source})
    return ledger_from(name, spec, Store())


def open_ledger(name: str, *, device: str = "auto") -> Ledger:
    """The ledger that `create_ledger`, the command line or the app made under `name`."""
    folder = LedgerFolder(Store().ledgers, name)
    notices = filter(None, [row_numbers_notice(folder.book())])
    return Ledger(folder, float64_device(resolve_device(Spec.parse({"device": device}).device)), list(notices))
