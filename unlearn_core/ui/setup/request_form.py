"""The controls for what to forget."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from unlearn_core.data import limits
from unlearn_core.data.dataset import SampleSet
from unlearn_core.data.id_lists import typed_names
from unlearn_core.data.listed import id_index, owners, people_index
from unlearn_core.spec.data import BUILT_IN_SOURCES
from unlearn_core.spec.loading import lookup
from unlearn_core.spec.modalities import reason_of
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.ui import state
from unlearn_core.ui.common import forms
from unlearn_core.ui.common.uploads import file_field
from unlearn_core.ui.workspace import drafts
from unlearn_core.ui.workspace.binding import bound, in_scope, setting
from unlearn_core.ui.workspace.launchable import method_name
from unlearn_core.wording import counted

_REQUESTS = {
    "classes": "Classes",
    "subjects": "People",
    "ids": "Chosen samples",
    "fraction": "Random samples",
    "groups": "A group",
    "shortcut": "A shortcut",
}
_LIST_HELP = "One a line, or a column of a table: text, CSV, xlsx, Parquet, JSON or npy."


def request_form(data: SampleSet) -> str:
    """Returns the form of request that is chosen."""
    draft = drafts.given()
    table, earlier = draft.get("forget", {}), lookup(draft, "model.run")
    gone = state.store().runs.get(earlier).provenance["forgotten_classes"] if earlier else []
    classes = [name for name in data.classes if name not in gone]
    groups = [] if data.groups is None else np.unique(data.groups).tolist()
    lacking = {"groups": not groups, "subjects": lookup(drafts.shown(), "data.source") in BUILT_IN_SOURCES}
    offered = [form for form in _REQUESTS if not lacking.get(form)]
    starts = {"classes": classes[:1], "groups": groups[-1:], "fraction": 0.1, "ids": [], "subjects": []}
    usual = {form: {form: start} for form, start in starts.items()} | {"shortcut": {"reason": "shortcut"}}
    # A list that is still empty is the only form in the draft.
    form = next(
        iter([form for form in offered if table.get(form)] or [form for form in offered if form in table]), None
    )
    form = "shortcut" if reason_of(draft) == "shortcut" else form
    if form is None or (form == "classes" and table[form] and not set(table[form]) & set(classes)):
        drafts.change({"forget": usual["classes"]})
        st.rerun()
    choose = bound(f"request/{len(offered)}", form, lambda chosen: _switch(form, chosen, usual[chosen]))
    st.radio("What to forget", offered, offered.index(form), _REQUESTS.__getitem__, horizontal=True, **choose)

    def pick(key: str, options: list[str]) -> None:
        field, chosen = ForgetSpec.model_fields[key], table.get(key, [])
        widget = setting(f"forget.{key}", chosen)
        st.multiselect(
            str(field.title), list(dict.fromkeys([*options, *chosen])), chosen, help=field.description, **widget
        )

    if form in ("ids", "subjects"):
        _list_controls(form, data)
    elif form == "shortcut":
        st.caption("The model keeps every class, and learns to rely less on a cue that usually gives the answer away.")
        forms.fields(ForgetSpec, "forget", ["use_groups"] * bool(groups))
    elif form == "fraction":
        forms.fields(
            ForgetSpec,
            "forget",
            [form],
            change=lambda it: drafts.change({"forget.fraction": it["forget.fraction"] or 0.0}),
        )
    else:
        pick(form, classes if form == "classes" else groups)
    if form in ("fraction", "groups"):
        pick("within", classes)
    if form not in ("classes", "shortcut"):
        _reason_controls(table)
    return form


def _reason_controls(table: dict[str, Any]) -> None:
    def choose(is_bad: bool) -> None:
        request = {key: value for key, value in drafts.given()["forget"].items() if key not in ("reason", "labels")}
        drafts.change({"forget": request | ({"reason": "bad-data"} if is_bad else {})})

    is_bad, advice = table.get("reason") == "bad-data", ForgetSpec.model_fields["reason"].description
    st.toggle("These are bad data: repair what they taught", is_bad, help=advice, **bound("bad data", is_bad, choose))
    if isinstance(labels := table.get("labels"), dict) and labels:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption(f"With {counted(len(labels), 'corrected label')}.", width="content")
            st.button("Drop them", type="tertiary", on_click=in_scope(choose), args=(True,))
    elif is_bad:
        forms.file_setting("Corrected labels, if you have any", "forget.labels", limits.LIST_BYTES)


def _switch(before: str, form: str, usual: Mapping[str, Any]) -> None:
    """Each form keeps its request. The method follows the kind of request, unless it was not the usual one."""
    draft, aside = drafts.given(), drafts.set_aside()
    aside[f"request/{before}"] = draft["forget"]
    requests = ({} if each == "classes" else {"fraction": 0.1} for each in (before, form))
    old, new = (method_name({**draft, "method": {}, "forget": request}) for request in requests)
    if old != new and lookup(draft, "method.name") in (None, old):
        aside[f"method/{old}"] = draft.get("method", {})
        draft["method"] = aside.pop(f"method/{new}", {})
    drafts.edit({**draft, "forget": aside.pop(f"request/{form}", dict(usual))}, aside=aside)


def choose_listed(form: str, listed: str | list[str]) -> None:
    """The reason stays, and so does a file of corrected labels."""
    before = drafts.given().get("forget", {})
    kept = {key: value for key, value in before.items() if key in ("reason", "labels") and isinstance(value, str)}
    drafts.change({"forget": {form: listed or [], **(kept if form in before else {})}})


def _list_controls(form: str, data: SampleSet) -> None:
    field, listed = ForgetSpec.model_fields[form], drafts.given()["forget"][form]
    path = listed if isinstance(listed, str) else ""
    if not path:
        known = (
            data.ids[data.splits["train"]] if form == "ids" else np.setdiff1d(owners(data)[data.splits["train"]], [""])
        )
        before, example = "\n".join(listed), "\n".join(["One a line, such as", *known[:2]])

        def read(text: str) -> None:
            choose_listed(form, typed_names(text, id_index(data) if form == "ids" else people_index(data)))

        st.text_area(str(field.title), before, placeholder=example, **bound(f"forget.{form}", before, read))
    label = "A file that lists them" if path else "Or a file that lists them"
    file_field(label, f"forget.{form}", path, partial(choose_listed, form), limits.LIST_BYTES, _LIST_HELP)
