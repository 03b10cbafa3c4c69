"""Samples as pictures, or as rows of their table."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
import pandas as pd
import streamlit as st

from unlearn_core.data.dataset import Rows, SampleSet
from unlearn_core.data.sources import Source
from unlearn_core.plots.images import enlarged
from unlearn_core.store.result import Result
from unlearn_core.ui import state
from unlearn_core.ui.common.datasets import preview_of_run
from unlearn_core.ui.common.text import plain

GALLERY_SIZE = 10
_SIDE = 84
_MOST_FEATURES = 30


def gallery(run: Result, samples: pd.DataFrame, measure: str, form: str, most: int = GALLERY_SIZE) -> None:
    """Behind rows of one of a run's tables, each with its value of the column `measure` in the format `form`."""
    if samples.empty:
        return
    if len(samples) > most:
        st.caption(f"Showing {most} of them, evenly spread.")
        samples = samples.iloc[np.linspace(0, len(samples) - 1, most).round().astype(int)]
    source, values = preview_of_run(run), [format(value, form) for value in samples[measure]]
    rows = source.data.rows_of(samples["id"]) if source else None
    if source is None or rows is None:
        st.caption(f"The data has moved or changed since this run. The samples were: {plain(', '.join(samples['id']))}")
    elif not source.data.are_images:
        table = rows_table(source.data, rows)
        table.insert(1, measure.capitalize(), values, allow_duplicates=True)
        st.dataframe(table, hide_index=True)
    else:
        labels = samples["group" if "group" in samples else "class"]
        pictures(source, rows, [f"{value}  \n{plain(label)}" for value, label in zip(values, labels, strict=True)])


def pictures(source: Source, rows: Rows, captions: Sequence[str] | None = None, side: int = _SIDE) -> None:
    images = [enlarged(picture, side) for picture in source.pictures(rows)]
    st.image(images, list(captions) if captions else None, side, output_format="PNG")


def rows_table(data: SampleSet, rows: Rows) -> pd.DataFrame:
    named = {
        "Id": data.ids,
        "Class": np.array(data.classes)[data.labels],
        "Person": data.subjects,
        "Group": data.groups,
    }
    columns = {title: values[rows] for title, values in named.items() if values is not None}
    if data.noun == "text":
        return pd.DataFrame({**columns, "Text": data.inputs[rows]})
    names = (data.features or [])[:_MOST_FEATURES]
    features = {
        f"{name} " if name in (*named, "Sharpness", "Score") else name: data.inputs[rows, at]
        for at, name in enumerate(names)
    }
    return pd.DataFrame({**columns, **features})


def picker(source: Source, rows: Rows, ticked: Collection[str], choose: Callable[[dict[str, bool]], None]) -> None:
    """Calls `choose` with the ids whose tick changed."""
    data = source.data
    ids = data.ids[rows].tolist()
    before = [name in ticked for name in ids]
    if not data.are_images:
        table = rows_table(data, rows)
        fixed = list(table.columns)
        table.insert(0, "Forget?", before, allow_duplicates=True)
        key = state.widget_key(f"pick/{hash(tuple(ids))}")
        after = st.data_editor(table, hide_index=True, disabled=fixed, key=key).iloc[:, 0].tolist()
    else:
        after = []
        with st.container(horizontal=True, key="picker"):
            for name, tick, picture in zip(ids, before, source.pictures(rows), strict=True):
                with st.container(width=_SIDE, gap=None):
                    st.image(enlarged(picture, _SIDE), width=_SIDE, output_format="PNG")
                    label = name.rpartition("/")[2].rpartition(".")[0] or name
                    shown = plain(label if len(label) <= 7 else f"…{label[-6:]}")
                    after.append(st.checkbox(f":small[{shown}]", tick, state.widget_key(f"pick/{name}")))
    if changed := {name: now for name, was, now in zip(ids, before, after, strict=True) if was != now}:
        choose(changed)
        st.rerun()
