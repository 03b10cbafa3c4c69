"""What the Ledger screen asks of the second lane. Nothing is kept between questions, so no row stays in memory."""

from typing import Any

from unlearn_core.errors import InputError
from unlearn_core.experiments.ledgers import ledger_from
from unlearn_core.ledger.folder import LedgerFolder
from unlearn_core.ledger.ledger import Ledger
from unlearn_core.models.devices import float64_device, resolve_device
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.home import Store


def create_ledger(store: Store, name: str, spec: dict[str, Any]) -> list[str]:
    return ledger_from(name, Spec.parse(spec), store).warnings


def delete_ids(store: Store, name: str, seen: str, ids: list[str], by: str, allow_empty_class: bool) -> dict[str, Any]:
    """`seen` is the digest of the record whose rows the user was shown."""
    ledger = _opened(store, name)
    with ledger.folder.locked():
        if ledger.folder.book().last.digest != seen:
            raise InputError(f"Nothing was deleted: the ledger '{name}' has changed meanwhile. Find the rows again.")
        return ledger.delete(ids, by=by, allow_empty_class=allow_empty_class).model_dump()


def verify_ledger(store: Store, name: str) -> dict[str, Any]:
    return _opened(store, name).verify().model_dump()


def _opened(store: Store, name: str) -> Ledger:
    return Ledger(LedgerFolder(store.ledgers, name), float64_device(resolve_device("auto")))
