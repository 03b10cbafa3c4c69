import pandas as pd
import streamlit as st

from unlearn_core.errors import RunError
from unlearn_core.ledger.certificate import release_of, scope_of
from unlearn_core.ledger.folder import LedgerFolder, ledger_names
from unlearn_core.ledger.overview import request_table, terms_sentence
from unlearn_core.ledger.rows import kept_rows
from unlearn_core.spec.convex import ONLY_THE_HEAD
from unlearn_core.ui import state
from unlearn_core.ui.common import parts
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.heads import ledger_forms
from unlearn_core.ui.shell import ensure_shell

ensure_shell()

parts.heading(
    "Ledger",
    "A linear head that serves deletions as they come. Each request is certified against retraining, and recorded.",
)
ledger_forms.notices()
names = ledger_names(state.store().ledgers)
if not names:
    st.info("There is no ledger yet. As it stands, the form makes one from the built-in clothes images.")
    ledger_forms.creation_form()
    st.stop()
with st.expander("Make another ledger"):
    ledger_forms.creation_form()

if (made := st.session_state.pop(ledger_forms.MADE, None)) or st.session_state.get("ledger") not in names:
    wanted = made or st.query_params.get("ledger")
    st.session_state["ledger"] = wanted if wanted in names else names[0]
with st.container(horizontal=True, vertical_alignment="bottom"):
    name = st.query_params["ledger"] = st.selectbox(
        "Ledger", names, key="ledger", width=280, persist_state="session", on_change=ledger_forms.clear_notices
    )
    folder = LedgerFolder(state.store().ledgers, name)
    ledger_forms.verify_button(name)
    if st.button("Discard", type="tertiary", icon=":material/delete_forever:"):
        ledger_forms.confirm_discarding(folder)
try:
    with folder.locked():
        book, release, kept = folder.sound_book(), release_of(folder), kept_rows(folder)
except RunError as damage:
    st.error(plain(damage))
    st.stop()
st.caption(plain(terms_sentence(book)))
if book.terms.only_the_head:
    st.warning(ONLY_THE_HEAD)

deleting, record = st.columns([2, 3], gap="large")
with deleting:
    ledger_forms.deletion_form(folder, book, kept)
with record:
    requests, rows, spent = st.columns(3, border=True)
    requests.metric("Requests", f"{book.last.request:,}")
    rows.metric("Rows left", f"{book.last.rows_left:,}")
    spent.metric("Composed ε", f"{book.last.composed_epsilon:.3g}", help="√Σε², for someone who holds every release.")
    header, *entries = request_table(book)
    if entries:
        st.dataframe(
            pd.DataFrame(entries[::-1], columns=header), hide_index=True, height=min(38 + 35 * len(entries), 248)
        )
    else:
        st.caption("Each request will be listed here, with its bound and its ε.")

parts.section("The release, and what its certificate covers")
st.markdown("\n".join(f"- {plain(sentence)}" for sentence in scope_of(book)))
with st.container(horizontal=True):
    stem, icon = f"{name}-{book.last.request}", ":material/download:"
    st.download_button("Released weights", release.weights, f"{stem}.safetensors", icon=icon)
    st.download_button("Certificate", release.text, f"{stem}.certificate.json", "application/json", icon=icon)
