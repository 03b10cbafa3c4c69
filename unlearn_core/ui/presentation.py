"""The presentation view: every screen in large type, for a projector."""

from typing import Any

import plotly.graph_objects as go
import streamlit as st

_KEY = "present"
_TYPE_SCALE, _HEIGHT_SCALE = 1.45, 1.35
# Streamlit measures nearly everything in rem.
_STYLE = """<style>
html {font-size: clamp(20px, 1.35vw, 32px) !important}
[data-testid=stSidebarNav] {zoom: 0.62}
[data-testid=stMainBlockContainer] {padding-top: 2.5rem !important}
</style>"""
_WITHOUT_SIDEBAR = """<style>
[data-testid=stSidebar], [data-testid=stHeader] {display: none}
[data-testid=stMain] [data-testid=stMainBlockContainer] {padding-block: 0 1rem !important}
</style>"""


def is_on() -> bool:
    return bool(st.session_state.get(_KEY))


def settle() -> None:
    """It lasts from screen to screen, and is named in the address."""
    if st.query_params.get(_KEY) == "1":
        st.session_state[_KEY] = True
    if is_on():
        if st.query_params.get(_KEY) != "1":
            st.query_params[_KEY] = "1"
        st.html(_STYLE)


def hide_the_sidebar() -> None:
    if is_on():
        st.html(_WITHOUT_SIDEBAR)


def button(place: str) -> None:
    label, icon = ("Leave", "close_fullscreen") if is_on() else ("Present", "present_to_all")
    if is_on() and place == "sidebar":
        label = "Normal type"
    st.button(label, f"present/{place}", type="tertiary", icon=f":material/{icon}:", on_click=_switch)


def enlarged(figure: go.Figure) -> go.Figure:
    """A copy, since tabs share figures. Plotly measures in pixels, and makes room only for type that it knows of."""
    values = figure.to_dict()
    layout = values["layout"]
    layout.pop("template", None)
    _scale(values)
    layout["height"] = round(_HEIGHT_SCALE * layout.get("height", 450))
    layout["margin"] = {side: round(_TYPE_SCALE * size) for side, size in layout.get("margin", {}).items()}
    return go.Figure(values)


def _scale(node: Any, name: str = "") -> None:
    """Type, marks and lines."""
    if isinstance(node, dict):
        measure = "size" if name.endswith(("font", "marker")) else "width" if name == "line" else ""
        if isinstance(node.get(measure), int | float):
            node[measure] *= _TYPE_SCALE
        for key, child in node.items():
            _scale(child, key)
    elif isinstance(node, list | tuple) and node and isinstance(node[0], dict):
        for child in node:
            _scale(child)


def _switch() -> None:
    st.session_state[_KEY] = not is_on()
    st.query_params.pop(_KEY, None)
