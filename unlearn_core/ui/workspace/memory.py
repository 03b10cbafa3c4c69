"""A user's records in the store, which outlast a reload and a restart."""

import json
from contextlib import suppress
from typing import Any

import streamlit as st

from unlearn_core.errors import LabError
from unlearn_core.store.drafts import draft_key
from unlearn_core.ui import rights, state

_READ, _UNSAVED, _VIEWS = "records", "unsaved records", "views"
_MOST_FOR_A_VISITOR = 200_000


def reread() -> None:
    """Another tab or a purge may have changed them."""
    st.session_state.pop(_READ, None)


def read(name: str) -> dict[str, Any]:
    """It is empty if there is none, and must not be changed in place."""
    owner = state.guest().name
    if _READ not in st.session_state:
        st.session_state[_READ] = state.store().drafts.all(draft_key(owner)) | st.session_state.get(_UNSAVED, {})
    return dict(st.session_state[_READ].get(draft_key(owner, name), {}))


def write(name: str, record: dict[str, Any]) -> None:
    """What the store cannot take is kept for as long as the tab is open."""
    key, unsaved = draft_key(state.guest().name, name), st.session_state.setdefault(_UNSAVED, {})
    unsaved[key] = record
    reread()
    if not rights.is_visitor() or len(json.dumps(record)) <= _MOST_FOR_A_VISITOR:
        with suppress(LabError):
            state.store().drafts.write(key, record)
            del unsaved[key]


def recalled(name: str, otherwise: Any = None) -> Any:
    """A choice that is no setting of a run, such as a lesson's prediction."""
    return read(_VIEWS).get(name, otherwise)


def remember(name: str, value: Any) -> None:
    reread()
    write(_VIEWS, {key: each for key, each in {**read(_VIEWS), name: value}.items() if each is not None})
