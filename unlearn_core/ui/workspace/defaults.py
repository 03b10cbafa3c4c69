"""What a launch would fill into a draft, from its data and its model."""

import json
from collections.abc import Mapping
from typing import Any

import streamlit as st

from unlearn_core.runs.drafting import Values, settled
from unlearn_core.runs.registry import needs_torch
from unlearn_core.spec.loading import load_spec
from unlearn_core.spec.plugin_loading import loaded_versions
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.workspace import StoreWorkspace
from unlearn_core.teaching.classroom import limits
from unlearn_core.ui import rights, state
from unlearn_core.ui.common import own_code


def with_defaults(values: Mapping[str, Any]) -> Values:
    may_read = not rights.is_visitor() or limits.is_within(values)
    return _settled(json.dumps(values), may_read, str(state.store().home), repr(loaded_versions()))


def model_settings(spec: Spec) -> Mapping[str, Any]:
    """What a classifier itself says of its inputs and outputs. Raises `InputError` if it does not fit."""
    if spec.modality.name != "classification" or not needs_torch(spec):
        return {}
    own = load_spec({key: table for key, table in spec.written().items() if key in ("seed", "data", "model")})
    return own_code.ask("model_settings", own) if needs_torch(own) else {}


@st.cache_data(ttl=10, max_entries=64, show_spinner=False)
def _settled(values_json: str, may_read: bool, home: str, plugins: str) -> Values:
    return settled(json.loads(values_json), StoreWorkspace(state.store()) if may_read else None, model_settings)
