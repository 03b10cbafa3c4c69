import streamlit as st

from unlearn_core.ui import parts, purging, storage, transfer
from unlearn_core.ui.shell import ensure_shell

ensure_shell()

parts.heading("Storage", "What the store holds on this machine's disk, and what can go without losing a result.")
storage.notice()
storage.disk_use()
storage.damaged()

purge, move = st.columns([3, 2], gap="large")
with purge:
    purging.purge_form()
with move:
    transfer.export_form()
    transfer.import_form()
