"""The controls that only one view of the Landscape screen has."""

import pandas as pd
import streamlit as st

from unlearn_core.plots.landscape_views import Layout, layout_of, two_samples
from unlearn_core.spec.inspections import ROLES, Surface
from unlearn_core.store.files import Folder

OPENED_SAMPLE = "landscape/sample"


def chosen_layout(base: Surface, files: Folder, as_slices: bool) -> Layout:
    if base.view == "samples":
        return two_samples(base, _pair(files))
    chosen: dict[str, object] = {}
    if base.view == "hessian" or (base.view == "random" and not as_slices):
        roles = [role for role in ROLES if files.has(role)]
        chosen["centre"] = st.segmented_control(
            "Around", roles, default=roles[0], required=True, format_func=str.capitalize
        )
    if base.view == "random":
        chosen["seed"] = st.number_input("Draw", 1, 999, help="Another number draws other directions.", width=130)
    if base.view == "hessian":
        chosen["curvature_of"] = st.segmented_control(
            "Hessian of", ["forget", "retain"], default="forget", required=True, format_func="{} loss".format
        )
    return layout_of(base.model_copy(update=chosen), files, as_slices)


def _pair(files: Folder) -> pd.DataFrame:
    ranked = files.read_table("samples").sort_values("sharpness", ascending=False, ignore_index=True)
    count, opened = len(ranked), ranked.index[ranked["id"] == st.session_state.get(OPENED_SAMPLE)]
    starts = {"Sharp sample": 1, "Flat sample": count}
    if len(opened):
        starts["Sharp sample" if opened[0] < count / 2 else "Flat sample"] = int(opened[0]) + 1
    advice = f"Its rank by sharpness, from 1, the sharpest, to {count:,}."
    return ranked.iloc[[st.number_input(name, 1, count, at, help=advice, width=150) - 1 for name, at in starts.items()]]
