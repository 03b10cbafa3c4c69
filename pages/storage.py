import streamlit as st

from unlearn_core.ui.common import parts
from unlearn_core.ui.shell import ensure_shell
from unlearn_core.ui.storage import purging, transfer, usage

ensure_shell()

parts.heading("Storage", "What the store holds on this machine's disk, and what can go without losing a result.")
usage.notice()
usage.disk_use()
usage.damaged()

purge, move = st.columns([3, 2], gap="large")
with purge:
    purging.purge_form()
with move:
    transfer.export_form()
    transfer.import_form()
