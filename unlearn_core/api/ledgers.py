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
    """Fit a linear head on a dataset, and return its ledger, which is ready for certified deletions.

    Args:
        name: The ledger's name in the store.
        source: The dataset, as for `data.source`.
        settings: Values by dotted key of `[data]`, `[model]`, `[head]` and `[certified]`, as for `--set`.

    Raises:
        InputError: if the name is taken, or if the data or a setting is wrong.

    >>> create_ledger("customers", "customers.csv", {"certified.epsilon": 1.0}).delete("c-0017")  # doctest: +SKIP
    """
    spec = load_spec({}, {**(settings or {}), "kind": "certified-stream", "data.source": source})
    return ledger_from(name, spec, Store())


def open_ledger(name: str, *, device: str = "auto") -> Ledger:
    """Return the ledger that was made under `name`, by Python, the command line or the app. It computes on `device`.

    Raises:
        InputError: if there is no such ledger or device.

    >>> open_ledger("customers").verify().ok  # doctest: +SKIP
    """
    folder = LedgerFolder(Store().ledgers, name)
    notices = filter(None, [row_numbers_notice(folder.book())])
    return Ledger(folder, float64_device(resolve_device(Spec.parse({"device": device}).device)), list(notices))
