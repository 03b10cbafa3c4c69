"""Which samples a list of ids or of people stands for."""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from unlearn_core.data.dataset import Rows
from unlearn_core.data.listed import Listed, listed_in
from unlearn_core.data.sources import Source
from unlearn_core.errors import Ambiguous, InputError
from unlearn_core.spec.loading import load_spec
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.ui.common import forms, parts
from unlearn_core.ui.common.gallery import picker, pictures, rows_table
from unlearn_core.ui.common.messages import worded
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.setup.data_form import requested_data
from unlearn_core.ui.workspace import drafts
from unlearn_core.wording import counted, some_of

_PEOPLE_A_PAGE, _SAMPLES_A_PAGE, _SAMPLES_A_PERSON = 6, 18, 8
_CHOSEN = "The chosen ones"


def request_view(form: str) -> bool:
    """Show what the request selects. Return False if it cannot be read yet."""
    try:
        request = load_spec({"forget": drafts.given()["forget"]}).forget
        source = requested_data()
        listed = listed_in(request, source.data)
        listed.require_one_reading()
    except Ambiguous as doubt:
        forms.ask(doubt, "request")
        return False
    except InputError as error:
        st.error(worded(error))
        return False
    if listed.unknown:
        (st.warning if request.skip_unknown else st.error)(plain(listed.complaint[0].upper() + listed.complaint[1:]))
        if listed.rows:
            forms.fields(ForgetSpec, "forget", ["skip_unknown"])
    rows = listed.all_rows()
    trained = np.intersect1d(rows, source.data.splits["train"])
    if len(rows):
        who = f" of {counted(len(listed.rows), 'person', 'people')}" if form == "subjects" else ""
        others = f" {len(rows) - len(trained):,} more were never trained on." if len(rows) > len(trained) else ""
        st.markdown(f"**{counted(len(trained), f'training {source.data.noun}')}{who}** will be forgotten.{others}")
    if form == "ids":
        _choosing(source, listed)
    elif listed.rows:
        _people(source, listed)
    elif not listed.unknown:
        stands_for = "a class" if source.data.are_images else "a row"
        whose = f"The data has no subjects, so a name stands for {stands_for}. " * (source.data.subjects is None)
        st.info(f"{whose}Type or upload the names, and each person's samples appear here.")
    return True


def _people(source: Source, listed: Listed) -> None:
    data, names = source.data, list(listed.rows)
    split_of = data.split_names()
    shown = st.container()
    for name in names[parts.page_of(len(names), _PEOPLE_A_PAGE, "people")]:
        rows = listed.rows[name]
        counts = ", ".join(f"{count:,} {split}" for split, count in pd.Series(split_of[rows]).value_counts().items())
        classes = some_of([data.classes[label] for label in np.unique(data.labels[rows]) if label >= 0], 4)
        with shown, st.container(border=True):
            st.markdown(f"**{plain(name)}** &nbsp; :gray[:small[{counts} · {plain(classes)}]]")
            if data.are_images:
                pictures(source, rows[:_SAMPLES_A_PERSON], side=56)
            else:
                st.dataframe(rows_table(data, rows[:100]), hide_index=True, height=min(38 + 35 * len(rows), 143))


def _choosing(source: Source, listed: Listed) -> None:
    data = source.data
    options = [*range(len(data.classes)), _CHOSEN]
    is_file = isinstance(drafts.given()["forget"]["ids"], str)
    shown = st.selectbox(
        "Tick samples to forget, from",
        options,
        len(options) - 1 if is_file else 0,
        lambda option: data.classes[option] if isinstance(option, int) else option,
        f"picking/{is_file}/{len(options)}",
    )
    rows: Rows = data.of_classes("train", [shown]) if isinstance(shown, int) else listed.all_rows()
    place = st.container()
    rows = rows[parts.page_of(len(rows), _SAMPLES_A_PAGE if data.are_images else 200, f"samples/{shown}")]
    with place:
        picker(source, rows, listed.rows, partial(_tick, [*listed.rows, *listed.unknown]))


def _tick(names: list[str], changed: dict[str, bool]) -> None:
    """`names` are as they were drawn. Several ticks may come before the next drawing."""
    listed = drafts.given()["forget"]["ids"]
    if listed != st.session_state.get("ticked ids"):
        listed = names
    ids = [name for name, ticked in {**dict.fromkeys(listed, True), **changed}.items() if ticked]
    st.session_state["ticked ids"] = ids
    labels = drafts.given()["forget"].get("labels")
    labels = {name: labels[name] for name in ids if name in labels} if isinstance(labels, dict) else labels
    drafts.change({"forget.ids": ids, **({"forget.labels": labels} if labels else {})})
