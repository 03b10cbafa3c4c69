"""Errors and warnings in the screens' own words: a field's title in place of its key."""

import streamlit as st

from unlearn_core.spec.fields import with_titles
from unlearn_core.teaching.classroom.visitor_store import without_paths
from unlearn_core.ui.common.text import plain


def worded(message: object, method: str | None = None) -> str:
    """As Markdown. `method` is the one whose settings it may name."""
    guest = st.session_state.get("guest")  # a stranger is none yet
    text = str(message) if guest and not guest.is_visitor else without_paths(str(message))
    return plain(with_titles(text, method))
