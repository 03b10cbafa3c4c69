"""Asking for the access code, before any screen is drawn."""

import json
import os
import threading
from contextlib import suppress

import streamlit as st

from unlearn_core.errors import InputError, LabError
from unlearn_core.store.drafts import draft_key
from unlearn_core.store.home import Store
from unlearn_core.teaching.classroom.access import CODE_VARIABLE, OWNER, Codes, Door, Guest, is_loopback
from unlearn_core.ui.common.text import plain

_PASS_SECONDS = 12 * 3600

_lock = threading.Lock()
_doors: list[Door | None] = []  # this server's one, or None if it needs none


def door_for(address: str | None, *, classroom: bool = False) -> Door | None:
    """The first call settles it and prints the codes. Under `streamlit run`, that is the first tab's."""
    with _lock:
        if not _doors:
            door = None
            if classroom or not is_loopback(address) or os.environ.get(CODE_VARIABLE, "").strip():
                door = Door(Codes.chosen(classroom=classroom), Store())
                print(door.codes.announcement(), flush=True)
            _doors.append(door)
        return _doors[0]


def is_classroom() -> bool:
    return (door := _door()) is not None and door.codes.visitor is not None


def guest() -> Guest | None:
    """Return this tab's guest, or None until the code is given."""
    if (door := _door()) is None:
        return OWNER
    return door.holder_of(st.session_state.get("pass", st.context.cookies.get(door.cookie_name, "")))


def was_signed_out() -> bool:
    """Say whether the visitor signed out in another tab, since this one was last drawn in full."""
    return "guest" in st.session_state and guest() != st.session_state["guest"]


def ask_for_the_code() -> None:
    door = _door()
    assert door
    keep_the_pass()
    _, middle, _ = st.columns([1, 2, 1])
    with middle:
        st.header("Unlearn Lab", anchor=False)
        where = "that the lecturer shows" if is_classroom() else "that was printed where the app was started"
        st.markdown(f"Enter the access code {where}.")
        with st.form("code", border=False):
            code = st.text_input("Access code", max_chars=200, type="password", autocomplete="off")
            pressed = st.form_submit_button("Enter", type="primary")
        if pressed and code.strip():
            try:
                st.session_state["pass"] = door.knock(code, st.context.ip_address or "")
            except InputError as error:
                st.error(plain(error))
            else:
                st.rerun()


def keep_the_pass() -> None:
    """Put the pass in a cookie, so that a reload or a new tab finds the same visitor. Only a script can set one."""
    if (door := _door()) and (ticket := st.session_state.get("pass")) is not None:
        cookie = f"{door.cookie_name}={ticket}; Max-Age={_PASS_SECONDS if ticket else 0}; Path=/; SameSite=Lax"
        st.html(f"<script>document.cookie = {json.dumps(cookie)}</script>", unsafe_allow_javascript=True)


def leave_button() -> None:
    if _door():
        advice = "Signs out all your tabs. A visitor who comes back can no longer change their earlier runs."
        st.button("Sign out", type="tertiary", icon=":material/logout:", help=advice, on_click=_leave)


def _leave() -> None:
    """With all that the tab remembers, since the next person may be allowed less."""
    if (door := _door()) and (who := guest()):
        door.sign_out(who)
        if who.is_visitor:  # who comes back as another
            with suppress(LabError):
                Store().drafts.discard(Store().drafts.all(draft_key(who.name)))
    st.session_state.clear()
    st.session_state["pass"] = ""


def _door() -> Door | None:
    return door_for(st.get_option("server.address"))
