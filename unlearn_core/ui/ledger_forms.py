"""Making a ledger, and sending it requests. Uploads here are kept only while they are read, since they hold rows."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import streamlit as st

from unlearn_core.data import limits
from unlearn_core.ledger.folder import LedgerFolder
from unlearn_core.ledger.overview import Receipt, Verification
from unlearn_core.spec.convex import CertifiedSpec
from unlearn_core.spec.data import DataSpec
from unlearn_core.spec.loading import load_spec
from unlearn_core.store.uploads import keep_upload
from unlearn_core.ui import forms, own_code, state
from unlearn_core.ui.head_forms import drafted, head_fields
from unlearn_core.ui.reporting import reporting
from unlearn_core.ui.text import plain
from unlearn_core.ui.uploads import uploader

CHOSEN = "ledger/chosen"
_NOTICES, _ROUND = "ledger/notices", "ledger/round"


def notices() -> None:
    """What the latest action had to say, once."""
    with st.container():
        for kind, text in st.session_state.pop(_NOTICES, []):
            getattr(st, kind)(plain(text))


def creation_form() -> None:
    with state.editing(state.NEW_LEDGER):
        naming, typing, uploading = st.columns([1, 1, 2], vertical_alignment="bottom")
        name = naming.text_input("Name", "clothes", key=_key("name"), help="Letters, digits, - and _.").strip()
        about = "A table, a folder or an archive on this machine, or the built-in fashion."
        typed = typing.text_input("Data", "fashion", key=_key("data"), help=about).strip().strip("\"'")
        with uploading:
            upload = uploader("Or upload it", "ledger-data", _key("upload"), limits.UPLOAD_BYTES)
        forms.fields(CertifiedSpec, "certified", CertifiedSpec.model_fields, 4)
        head_fields(["features", "dimension", "loss"])
        with st.expander("How the data is read"):
            forms.fields(DataSpec, "data", ["label_column", "id_column", "ignore_columns", "train_per_class"], 4)
        if st.button("Create the ledger", type="primary", icon=":material/add:"):
            with _reporting("Fitting the head…"), _as_file(upload) as path:
                spec = load_spec(drafted(), {"data.source": path or typed})
                warnings = own_code.ask_now("create_ledger", name=name, spec=spec.written())
                st.session_state[CHOSEN] = name
                _done([("success", f"Made the ledger {name}."), *(("warning", text) for text in warnings)])


def deletion_form(name: str, example: str) -> None:
    with st.form(_key("delete"), border=False):
        typed = st.text_area(
            "Ids to delete", key=_key("ids"), placeholder=f"One a line and in full, such as {example}", height=90
        )
        upload = uploader("Or a file that lists them", "ledger-ids", _key("list"), limits.LIST_BYTES)
        allowed = st.checkbox("Allow an empty class", key=_key("empty"), help="Even if these are a class's last rows.")
        pressed = st.form_submit_button("Delete for good", type="primary", icon=":material/delete:")
    if pressed and bool(typed.strip()) == bool(upload):
        st.error("Either type the ids, or give a file that lists them.")
    elif pressed:
        with _reporting("Deleting…"), _as_file(upload) as path:
            answer = own_code.ask_now("delete_ids", name=name, typed=typed, path=path, allow_empty_class=allowed)
            _done([("success" if answer["deleted"] else "info", Receipt(**answer).sentence())])


def verify_button(name: str) -> None:
    if st.button("Verify", icon=":material/fact_check:", help="Recomputes the bound, and checks the record."):
        with _reporting("Verifying…"):
            found = Verification(**own_code.ask_now("verify_ledger", name=name))
            _done([("success" if found.ok else "error", found.sentence())])


@st.dialog("Discard the ledger?")
def confirm_discarding(folder: LedgerFolder) -> None:
    st.markdown(f"**{plain(folder.name)}** goes for good, with its rows, its weights and its record of requests.")
    if st.button("Discard for good", type="primary"):
        with _reporting("Discarding…"):
            folder.discard()
            _done([("info", f"Discarded the ledger {folder.name}.")])


def _key(name: str) -> str:
    """New after each action, which empties the fields and lets go of the uploads."""
    return f"ledger/{st.session_state.get(_ROUND, 0)}/{name}"


def _done(said: list[tuple[str, str]]) -> None:
    st.session_state[_NOTICES], st.session_state[_ROUND] = said, st.session_state.get(_ROUND, 0) + 1
    st.rerun()


@contextmanager
def _reporting(doing: str) -> Iterator[None]:
    with reporting(), st.spinner(doing):
        yield


@contextmanager
def _as_file(upload: Any) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        yield str(keep_upload(Path(folder), upload.name, upload.getbuffer())) if upload else ""
