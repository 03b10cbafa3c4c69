"""Choosing the draft's method, among those that this server and this user have."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import streamlit as st

from unlearn_core.spec.loading import lookup
from unlearn_core.spec.method_settings import (
    ANY_REASON,
    CONTROLLER_DEFAULTS,
    MAIN,
    ControllableSettings,
    MethodSettings,
    Subject,
)
from unlearn_core.spec.modalities import reason_of
from unlearn_core.spec.plugin_loading import load_plugins
from unlearn_core.ui.common import own_code
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.workspace import drafts
from unlearn_core.ui.workspace.binding import setting
from unlearn_core.ui.workspace.launchable import method_name


def method_menu(methods: Mapping[str, type[MethodSettings]], recommended: str = "") -> type[MethodSettings]:
    name = method_name(drafts.given())
    st.selectbox(
        "Method",
        list(methods),
        list(methods).index(name),
        lambda each: methods[each].title + " (recommended)" * (each == recommended),
        **setting("method.name", name),
    )
    return methods[name]


def offered_methods(subject: Subject = "classifiers") -> dict[str, type[MethodSettings]]:
    """Takes from the draft any method whose plug-in is not here. A stored run never brings its code along."""
    load_plugins(own_code.plugins())
    draft = deepcopy(before := drafts.given())
    suited = own_code.allowed_methods(subject, reason_of(draft))
    methods = {name: each for reason in ANY_REASON for name, each in own_code.allowed_methods(subject, reason).items()}
    compared = lookup(draft, "compare.methods") or []
    run = None if drafts.is_edited() else drafts.followed_run()
    ran = [run.spec.get("method", {}), *(lookup(run.spec, "compare.methods") or [])] if run else []
    if absent := sorted({method_name(draft), *(each["name"] for each in (*compared, *ran) if each)} - set(methods)):
        st.info(
            f"To run {plain(', '.join(absent))} again, start the app with its file: `unlearn-lab --plugin FILE.py`."
        )
        compared[:] = [table for table in compared if table["name"] in methods]
        if method_name(draft) in absent:
            del draft["method"]
    if method_name(draft) not in suited:  # the request has changed since it was chosen
        del draft["method"]
    # An edit of the plug-in may have removed a setting.
    for table in (draft.get("method", {}), *compared):
        for key in table.keys() - methods[table.get("name") or method_name(draft)].model_fields.keys():
            del table[key]
    if draft != before:
        drafts.edit(draft, **{} if drafts.is_edited() else {"start": draft})  # it is no edit of the user's
    return suited


def main_and_rare(section: type[MethodSettings], values: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """The method's own fields come before those that it shares, and the controller's only while it is on."""
    hidden = {"name", "checkpoint"}
    if "controller" in section.model_fields and not values.get("controller"):
        hidden |= set(CONTROLLER_DEFAULTS)
    names = [name for name in section.model_fields if name not in hidden]
    names.sort(key=lambda name: name in ControllableSettings.model_fields)
    main = [name for name in names if section.model_fields[name].json_schema_extra == MAIN]
    return main, [name for name in names if name not in main]
