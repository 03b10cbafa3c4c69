"""The export of a model as a folder that `transformers` loads."""

import streamlit as st

from unlearn_core.store.result import Result
from unlearn_core.ui import rights, state
from unlearn_core.ui.common import own_code


def export_button(run: Result) -> None:
    if rights.is_visitor():
        return
    with st.popover("Unlearned model", icon=":material/download:"):
        folder = state.store().runs.derived(run.id).path / "unlearned-model"
        st.caption(
            "A folder that `transformers` loads, with its tokenizer or image processor, and any adapters merged in."
        )
        if not folder.exists() and st.button("Write the folder"):
            with st.spinner("Writing…"):
                own_code.ask_now("export_model", run_id=run.id, role="unlearned", out=str(folder))
        st.code(str(folder) if folder.exists() else f"unlearn-lab weights {run.id} --out FOLDER", None, wrap_lines=True)
