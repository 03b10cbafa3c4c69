"""Navigation and the sidebar, around every screen."""

from contextvars import ContextVar
from typing import NamedTuple

import streamlit as st

from unlearn_core.errors import LabError
from unlearn_core.paths import APP_ROOT, ASSETS
from unlearn_core.ui import gate, presentation, state
from unlearn_core.ui.common.gallery import FOLLOWED, GALLERY_STYLE
from unlearn_core.ui.common.launching import reserve_polling_place
from unlearn_core.ui.common.messages import worded
from unlearn_core.ui.common.status import sidebar_status
from unlearn_core.ui.homes import CLASSIFIER, LANGUAGE, OWN_HEAD, PRESETS, TUNE
from unlearn_core.ui.inside.sample import sample_panel
from unlearn_core.ui.server import forbid_address_lookups
from unlearn_core.ui.workspace import drafts, guide, memory
from unlearn_core.ui.workspace.heads import head_scope
from unlearn_core.ui.workspace.launchable import scope_of
from unlearn_core.ui.workspace.panel import draft_panel, other_run_notice
from unlearn_core.worker.client import revive, warm_worker


class _Screen(NamedTuple):
    name: str  # of its file, and its address
    title: str
    icon: str
    scope: str | None = None  # of the draft that its controls edit
    shows_a_run: bool = True
    is_for_visitors: bool = True


# The first section is the main path. The others are folded away, by what people come to do.
_SECTIONS = {
    "": [
        _Screen("home", "Home", "home"),
        _Screen("setup", "Setup", "tune", CLASSIFIER),
        _Screen("forget", "Forget", "ink_eraser", CLASSIFIER),
        _Screen("compare", "Compare", "compare_arrows"),
        _Screen("audit", "Audit", "fact_check"),
        _Screen("runs", "Runs", "history"),
    ],
    "Look inside": [
        _Screen("suspects", "Suspects", "troubleshoot", CLASSIFIER),
        _Screen("sharpness", "Sharpness", "bar_chart", CLASSIFIER),
        _Screen("pathways", "Pathways", "account_tree", CLASSIFIER),
        _Screen("replay", "Replay", "slow_motion_video"),
        _Screen("landscape", "Landscape", "landscape"),
        _Screen("attribution", "Attribution", "center_focus_strong"),
        _Screen("multiplier", "Multiplier", "show_chart"),
    ],
    "Find the best method": [
        _Screen("side_by_side", "Side by side", "compare"),
        _Screen("trade_offs", "Trade-offs", "scatter_plot", CLASSIFIER),
        _Screen("tune", "Tune", "target", TUNE),
    ],
    "Other kinds of model": [
        _Screen("language", "Language", "chat", LANGUAGE),
        _Screen("continual", "Continual", "stairs", "continual"),
        _Screen("source_free", "Source-free", "visibility_off", "source-free"),
        _Screen("certified", "Certified", "verified", "certified-scaling"),
        _Screen("ledger", "Ledger", "receipt_long", is_for_visitors=False),
    ],
    "Learn, and keep house": [
        _Screen("lessons", "Lessons", "school", shows_a_run=False),
        _Screen("glossary", "Glossary", "dictionary", shows_a_run=False),
        _Screen("storage", "Storage", "hard_drive", is_for_visitors=False),
    ],
}
SCREENS = {screen.title: screen for screens in _SECTIONS.values() for screen in screens}
# A data frame's own toolbar exports CSV in which a spreadsheet would take users' text for formulas. And in two
# columns, the unfolded navigation leaves room for the open run on a laptop.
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
.st-key-guide {margin-top: 0.5rem}
.st-key-sheet, .st-key-tokens {overflow-x: auto}
.st-key-sheet > div, .st-key-tokens > div {min-width: 895px}
</style>"""

_inside = ContextVar("inside_shell", default=False)


def run_app() -> None:
    forbid_address_lookups()
    logo = str(ASSETS / "logo.png")
    st.set_page_config(page_icon=logo, layout="wide")
    st.logo(logo, size="large")
    st.html(f"{_STYLE}<style>{GALLERY_STYLE}</style>")
    token = _inside.set(True)
    try:
        if gate.was_signed_out():  # the next person may be allowed less
            st.session_state.clear()
        guest = gate.guest()
        is_visitor = guest is None or guest.is_visitor
        # Also for a stranger, so that the link which they came by still leads there once they have given the code.
        page = st.navigation(_pages(is_visitor), position="sidebar" if guest else "hidden", expanded=len(_SECTIONS[""]))
        st.set_page_config(page_title=f"{page.title} · Unlearn Lab")
        if guest is None:
            gate.ask_for_the_code()
            return
        state.let_in(guest)
        memory.reread()
        screen = SCREENS[page.title]
        _surround(screen)
        if is_visitor and not screen.is_for_visitors:
            st.header(screen.title, anchor=False)
            st.info("In a classroom, this screen is the lecturer's.")
        else:
            with st.container():
                if followed := st.session_state.pop(FOLLOWED, None):
                    sample_panel(*followed)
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
        if st.query_params.pop("draft", None) and (run := state.open_run()):
            drafts.take_up(run)
        guide.strip(screen.name)
        if screen.scope:
            with drafts.editing(_scope_of(screen)):
                other_run_notice()
    with st.sidebar:
        reserve_polling_place()
        with st.container():
            if screen.shows_a_run:
                sidebar_status()
        with st.container(), drafts.editing(_scope_of(screen)):
            if screen.shows_a_run:
                draft_panel("compare" if screen.name == "trade_offs" else None)
        with st.container(horizontal=True):
            presentation.button("sidebar")
            gate.leave_button()


def _scope_of(screen: _Screen) -> str:
    """A screen without a form goes by the open run."""
    if screen.scope:
        return head_scope(screen.scope)
    scope = scope_of(run.spec) if (run := state.open_run()) else CLASSIFIER
    return scope if scope in (*PRESETS, OWN_HEAD) else CLASSIFIER


def _see_to_the_worker() -> None:
    """A new tab warms the worker, so that it is ready by the first launch."""
    if st.session_state.setdefault("worker_woken", False):
        revive(state.store())
    else:
        warm_worker(state.store())
        st.session_state["worker_woken"] = True
