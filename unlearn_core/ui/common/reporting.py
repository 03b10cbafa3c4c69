"""Showing an error where it happened, so that the rest of the screen stays usable."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from unlearn_core.errors import LabError
from unlearn_core.ui import gate
from unlearn_core.ui.common.messages import worded


@contextmanager
def reporting() -> Iterator[None]:
    """Show errors on the page. It also decorates fragments and dialogs, which run without the shell and its gate."""
    if gate.was_signed_out():
        st.rerun()
    try:
        yield
    except LabError as error:
        st.error(worded(error))
