"""Navigation and the sidebar, around every screen."""

from contextvars import ContextVar
from typing import NamedTuple

import streamlit as st

from unlearn_core.errors import LabError
from unlearn_core.paths import APP_ROOT, ASSETS
from unlearn_core.ui import gate, presentation, state
from unlearn_core.ui.common.launching import reserve_polling_place
from unlearn_core.ui.common.reporting import worded
from unlearn_core.ui.common.status import sidebar_status
from unlearn_core.ui.server import forbid_address_lookups
from unlearn_core.worker.client import revive, warm_worker


class _Screen(NamedTuple):
    name: str  # of its file, and its address
    title: str
    icon: str
    shows_a_run: bool = True
    is_for_visitors: bool = True


# By what people come to do.
_SECTIONS = {
    "": [_Screen("home", "Home", "home")],
    "Learn": [
        _Screen("lessons", "Lessons", "school", shows_a_run=False),
        _Screen("glossary", "Glossary", "dictionary", shows_a_run=False),
    ],
    "Make a model forget": [
        _Screen("setup", "Setup", "tune"),
        _Screen("forget", "Forget", "ink_eraser"),
        _Screen("multiplier", "Multiplier", "show_chart"),
        _Screen("language", "Language", "chat"),
        _Screen("source_free", "Source-free", "visibility_off"),
    ],
    "Check the result": [_Screen("compare", "Compare", "compare_arrows"), _Screen("audit", "Audit", "fact_check")],
    "Look inside": [
        _Screen("sharpness", "Sharpness", "bar_chart"),
        _Screen("pathways", "Pathways", "account_tree"),
        _Screen("landscape", "Landscape", "landscape"),
        _Screen("attribution", "Attribution", "center_focus_strong"),
    ],
    "Find the best method": [_Screen("trade_offs", "Trade-offs", "scatter_plot"), _Screen("tune", "Tune", "target")],
    "Certify deletions": [
        _Screen("certified", "Certified", "verified"),
        _Screen("ledger", "Ledger", "receipt_long", is_for_visitors=False),
    ],
    "Keep a model from forgetting": [_Screen("continual", "Continual", "stairs")],
    "Keep your work": [
        _Screen("runs", "Runs", "history"),
        _Screen("storage", "Storage", "hard_drive", is_for_visitors=False),
    ],
}
SCREENS = {screen.title: screen for screens in _SECTIONS.values() for screen in screens}

# A data frame's own toolbar exports CSV in which a spreadsheet would take users' text for formulas. And in two
# columns, the navigation leaves room for the open run on a laptop.
_STYLE = """<style>
[data-testid=stMainBlockContainer] {padding: 3.5rem 2.5rem 4rem; max-width: 96rem}
[data-testid=stDataFrame] [data-testid=stElementToolbar] {display: none}
[data-testid=stImage] {column-gap: 1rem}
[data-testid=stSidebarHeader] {margin-bottom: 0}
[data-testid=stSidebarNavItems] > div {display: grid; grid-template-columns: repeat(auto-fill, minmax(7.4rem, 1fr))}
[data-testid=stSidebarNavItems] * {margin-block: 0 !important}
[data-testid=stNavSectionHeader] {grid-column: 1 / -1; padding-top: 0.25rem; line-height: 1.4}
[data-testid=stSidebarNavLink] {line-height: 1.7}
[data-testid=stSidebarUserContent] {padding-block: 0.5rem 1rem}
</style>"""

_inside = ContextVar("inside_shell", default=False)


def run_app() -> None:
    forbid_address_lookups()
    logo = str(ASSETS / "logo.png")
    st.set_page_config(page_icon=logo, layout="wide")
    st.logo(logo, size="large")
    st.html(_STYLE)
    token = _inside.set(True)
    try:
        if gate.was_signed_out():  # the next person may be allowed less
            st.session_state.clear()
        guest = gate.guest()
        is_visitor = guest is None or guest.is_visitor
        # Also for a stranger, so that the link which they came by still leads there once they have given the code.
        page = st.navigation(_pages(is_visitor), position="sidebar" if guest else "hidden", expanded=True)
        st.set_page_config(page_title=f"{page.title} · Unlearn Lab")
        if guest is None:
            gate.ask_for_the_code()
            return
        state.let_in(guest)
        screen = SCREENS[page.title]
        _surround(screen)
        if is_visitor and not screen.is_for_visitors:
            st.header(screen.title, anchor=False)
            st.info("In a classroom, this screen is the lecturer's.")
        else:
            page.run()
    except LabError as error:
        st.error(worded(error))
    finally:
        _inside.reset(token)


def ensure_shell() -> None:
    """Every page calls this first: on a cold server, a deep link makes Streamlit run the page without app.py."""
    if not _inside.get():
        run_app()
        st.stop()


def _pages(is_visitor: bool) -> dict[str, list[st.Page]]:
    return {
        section: [
            st.Page(
                APP_ROOT / "pages" / f"{screen.name}.py",
                title=screen.title,
                icon=f":material/{screen.icon}:",
                default=screen.name == "home",
                visibility="hidden" if is_visitor and not screen.is_for_visitors else "visible",
            )
            for screen in screens
        ]
        for section, screens in _SECTIONS.items()
    }


def _surround(screen: _Screen) -> None:
    presentation.settle()
    _see_to_the_worker()
    with st.container():  # always there, so that a notice in it does not shift and rebuild the page
        gate.keep_the_pass()
        if screen.shows_a_run:
            state.settle_open_run()
    with st.sidebar:
        reserve_polling_place()
        with st.container():
            if screen.shows_a_run:
                sidebar_status()
        with st.container(horizontal=True):
            presentation.button("sidebar")
            gate.leave_button()


def _see_to_the_worker() -> None:
    """A new tab warms the worker, so that it is ready by the first launch."""
    if st.session_state.setdefault("worker_woken", False):
        revive(state.store())
    else:
        warm_worker(state.store())
        st.session_state["worker_woken"] = True
