"""Answers each question that arrives on standard input with a line of JSON."""

import json
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from unlearn_core.errors import Ambiguous, InputError, LabError
from unlearn_core.ledger.folder import LedgerFolder
from unlearn_core.ledger.ledger import Ledger
from unlearn_core.models.devices import float64_device, resolve_device
from unlearn_core.problems.classification.model_checks import model_settings
from unlearn_core.runs.heads.ledgers import ledger_from
from unlearn_core.runs.inspections import language
from unlearn_core.runs.inspections.exports import export
from unlearn_core.runs.inspections.progress import advance
from unlearn_core.runs.registry import validate
from unlearn_core.spec.plugin_loading import failure_in, load_plugins
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.home import Store
from unlearn_core.store.workspace import StoreWorkspace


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


_QUESTIONS: dict[str, Callable[..., Any]] = {
    "model_settings": lambda store, spec: model_settings(Spec.parse(spec), StoreWorkspace(store)),
    "validate": lambda store, spec: validate(Spec.parse(spec), StoreWorkspace(store)).to_dict(),
    "advance": advance,
    "ask_language": language.ask,
    "export_model": export,
    "create_ledger": create_ledger,
    "delete_ids": delete_ids,
    "verify_ledger": verify_ledger,
}


def _reply_to(store: Store, question: str, plugins: list[str], arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        load_plugins(plugins)
        return {"answer": _QUESTIONS[question](store, **arguments)}
    except Ambiguous as doubt:
        return {"doubt": [doubt.key, doubt.cause, doubt.choices, doubt.labels]}
    except LabError as error:
        return {"error": str(error), "is_input": isinstance(error, InputError)}
    except Exception as error:
        traceback.print_exc()
        return {"error": f"Looking at the model failed unexpectedly, with {failure_in(error)}.", "is_input": False}


def serve(store: Store) -> None:
    # Whatever a library or a plug-in prints goes to the log, and not among the answers.
    with os.fdopen(os.dup(1), "w", encoding="utf-8") as answers:
        os.dup2(2, 1)
        for line in sys.stdin:
            print(json.dumps(_reply_to(store, **json.loads(line))), file=answers, flush=True)


if __name__ == "__main__":
    serve(Store(Path(sys.argv[1])))
