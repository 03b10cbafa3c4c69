"""Suspects as a ranked gallery under their histogram, and the request that a selection of them becomes."""

import pandas as pd
import streamlit as st

from unlearn_core.data.sources import Source
from unlearn_core.plots.repair import score_histogram
from unlearn_core.spec.inspections import Suspicion
from unlearn_core.store.result import Result
from unlearn_core.store.suspects import suspects_table
from unlearn_core.ui.common import parts
from unlearn_core.ui.common.gallery import picker
from unlearn_core.ui.repair.questions import start_from, worked_out
from unlearn_core.ui.workspace import drafts
from unlearn_core.wording import counted

QUESTION = "suspects/question"
_IMAGES_A_PAGE, _ROWS_A_PAGE = 18, 100


def ranked_suspects(run: Result, source: Source, asked: Suspicion) -> None:
    """The selection is those that stand out, or a range of the histogram, and then any ticks."""
    data, scope = source.data, f"{run.id}/{asked.file_name()}"
    table = suspects_table(data, worked_out(run, asked), run.provenance["classes"])
    table = table.sort_values("score", ascending=False, kind="stable")
    dragged = parts.RangeOf("suspects", scope)
    is_base = table["score"].between(*dragged.ends) if dragged.ends else table["flagged"]
    ticks: dict[str, bool] = st.session_state.setdefault(f"ticks/{scope}/{dragged.ends}", {})
    is_chosen = (is_base & ~table["id"].isin(ticks)) | table["id"].isin([name for name, tick in ticks.items() if tick])
    dragged.chart(score_histogram(table["score"], is_chosen, "Selected"))
    with st.container(horizontal=True, vertical_alignment="center"):
        _actions(run, table[is_chosen])
        if dragged.ends:
            dragged.clear_button()
    st.caption(
        "Those that stand out are selected. Drag across the histogram for another range, and untick any that are fine."
        if table["flagged"].any()
        else "None stands out. Drag across the histogram, or tick those that are bad."
    )
    listed, place = table[is_base] if dragged.ends else table, st.container()
    shown = listed[parts.page_of(len(listed), _IMAGES_A_PAGE if data.are_images else _ROWS_A_PAGE, scope)]
    with place:
        if len(shown):
            notes = _notes(shown, data.are_images)
            picker(
                source, shown.index.to_numpy(), set(table["id"][is_chosen]), ticks.update, "Bad?", notes, "-suspects"
            )


def _notes(shown: pd.DataFrame, are_images: bool) -> dict[str, list[str]]:
    notes = {
        "Score": [f"{score:.2f}" for score in shown["score"]],
        **({"": shown["label"].tolist()} if are_images else {}),
    }
    if "suggested" in shown:
        pairs = zip(shown["suggested"], shown["label"], strict=True)
        notes["Likelier"] = [f"{'→ ' * are_images}{new}" * (new != old) for new, old in pairs]
    return notes


def _actions(run: Result, chosen: pd.DataFrame) -> None:
    ids = chosen["id"].tolist()
    label = f"Repair: remove {counted(len(ids), 'sample')}"
    is_pressed = st.button(label, "suspects/repair", type="primary", icon=":material/build:", disabled=not ids)
    relabels = "suggested" in chosen and st.toggle("Learn them with the likelier labels")

    def find_more() -> None:
        start_from(run, ids)
        st.session_state[QUESTION] = "like"

    if st.session_state[QUESTION] != "like":
        st.button("Find more like these", disabled=not ids, on_click=find_more)
    if is_pressed:
        changed = chosen[chosen["suggested"] != chosen["label"]] if relabels else chosen[:0]
        labels = {"labels": dict(zip(changed["id"], changed["suggested"], strict=True))} if len(changed) else {}
        drafts.take_up(run)
        drafts.change({"forget": {"ids": ids, "reason": "bad-data", **labels}, "method": None})
        parts.go_to("forget", run.id)
