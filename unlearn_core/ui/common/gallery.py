"""Samples as pictures, or as rows of their table."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st
from PIL.Image import Image

from unlearn_core.data.dataset import Rows, SampleSet
from unlearn_core.data.sources import Source
from unlearn_core.plots.images import enlarged
from unlearn_core.store.result import Result
from unlearn_core.ui import state
from unlearn_core.ui.common.datasets import preview_of_run
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.workspace.binding import bound
from unlearn_core.wording import shortened

GALLERY_SIZE, FOLLOWED = 10, "followed sample"
_SIDE, _MOST_LINES = 80, 7
_GALLERY = "[class*=st-key-gallery-]"
GALLERY_STYLE = f"""
{_GALLERY} {{position: relative}}
{_GALLERY} [data-testid=stImage], {_GALLERY} [data-testid=stButtonGroup] > div {{gap: 8px !important; flex-wrap: wrap}}
{_GALLERY} [data-testid=stImageContainer], {_GALLERY} [data-testid=stButtonGroup] button {{
    width: {_SIDE}px !important; height: calc({_SIDE}px + 0.5rem + var(--lines) * 1.4rem); flex: none; margin: 0}}
{_GALLERY} [data-testid=stImageCaption] p {{white-space: nowrap; overflow: hidden; text-overflow: ellipsis}}
{_GALLERY} > :has([data-testid=stButtonGroup]) {{position: absolute; inset: 0; width: 100% !important}}
{_GALLERY} [data-testid=stButtonGroup] button {{opacity: 0; border-radius: 0.5rem; cursor: zoom-in}}
{_GALLERY} [data-testid=stButtonGroup] button:is(:hover, :focus-visible) {{opacity: 0.25; color: transparent}}
""" + "".join(f"[class*=st-key-gallery-{lines}-] {{--lines: {lines}}}" for lines in range(_MOST_LINES + 1))
_MOST_FEATURES = 30


def follow(sample: str, run: Result | None = None) -> None:
    """Has the shell open the panel of a sample of that run, or else of the open one."""
    st.session_state[FOLLOWED] = run or state.open_run(), sample


def follow_points(chart_key: str) -> dict[str, Any]:
    """The options of a chart whose points have a sample's id as their first custom datum."""

    def follow_first() -> None:
        for point in st.session_state[chart_key].selection.points[:1]:
            if "customdata" in point:
                follow(str(point["customdata"][0]))

    return {"on_select": follow_first, "selection_mode": "points"}


def follow_menu(ids: Sequence[str], key: str) -> None:
    """For a picture in which the samples cannot be clicked."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Follow a sample:", width="content")
        for number, name in enumerate(ids, 1):
            st.button(
                str(number),
                f"follow/{key}/{number}",
                on_click=follow,
                args=(name,),
                icon=":material/search:",
                type="tertiary",
            )


def gallery(
    run: Result, samples: pd.DataFrame, measure: str, form: str, most: int = GALLERY_SIZE, place: str = ""
) -> None:
    """Behind rows of one of a run's tables, each with its value of the column `measure` in the format `form`.

    A click on one follows it. `place` tells apart the galleries of one screen.
    """
    if samples.empty:
        return
    if len(samples) > most:
        st.caption(f"Showing {most} of them, evenly spread.")
        samples = samples.iloc[np.linspace(0, len(samples) - 1, most).round().astype(int)]
    samples = samples.drop_duplicates("id")
    source, values = preview_of_run(run), [format(value, form) for value in samples[measure]]
    rows = source.data.rows_of(samples["id"]) if source else None
    if source is None or rows is None:
        st.caption(f"The data has moved or changed since this run. The samples were: {plain(', '.join(samples['id']))}")
    elif not source.data.are_images:
        table = rows_table(source.data, rows)
        table.insert(1, measure.capitalize(), values, allow_duplicates=True)
        if "says" in samples:
            table.insert(1, "Says", samples["says"].tolist(), allow_duplicates=True)
        key = f"gallery/{run.id}/{place}/{hash(tuple(samples['id']))}"

        def follow_row() -> None:
            for at in st.session_state[key].selection.rows:
                follow(str(samples["id"].iloc[at]), run)

        st.dataframe(table, hide_index=True, key=key, on_select=follow_row, selection_mode="single-row")
        st.caption("Tick a row to follow that sample.")
    else:
        labels = samples[next(name for name in ("says", "group", "class") if name in samples)]
        captions = [f"{value}  \n{plain(label)}" for value, label in zip(values, labels, strict=True)]
        _clickable(
            run, samples["id"].tolist(), [enlarged(each, _SIDE) for each in source.pictures(rows)], captions, place
        )


def _clickable(run: Result, ids: list[str], images: list[Image], captions: list[str], place: str) -> None:
    """One clear pill lies over each image. A button for each would make the screen much slower to draw."""
    key = f"follow/{run.id}/{place}"

    def follow_chosen() -> None:
        if (number := st.session_state[key]) is not None:
            follow(ids[number], run)
        st.session_state[key] = None

    lines = max(caption.count("\n") for caption in captions) + 1
    with st.container(key=f"gallery-{min(lines, _MOST_LINES)}-{place.partition(' ')[0]}"):
        st.image(images, captions, _SIDE, output_format="PNG")
        st.pills(
            "Follow a sample",
            range(len(ids)),
            format_func=lambda at: f"Sample {at + 1}",
            key=key,
            on_change=follow_chosen,
            label_visibility="collapsed",
        )


def pictures(source: Source, rows: Rows, side: int = _SIDE) -> None:
    images = [enlarged(picture, side) for picture in source.pictures(rows)]
    st.image(images, width=side, output_format="PNG")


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
        f"{name} " if name in (*named, "Sharpness", "Score", "Says", "Probability", "Likelier") else name: data.inputs[
            rows, at
        ]
        for at, name in enumerate(names)
    }
    return pd.DataFrame({**columns, **features})


def picker(
    source: Source,
    rows: Rows,
    ticked: Collection[str],
    choose: Callable[[dict[str, bool]], None],
    heading: str = "Forget?",
    notes: Mapping[str, Sequence[str]] | None = None,
    place: str = "",
) -> None:
    """Calls `choose` with the ids whose tick changed. `notes` are further columns, or captions of images."""
    data = source.data
    ids = data.ids[rows].tolist()
    before = [name in ticked for name in ids]

    def tick_one(name: str, is_ticked: bool) -> None:
        choose({name: is_ticked})

    if not data.are_images:
        table = rows_table(data, rows)
        for title, texts in reversed(list((notes or {}).items())):
            table.insert(2, title, list(texts), allow_duplicates=True)
        fixed = list(table.columns)
        table.insert(0, heading, before, allow_duplicates=True)
        # It keeps its place while it is ticked, and starts afresh when the list is changed in another way.
        number, last = st.session_state.get(f"picker table{place}", (0, before))
        number += last != before
        after = (
            st.data_editor(table, hide_index=True, disabled=fixed, key=f"pick{place}/{hash(tuple(ids))}/{number}")
            .iloc[:, 0]
            .tolist()
        )
        st.session_state[f"picker table{place}"] = number, after
        if changed := {name: now for name, was, now in zip(ids, before, after, strict=True) if was != now}:
            choose(changed)
            st.rerun()
    else:
        with st.container(horizontal=True, key=f"picker{place}"):
            for at, (name, tick, picture) in enumerate(zip(ids, before, source.pictures(rows), strict=True)):
                with st.container(width=_SIDE, gap=None):
                    st.image(enlarged(picture, _SIDE), width=_SIDE, output_format="PNG")
                    label = name.rpartition("/")[2].rpartition(".")[0] or name
                    shown = plain(label if len(label) <= 7 else f"…{label[-6:]}")
                    st.checkbox(f":small[{shown}]", tick, **bound(f"pick{place}/{name}", tick, partial(tick_one, name)))
                    if notes:
                        st.caption("  \n".join(plain(shortened(each[at], 14)) for each in notes.values()))
