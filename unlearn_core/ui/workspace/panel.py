"""The draft in the sidebar: how it differs from the open run, with Launch and Reset."""

import streamlit as st

from unlearn_core.errors import InputError
from unlearn_core.spec.fields import differing, title_of, value_words
from unlearn_core.spec.loading import load_spec, lookup
from unlearn_core.store.result import Result
from unlearn_core.ui.common import launching
from unlearn_core.ui.common.messages import worded
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.homes import CLASSIFIER
from unlearn_core.ui.workspace import drafts
from unlearn_core.ui.workspace.binding import in_scope
from unlearn_core.ui.workspace.launchable import method_name, usual_kind
from unlearn_core.wording import counted, some_of

_SHORT_TITLES = {"method.causal_share": "k", "method.mask_share": "mask", "forget": "forget"}
# A change of the first key says all that there is to say about the others.
_COVERS = {
    "method.name": "method.",
    "data.source": "data.",
    "model.architecture": "model.",
    "model.checkpoint": "model.",
}


def draft_panel(kind: str | None = None) -> None:
    """`kind` is what this screen launches, if not the usual."""
    if not (drafts.is_edited() or drafts.can_undo()):
        return
    with st.container(border=True, key="draft"):
        if drafts.is_edited():
            _edits(drafts.followed_run(), kind or usual_kind(drafts.scope()))
        if drafts.can_undo():
            advice = "The edits that were there before this draft took their place."
            st.button("Bring back the earlier draft", help=advice, type="tertiary", on_click=in_scope(drafts.undo))


def other_run_notice() -> None:
    """Above a form whose edits were made for another run than the one that is open."""
    if drafts.is_edited() and (run := drafts.followed_run()) and drafts.started_from() != run.id:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.info(f"This form holds your own edits, and does not describe run {run.id}.")
            st.button("Take that run's settings", f"take/{drafts.scope()}", on_click=in_scope(drafts.reset))


def changes(run: Result | None) -> list[str]:
    given, start, whole = drafts.given(), drafts.start(), run.current_spec if run else {}
    found = {
        key: new for key, (old, new) in differing(start, given).items() if new is None or new != lookup(whole, key)
    }
    method = method_name(given) if usual_kind(drafts.scope()) == "unlearn" else None
    if method and method == method_name({**start, "method": whole.get("method", start.get("method", {}))}):
        found.pop("method.name", None)
    elif drafts.scope() == CLASSIFIER:  # another request or start may bring another default method
        found["method.name"] = method
    covered = tuple(prefix for key, prefix in _COVERS.items() if key in found)
    words = []
    for key, value in found.items():
        if not (value is None and key.startswith(covered) and key not in _COVERS):
            title = title_of(key, method)
            said = "as usual" if value is None and key != "forget" else value_words(key, value, method)
            words.append(f"{_SHORT_TITLES.get(key, title[0].lower() + title[1:])} {said}")
    return words


def _edits(run: Result | None, kind: str) -> None:
    found, fault = changes(run), None
    st.caption(f"Your draft, against {f'run {run.id}' if run else 'the preset'}")
    st.markdown(f"**{counted(len(found), 'change')}**{': ' * bool(found)}{plain(some_of(found, 6))}")
    try:
        load_spec(launching.drafted(kind))
    except InputError as error:
        fault = worded(error)
    with st.container(horizontal=True):
        pressed = st.button("Launch", "draft/launch", fault, type="primary", disabled=bool(fault))
        st.button("Reset", "draft/reset", on_click=in_scope(drafts.reset))
    if pressed and not fault:
        launching.launch_draft(kind)
