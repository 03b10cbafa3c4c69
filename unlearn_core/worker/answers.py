"""Answers each question that arrives on standard input with a line of JSON."""

import json
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from unlearn_core.errors import Ambiguous, InputError, LabError
from unlearn_core.experiments.examination import examined, model_settings
from unlearn_core.experiments.inspecting import advance
from unlearn_core.experiments.language import reopening
from unlearn_core.spec.plugin_loading import failure_in, load_plugins
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.home import Store
from unlearn_core.worker import ledger_answers

_QUESTIONS: dict[str, Callable[..., Any]] = {
    "model_settings": lambda store, spec: model_settings(Spec.parse(spec), store),
    "examined": lambda store, spec: examined(Spec.parse(spec), store).to_dict(),
    "advance": advance,
    "ask_language": reopening.ask,
    "export_language": reopening.export,
    "create_ledger": ledger_answers.create_ledger,
    "delete_ids": ledger_answers.delete_ids,
    "verify_ledger": ledger_answers.verify_ledger,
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
