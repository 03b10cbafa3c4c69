"""Making a ledger, and sending it requests. Uploads here are kept only while they are read, since they hold rows."""

import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from unlearn_core.data import limits
from unlearn_core.errors import Ambiguous
from unlearn_core.ledger.folder import LedgerFolder
from unlearn_core.ledger.overview import Receipt, Verification, row_numbers_notice
from unlearn_core.ledger.records import Book
from unlearn_core.ledger.requests import NOUNS, Typed, named_rows
from unlearn_core.ledger.rows import KeptRows, kept_rows
from unlearn_core.spec.convex import CertifiedSpec
from unlearn_core.spec.data import DataSpec
from unlearn_core.spec.loading import load_spec
from unlearn_core.store.uploads import keep_upload
from unlearn_core.ui.common import forms, own_code
from unlearn_core.ui.common.reporting import reporting
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.common.uploads import uploader
from unlearn_core.ui.heads.run_forms import head_fields
from unlearn_core.ui.homes import NEW_LEDGER
from unlearn_core.ui.workspace import drafts
from unlearn_core.wording import counted, some_of

MADE = "ledger/made"
_NOTICES, _ROUND, _ANSWERS = "ledger/notices", "ledger/round", "ledger/answers"
_QUESTIONS = {"by": "Ids or people", "column": "Column of the list", "encoding": "Encoding of the list"}


def notices() -> None:
    """What the latest action had to say. It stays until the next, so that a second click does not take it away."""
    with st.container():
        for kind, text in st.session_state.get(_NOTICES, []):
            getattr(st, kind)(plain(text))


def clear_notices() -> None:
    st.session_state.pop(_NOTICES, None)


def creation_form() -> None:
    with drafts.editing(NEW_LEDGER):
        naming, typing, uploading = st.columns([1, 1, 2], vertical_alignment="bottom")
        name = naming.text_input("Name", "clothes", key=_key("name"), help="Letters, digits, - and _.").strip()
        about = "A table, a folder or an archive on this machine, or the built-in fashion."
        typed = typing.text_input("Data", "fashion", key=_key("data"), help=about).strip().strip("\"'")
        with uploading:
            upload = uploader("Or upload it", "ledger-data", _key("upload"), limits.UPLOAD_BYTES)
        forms.fields(CertifiedSpec, "certified", CertifiedSpec.model_fields, 4)
        head_fields(["features", "dimension", "loss"])
        with st.expander("How the data is read"):
            forms.fields(DataSpec, "data", ["label_column", "id_column", "subject_column", "ignore_columns"], 4)
            forms.fields(DataSpec, "data", ["encoding", "spellings", "number_columns", "train_per_class"], 4)
        _create(name, typed, upload)


def _create(name: str, typed: str, upload: Any) -> None:
    """A question about the data is asked here, and its answer lets creating go on."""
    place = _key(f"creating/{upload.file_id if upload else typed}")  # answers about other data do not hold
    answers, doubt = st.session_state.setdefault(place, {}), st.session_state.get(f"{place}/question")
    goes_on = st.button("Create the ledger", type="primary", icon=":material/add:")
    if goes_on:
        answers.clear()
    elif doubt and (answer := forms.setting_for(doubt, f"{place}/{len(answers)}/{doubt.key}")) is not None:
        answers[doubt.key], goes_on = answer, True
    if not goes_on:
        return
    st.session_state.pop(f"{place}/question", None)
    with _reporting("Fitting the head…"), _as_file(upload) as path:
        spec = load_spec(drafts.to_launch(), {"data.source": path or typed, **answers})
        try:
            warnings = own_code.ask_now("create_ledger", name=name, spec=spec.written())
        except Ambiguous as question:
            st.session_state[f"{place}/question"] = question
            st.rerun()
        st.session_state[MADE] = name
        _done([("success", f"Made the ledger {name}."), *(("warning", text) for text in warnings)])


def deletion_form(folder: LedgerFolder, book: Book, rows: KeptRows) -> None:
    """Each ledger has fields of its own, so that names typed for one never reach another."""
    place = _key(f"delete/{folder.name}")
    if notice := row_numbers_notice(book) if not rows.people else None:
        st.warning(plain(notice))
    with st.form(place, border=False):
        example = next(filter(None, rows.people.owners if rows.people else []), rows.ids[0])
        label = "Ids or people to delete" if rows.people else "Ids to delete"
        typed = st.text_area(label, key=f"{place}/ids", placeholder=f"One a line, such as {example}", height=90)
        upload = uploader("Or a file that lists them", "ledger-ids", f"{place}/list", limits.LIST_BYTES)
        allowed = st.checkbox(
            "Allow an empty class", key=f"{place}/empty", help="Even if these are a class's last rows."
        )
        pressed = st.form_submit_button("Find the rows", type="primary", icon=":material/search:")
    if pressed:
        clear_notices()
    if pressed and bool(typed.strip()) == bool(upload):
        st.error("Either type the names, or give a file that lists them.")
    elif pressed:
        _confirm_deleting(folder, typed, upload, allowed, f"{place}/{secrets.token_hex(4)}")


@st.dialog("Delete these rows?", width="medium")
@reporting()
def _confirm_deleting(folder: LedgerFolder, typed: str, upload: Any, allow_empty_class: bool, place: str) -> None:
    if not place.startswith(_key("")):  # it has been served, and this is a second click
        st.rerun()
    with folder.locked():
        book, rows = folder.sound_book(), kept_rows(folder)
    # The button's own redraw must not take in what has changed since the rows were shown.
    seen = st.session_state.setdefault(f"{place}/seen", book.last.digest)
    answers: dict[str, Any] = {"allow_empty_class": allow_empty_class}
    named = None
    while named is None:
        try:
            with _as_file(upload) as path:
                named = named_rows(Path(path) if path else Typed(typed), rows, book, **answers)
        except Ambiguous as doubt:
            if doubt.key in answers:
                raise
            answers[doubt.key] = forms.answer_to(doubt, _QUESTIONS[doubt.key], f"{place}/{doubt.key}")
            if answers[doubt.key] is None:
                return
    if not named.rows:
        st.info(f"Nothing to delete in {plain(folder.name)}: all of these were deleted before.")
        return
    asked = f"{counted(len(named.asked), *NOUNS[named.by])}: {some_of(named.asked)}"
    st.markdown(f"The ledger **{plain(folder.name)}** loses **{counted(len(named.rows), 'row')}**, for {plain(asked)}.")
    if notice := row_numbers_notice(book, named.by):
        st.warning(plain(notice))
    st.dataframe(_rows_table(book, rows, named.rows), hide_index=True, height=min(38 + 35 * len(named.rows), 283))
    if st.button("Delete for good", type="primary", icon=":material/delete:"):
        with st.spinner("Deleting…"):
            request = {"ids": named.asked, "by": named.by, "allow_empty_class": allow_empty_class}
            answer = own_code.ask_now("delete_ids", name=folder.name, seen=seen, **request)
            _note([("success", Receipt(**answer).sentence())])  # before a second click can interrupt the drawing
        st.rerun()


def _rows_table(book: Book, rows: KeptRows, chosen: list[int]) -> pd.DataFrame:
    table = {"Row number" if book.terms.has_row_numbers else "Id": [rows.ids[row] for row in chosen]}
    if rows.people:
        table["Person"] = [rows.people.owners[row] for row in chosen]
    return pd.DataFrame({**table, "Class": [book.terms.classes[label] for label in rows.labels[chosen]]})


def verify_button(name: str) -> None:
    if st.button("Verify", icon=":material/fact_check:", help="Recomputes the bound, and checks the record."):
        with _reporting("Verifying…"):
            found = Verification(**own_code.ask_now("verify_ledger", name=name))
            st.session_state[_NOTICES] = [("success" if found.ok else "error", found.sentence())]
            st.rerun()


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


def _note(said: list[tuple[str, str]]) -> None:
    st.session_state[_NOTICES], st.session_state[_ROUND] = said, st.session_state.get(_ROUND, 0) + 1


def _done(said: list[tuple[str, str]]) -> None:
    _note(said)
    st.rerun()


@contextmanager
def _reporting(doing: str) -> Iterator[None]:
    with reporting(), st.spinner(doing):
        yield


@contextmanager
def _as_file(upload: Any) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        yield str(keep_upload(Path(folder), upload.name, upload.getbuffer())) if upload else ""
