"""Navigation and the sidebar, around every screen."""

from contextvars import ContextVar

import streamlit as st

from unlearn_core.errors import LabError
from unlearn_core.paths import APP_ROOT, ASSETS
from unlearn_core.ui import state
from unlearn_core.ui.launching import reserve_polling_place
from unlearn_core.ui.server import forbid_address_lookups
from unlearn_core.ui.status import sidebar_status
from unlearn_core.ui.text import plain
from unlearn_core.worker.client import revive, warm_worker

# Section -> file name, title and icon. A page's address is its file name.
_PAGES = {
    "": [("home", "Home", "home"), ("setup", "Setup", "tune")],
    "Look inside": [
        ("sharpness", "Sharpness", "bar_chart"),
        ("pathways", "Pathways", "account_tree"),
        ("landscape", "Landscape", "landscape"),
        ("attribution", "Attribution", "center_focus_strong"),
    ],
    "Unlearn": [
        ("forget", "Forget", "ink_eraser"),
        ("multiplier", "Multiplier", "show_chart"),
        ("compare", "Compare", "compare_arrows"),
        ("audit", "Audit", "fact_check"),
        ("trade_offs", "Trade-offs", "scatter_plot"),
        ("tune", "Tune", "target"),
    ],
    "Language models": [("language", "Language", "chat")],
    "Forgetting by accident": [("continual", "Continual", "stairs")],
    "Linear heads": [
        ("source_free", "Source-free", "visibility_off"),
        ("certified", "Certified", "verified"),
        ("ledger", "Ledger", "receipt_long"),
    ],
    "History": [("runs", "Runs", "history")],
}

# A data frame's own toolbar exports CSV in which a spreadsheet would take users' text for formulas.
_STYLE = """<style>
[data-testid=stMainBlockContainer] {padding: 3.5rem 2.5rem 4rem; max-width: 96rem}
[data-testid=stDataFrame] [data-testid=stElementToolbar] {display: none}
[data-testid=stImage] {column-gap: 1rem}
</style>"""

_inside = ContextVar("inside_shell", default=False)


def run_app() -> None:
    forbid_address_lookups()
    logo = str(ASSETS / "logo.png")
    st.set_page_config(page_icon=logo, layout="wide")
    st.logo(logo, size="large")
    st.html(_STYLE)
    sections = {
        section: [
            st.Page(APP_ROOT / "pages" / f"{name}.py", title=title, icon=f":material/{icon}:", default=name == "home")
            for name, title, icon in pages
        ]
        for section, pages in _PAGES.items()
    }
    page = st.navigation(sections, expanded=True)
    st.set_page_config(page_title=f"{page.title} · Unlearn Lab")
    token = _inside.set(True)
    try:
        _see_to_the_worker()
        with st.container():  # always there, so that a notice in it does not shift and rebuild the page
            state.settle_open_run()
        with st.sidebar:
            reserve_polling_place()
            sidebar_status()
        page.run()
    except LabError as error:
        st.error(plain(error))
    finally:
        _inside.reset(token)


def ensure_shell() -> None:
    """Every page calls this first: on a cold server, a deep link makes Streamlit run the page without app.py."""
    if not _inside.get():
        run_app()
        st.stop()


def _see_to_the_worker() -> None:
    """A new tab warms the worker, so that it is ready by the first launch."""
    if st.session_state.setdefault("worker_woken", False):
        revive(state.store())
    else:
        warm_worker(state.store())
        st.session_state["worker_woken"] = True
