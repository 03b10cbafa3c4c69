"""The plug-ins that the server was started with, and the questions about a model that take torch."""

import json
import os
from pathlib import Path
from typing import Any

import streamlit as st

from unlearn_core.data.files import version_of
from unlearn_core.errors import InputError
from unlearn_core.spec.inspections import Inspection
from unlearn_core.spec.method_settings import MethodSettings, Subject
from unlearn_core.spec.methods import built_in_methods, methods_for
from unlearn_core.spec.plugin_loading import load_plugins, loaded_versions
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.result import Result
from unlearn_core.ui import rights, state
from unlearn_core.ui.server import PLUGINS_VARIABLE
from unlearn_core.worker.questions import Questions


def plugins() -> list[str]:
    paths: list[str] = json.loads(os.environ.get(PLUGINS_VARIABLE, "[]"))
    return paths


@st.cache_resource(ttl=10, show_spinner=False)
def load_now_and_then() -> None:
    """Looking for installed plug-ins would take a quarter of each click's time."""
    load_plugins(plugins())


def allowed_methods(subject: Subject, reason: str = "erasure") -> dict[str, type[MethodSettings]]:
    return {
        name: method
        for name, method in methods_for(subject, reason).items()
        if not rights.is_visitor() or (name in built_in_methods() and "checkpoint" not in method.needs)
    }


def ask(question: str, spec: Spec) -> Any:
    """The answer, or the error, is remembered until the spec, a checkpoint or a plug-in changes."""
    rights.check_allowed(spec.written())
    files = [version_of(path) for _, path in spec.checkpoints() if os.path.isfile(path)]  # noqa: PTH113
    answer = _answer(state.store().home, question, json.dumps(spec.written()), json.dumps([files, loaded_versions()]))
    if isinstance(answer, InputError):
        raise answer
    return answer


def advance(run: Result, asked: Inspection) -> float:
    """Has it worked on for a moment, and gives the seconds that are left."""
    settings = {"run_id": run.id, "kind": type(asked).__name__, "settings": asked.model_dump()}
    return float(ask_now("advance", **settings))


def ask_now(question: str, **arguments: Any) -> Any:
    return _questions(state.store().home, rights.is_visitor()).ask(question, plugins(), **arguments)


@st.cache_resource(ttl=120, max_entries=32, show_spinner="Checking the model…")
def _answer(home: Path, question: str, spec_json: str, versions: str) -> Any:
    try:
        return _questions(home, rights.is_visitor()).ask(question, plugins(), spec=json.loads(spec_json))
    except InputError as error:
        return error


@st.cache_resource(show_spinner=False)
def _questions(home: Path, for_visitors: bool) -> Questions:
    """A room's questions do not hold up the lecturer's."""
    return Questions(home)
