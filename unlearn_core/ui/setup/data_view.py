"""What was read from the data."""

import pandas as pd
import streamlit as st

from unlearn_core.data.description import describe
from unlearn_core.data.sources import Source
from unlearn_core.plots.images import MOST_CLASSES, samples_sheet
from unlearn_core.ui.common import parts
from unlearn_core.ui.common.datasets import read_in_full
from unlearn_core.ui.common.gallery import rows_table
from unlearn_core.ui.common.messages import worded
from unlearn_core.ui.setup.data_form import drafted_data
from unlearn_core.wording import Note, counted, some_of

_SPLIT_TITLES = {"train": "Training", "val": "Validation", "test": "Test", "unused": "Unused"}


def data_view(source: Source) -> None:
    data, found = source.data, describe(source)
    sizes = found["splits"]
    extras = ((len(found["groups"]), "group", ""), (found["subjects"], "person", "people"))
    kinds = [counted(len(data.classes), "class", "classes"), *(counted(*extra) for extra in extras if extra[0])]
    st.caption(
        f"Read as {found['layout']}: {', '.join(kinds)}; {sizes['train']:,} training, {sizes['val']:,} validation and "
        f"{sizes['test']:,} test {data.noun}s."
    )
    titles = ["Samples", "Counts", *(["Features"] if "features" in found else []), *(["Faults"] if data.faults else [])]
    tabs = dict(zip(titles, st.tabs(titles), strict=True))
    with tabs["Samples"]:
        if data.are_images:
            parts.chart(samples_sheet(source, 10), "samples")
            if len(data.classes) > MOST_CLASSES:
                st.caption(f"The first {MOST_CLASSES} classes are shown.")
        else:
            train = data.splits["train"]
            st.dataframe(rows_table(data, train[:: -(-len(train) // 100)]), hide_index=True, height=283)
    with tabs["Counts"]:
        for title, counts in (("Class", found["class_counts"]), ("Group", found["group_counts"])):
            if counts:
                st.dataframe(pd.DataFrame(counts).T.rename(columns=_SPLIT_TITLES).rename_axis(title))
    if "Features" in tabs:
        rows = [(name, f"mean {mean:.6g}") for name, mean in found["features"].items()]
        rows += [(name, f"categories {some_of(values)}") for name, values in found["categories"].items()]
        tabs["Features"].dataframe(pd.DataFrame(rows, columns=["Column", "Read as"]), hide_index=True)
    if "Faults" in tabs:
        tabs["Faults"].dataframe(pd.DataFrame(data.faults.items(), columns=["File", "Fault"]), hide_index=True)
    if doubts := [each for each in data.warnings if not isinstance(each, Note)]:
        st.warning("\n".join(f"- {worded(warning)}" for warning in doubts))
    if notes := [each for each in data.warnings if isinstance(each, Note)]:
        st.caption(" ".join(map(worded, notes)))
    if source.undecoded and source.catalogue:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption("Damaged and repeated images show once all are read, which the first run does.", width="stretch")
            pressed = st.button("Read them now")
        if pressed:
            read_in_full(*drafted_data())
            st.rerun()
