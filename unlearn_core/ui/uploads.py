"""A file, as a path on this machine or as an upload."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from unlearn_core.data.limits import MB
from unlearn_core.store.uploads import keep_upload
from unlearn_core.ui import gate, state
from unlearn_core.ui.text import plain


def file_field(label: str, name: str, path: str, choose: Callable[[str], None], limit: int, help: str) -> None:
    """Calls `choose` with another path, or an empty one. It has to replace the draft, which empties the uploader."""
    if state.is_visitor():
        return
    key, store = state.widget_key(name), state.store()
    if Path(path).is_relative_to(store.uploads):
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            st.markdown(f":material/draft: {plain(Path(path).name)}", width="stretch")
            st.button(
                "Remove",
                f"{key}/remove",
                type="tertiary",
                on_click=state.editing(state.current_scope())(choose),
                args=("",),
            )
        return
    typed = st.text_input(label, path, key=f"{key}/path", help=help, placeholder="A path on this machine")
    upload = None
    if not gate.is_classroom():  # whose server takes no files
        with st.container(key=f"upload-{name.replace('.', '-')}"):
            upload = st.file_uploader("Upload", key=key, max_upload_size=limit // MB, label_visibility="collapsed")
    # Without the quotes that "Copy as path" leaves.
    chosen = str(keep_upload(store.uploads, upload.name, upload.getbuffer())) if upload else typed.strip().strip("\"'")
    if chosen != path:
        choose(chosen)
        st.rerun()
