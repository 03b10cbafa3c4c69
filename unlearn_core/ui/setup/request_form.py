"""The controls for what to forget."""

from functools import partial

import numpy as np
import streamlit as st

from unlearn_core.data import limits
from unlearn_core.data.dataset import SampleSet
from unlearn_core.data.id_lists import typed_names
from unlearn_core.data.listed import id_index, owners, people_index
from unlearn_core.spec.data import BUILT_IN_SOURCES
from unlearn_core.spec.methods import default_method
from unlearn_core.spec.model import is_published
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.ui import state
from unlearn_core.ui.common.uploads import file_field

_REQUESTS = {
    "classes": "Classes",
    "subjects": "People",
    "ids": "Chosen samples",
    "fraction": "Random samples",
    "groups": "A group",
}
_LIST_HELP = "One a line, or a column of a table: text, CSV, xlsx, Parquet, JSON or npy."


def request_form(data: SampleSet) -> str:
    """Returns the form of request that is chosen."""
    draft = state.draft()
    table, earlier = draft["forget"], draft["model"].get("run")
    gone = state.store().runs.get(earlier).provenance["forgotten_classes"] if earlier else []
    classes = [name for name in data.classes if name not in gone]
    groups = [] if data.groups is None else np.unique(data.groups).tolist()
    lacking = {"groups": not groups, "subjects": draft["data"]["source"] in BUILT_IN_SOURCES}
    offered = [form for form in _REQUESTS if not lacking.get(form)]
    # A list that is still empty is the only form in the draft.
    drafted = [form for form in offered if table.get(form)] or [form for form in offered if form in table] or offered
    key = state.widget_key(f"request/{len(offered)}")
    form = st.radio("What to forget", offered, offered.index(drafted[0]), _REQUESTS.__getitem__, key, horizontal=True)

    # The method follows the kind of request, unless another than the usual one was chosen.
    published = is_published(draft["model"])
    before, now = (default_method(of_samples=each != "classes", is_published=published) for each in (drafted[0], form))
    if before != now and draft.get("method", {}).get("name") == before:
        draft["method"] = {"name": now}

    def pick(key: str, options: list[str], otherwise: list[str]) -> list[str]:
        field = ForgetSpec.model_fields[key]
        start = [name for name in table.get(key, []) if name in options] or otherwise
        widget = state.widget_key(f"forget.{key}/{hash(tuple(options))}")
        return st.multiselect(str(field.title), options, start, key=widget, help=field.description)

    if form == "classes":
        draft["forget"] = {"classes": pick("classes", classes, classes[:1])}
    elif form == "groups":
        draft["forget"] = {"groups": pick("groups", groups, groups[-1:]), "within": pick("within", classes, [])}
    elif form == "fraction":
        start, key = 100.0 * (table.get("fraction") or 0.1), state.widget_key("forget.fraction")
        share = st.number_input("Share to forget, in per cent", 0.0, 100.0, start, 1.0, "%g", key) / 100
        draft["forget"] = {"fraction": share, "within": pick("within", classes, [])}
    else:
        reading = {key: table[key] for key in ("column", "encoding") if key in table and form in table}
        draft["forget"] = {form: table.get(form, []), "skip_unknown": table.get("skip_unknown", False), **reading}
        _list_controls(form, data)
    return form


def choose_listed(form: str, listed: str | list[str]) -> None:
    state.replace_draft({**state.draft(), "forget": {form: listed}})


def _list_controls(form: str, data: SampleSet) -> None:
    field, listed = ForgetSpec.model_fields[form], state.draft()["forget"][form]
    path = listed if isinstance(listed, str) else ""
    if not path:
        known = (
            data.ids[data.splits["train"]] if form == "ids" else np.setdiff1d(owners(data)[data.splits["train"]], [""])
        )
        before, example = "\n".join(listed), "\n".join(["One a line, such as", *known[:2]])
        text = st.text_area(
            str(field.title), before, key=state.widget_key(f"forget.{form}/{hash(before)}"), placeholder=example
        )
        if text != before:
            choose_listed(form, typed_names(text, id_index(data) if form == "ids" else people_index(data)))
            st.rerun()
    label = "A file that lists them" if path else "Or a file that lists them"
    file_field(label, f"forget.{form}", path, partial(choose_listed, form), limits.LIST_BYTES, _LIST_HELP)
