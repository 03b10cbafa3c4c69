"""Exporting a run as one file, and importing one."""

import io
from functools import partial

import streamlit as st

from unlearn_core.data.limits import UPLOAD_BYTES
from unlearn_core.store.archive.contents import PRIVATE, export_run
from unlearn_core.store.archive.reading import import_run
from unlearn_core.store.disk import bytes_text, size_of
from unlearn_core.store.home import Store
from unlearn_core.store.housekeeping import check_run
from unlearn_core.store.run_files import results_in
from unlearn_core.ui import gate, state
from unlearn_core.ui.common import parts
from unlearn_core.ui.common.reporting import reporting
from unlearn_core.ui.common.uploads import uploader
from unlearn_core.ui.storage.usage import announce, ended_runs, run_choice

_IMPORTS = "storage/imports"


def export_form() -> None:
    parts.section("Export a run")
    store, runs = state.store(), ended_runs()
    if not runs:
        st.caption("A run that has ended can be saved here as one file, with the runs inside it.")
        return
    run = run_choice("Run to export", runs)
    with reporting():
        family = [row["id"] for row in store.runs.family(run.id)]
        for run_id in family:
            check_run(store, run_id, contents=False)
        size = size_of(*(path for run_id in family for path in results_in(store.runs.folders.path(run_id))))
        if size > UPLOAD_BYTES:  # a download is held in memory
            st.info(f"It takes {bytes_text(size)}. Use `unlearn-lab export {run.id} --out {run.id}.zip`.")
        else:
            label, content = f"Export, about {bytes_text(max(size, 1024))}", partial(_exported, store, run.id)
            st.download_button(label, content, f"{run.id}.zip", "application/zip", icon=":material/download:")
        st.caption(PRIVATE)


def import_form() -> None:
    parts.section("Import a run")
    count = st.session_state.get(_IMPORTS, 0)  # a new key empties the field
    upload = uploader(None, "run", f"import/{count}", UPLOAD_BYTES)
    if gate.is_classroom():
        st.caption("A classroom takes no uploads. Use `unlearn-lab import FILE.zip`.")
    with reporting():
        if upload:
            imported = import_run(state.store(), upload, upload.name)
            st.session_state[_IMPORTS] = count + 1
            state.set_open_run(imported.id)
            announce(f"{imported.sentence()} It is now the open run.")
    st.caption("An imported run is only shown. It is never started, and brings no code along.")


def _exported(store: Store, run_id: str) -> bytes:
    content = io.BytesIO()
    export_run(store, run_id, content)
    return content.getvalue()
