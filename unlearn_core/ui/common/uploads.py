"""A file, as a path on this machine or as an upload."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from unlearn_core.data.limits import MB
from unlearn_core.store.uploads import keep_upload
from unlearn_core.ui import gate, rights, state
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.workspace import drafts


def uploader(label: str | None, name: str, key: str, limit: int) -> UploadedFile | None:
    if gate.is_classroom():  # whose server takes no files
        return None
    with st.container(key=f"upload-{name.replace('.', '-')}"):
        shown: Literal["visible", "collapsed"] = "visible" if label else "collapsed"
        return st.file_uploader(label or "Upload", key=key, max_upload_size=limit // MB, label_visibility=shown)


def file_field(label: str, name: str, path: str, choose: Callable[[str], None], limit: int, help: str) -> None:
    """Calls `choose` with another path, or an empty one."""
    if rights.is_visitor():
        return
    store, rounds = state.store(), st.session_state.setdefault("file rounds", {})
    key = f"file/{drafts.scope()}/{name}/{path}/{rounds.setdefault(name, 0)}"
    if Path(path).is_relative_to(store.uploads):
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            st.markdown(f":material/draft: {plain(Path(path).name)}", width="stretch")
            chosen = "" if st.button("Remove", f"{key}/remove", type="tertiary") else path
    else:
        typed = st.text_input(label, path, key=f"{key}/path", help=help, placeholder="A path on this machine")
        upload = uploader(None, name, key, limit)
        # Without the quotes that "Copy as path" leaves.
        chosen = (
            str(keep_upload(store.uploads, upload.name, upload.getbuffer())) if upload else typed.strip().strip("\"'")
        )
    if chosen != path:
        rounds[name] += 1  # which empties the uploader
        choose(chosen)
        st.rerun()
