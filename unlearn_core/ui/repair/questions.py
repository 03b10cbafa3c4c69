"""The samples that a question about suspects starts from: wrong answers, or known bad ones."""

import numpy as np
import pandas as pd
import streamlit as st

from unlearn_core.data.id_lists import match_names, typed_names, unknown_text
from unlearn_core.data.listed import id_index
from unlearn_core.data.sources import Source
from unlearn_core.spec.inspections import Inspection, Mistakes
from unlearn_core.spec.modalities import reason_of
from unlearn_core.stages import Arrays
from unlearn_core.store.result import Result
from unlearn_core.ui import state
from unlearn_core.ui.common import parts
from unlearn_core.ui.common.datasets import sets_preview
from unlearn_core.ui.common.gallery import picker
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.inside.inspecting import work_out
from unlearn_core.ui.workspace.binding import bound

_MISTAKES_A_PAGE = 9


def worked_out(run: Result, asked: Inspection) -> Arrays:
    """The screen stops here until it is known."""
    work_out(run, [asked], lambda found: None, lambda found: None)
    if not (found := state.store().runs.derived(run.id).read_if_sound(asked.file_name())):
        st.stop()
    return found


def wrong_answers(run: Result, source: Source) -> list[str]:
    """Offers the original's mistakes, the surest of each class first, and gives the ids of those that are ticked."""
    found, classes = worked_out(run, Mistakes()), np.array(run.provenance["classes"])
    sources = {
        name: each for name, each in {**sets_preview(run, source), "": source}.items() if f"{name}/rows" in found
    }

    def title(name: str) -> str:
        return f"{f'Your set {name}' if name else 'The test data'}: {len(found[f'{name}/rows']):,} wrong"

    with (buttons := st.container(horizontal=True, vertical_alignment="bottom")):
        name = st.selectbox("Wrong answers in", list(sources), format_func=title, key=f"mistakes/{run.id}", width=320)
        table = pd.DataFrame({key: found[f"{name}/{key}"] for key in ("rows", "answers", "confidence")})
        page = parts.page_of(len(table), _MISTAKES_A_PAGE, f"mistakes/{run.id}/{name}")
    if table.empty:
        st.info("The original gets all of these right.")
        return []
    table, data = table.sort_values("confidence", ascending=False, kind="stable"), sources[name].data
    # Mistakes on one class would lead only to the bad samples that look like that class.
    shown = table.iloc[table.groupby(data.labels[table["rows"]]).cumcount().to_numpy().argsort(kind="stable")][page]
    rows, ticks = shown["rows"].to_numpy(), st.session_state.setdefault(f"wrong/{run.id}/{name}", {})
    said = classes[shown["answers"]].tolist()
    true = {"": [f"is {data.classes[label]}" for label in data.labels[rows]]} if data.are_images else {}
    notes = {"Says": [f"{'says ' * data.are_images}{each}" for each in said], **true}
    ticked = sorted(sample for sample, is_ticked in ticks.items() if is_ticked)
    picker(sources[name], rows, ticked, ticks.update, "Explain?", notes, "-wrong")
    if not ticked:
        st.info("Tick a wrong answer. Several of one kind give a clearer picture.")
    every = dict.fromkeys(data.ids[rows].tolist(), True)
    with buttons:
        st.button("Tick these", on_click=ticks.update, args=(every,))
        st.button("Untick all", type="tertiary", disabled=not ticked, on_click=ticks.clear)
    return ticked


def start_from(run: Result, ids: list[str]) -> None:
    st.session_state[f"known/{run.id}"] = ids


def known_samples(run: Result, source: Source) -> list[str]:
    """They start as a repair's own."""
    files, index = state.store().runs.files(run.id), id_index(source.data)
    listed = (
        files.read_table("samples")["id"].tolist() if reason_of(run.spec) == "bad-data" and files.has("samples") else []
    )
    names = st.session_state.setdefault(f"known/{run.id}", listed)
    text, hint = (
        "\n".join(names),
        f"One id a line, such as {source.data.ids[0]}. Or choose them under another question.",
    )
    widget = bound(f"known/{run.id}", text, lambda typed: start_from(run, typed_names(typed, index)))
    st.text_area("Samples that are known to be bad", text, placeholder=hint, **widget)
    matches = match_names(names, index)
    if unclear := [name for name, rows in matches.found.items() if len(rows) > 1]:
        st.error(f"“{plain(unclear[0])}” fits several samples. Write more of its path.")
    elif matches.unknown:
        st.error(plain(f"Check the ids: {unknown_text(matches.unknown, source.data.ids.tolist(), 'id')}"))
    else:
        return sorted(str(source.data.ids[row]) for (row,) in matches.found.values())
    return []
