"""A classifier's result, class by class."""

import streamlit as st

from unlearn_core.plots import accuracy
from unlearn_core.store.files import Folder
from unlearn_core.store.result import Result
from unlearn_core.ui import parts
from unlearn_core.ui.text import plain


def classes_and_destinations(run: Result, files: Folder) -> None:
    predictions = files.read_table("predictions")
    classes, destinations = st.columns(2, gap="large")
    with classes:
        groups = sorted(predictions["group"].unique())
        with st.container(horizontal=True, vertical_alignment="center", height=44, border=False):
            parts.section("Test accuracy by class", "Whiskers span the retrained models. Pick a group to see it alone.")
            group = None
            if 1 < len(groups) <= 3:
                group = st.segmented_control("Group", groups, format_func=plain, label_visibility="collapsed")
            elif len(groups) > 1:
                group = st.selectbox(
                    "Group", groups, None, key="confusion group", placeholder="All groups", label_visibility="collapsed"
                )
        parts.chart(parts.kept(run, f"classes/{group!r}", lambda: accuracy.by_class(predictions, group)), "classes")
    with destinations:
        with st.container(horizontal=True, vertical_alignment="center", height=44, border=False):
            parts.section(
                "Where the forgotten classes went", "What test samples of the forgotten classes are now called."
            )
        if forgotten := run.summary["forget_classes"]:
            figure = parts.kept(run, "destinations", lambda: accuracy.where_predictions_went(predictions, forgotten))
            parts.chart(figure, "destinations")
        else:
            st.info(
                "This run forgot samples and kept their classes. The aim is not to get them wrong, but to get as many "
                "right as the retrained models do."
            )
