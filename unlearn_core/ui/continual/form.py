"""The settings of a continual run. It has a draft of its own, beside the one that Setup edits."""

from pathlib import Path
from typing import Any

import streamlit as st

from unlearn_core.data import limits
from unlearn_core.errors import InputError
from unlearn_core.spec.continual import AttackSpec, ContinualSpec
from unlearn_core.spec.data import BUILT_IN_SOURCES, DOWNLOADABLE_SOURCES, DataSpec
from unlearn_core.spec.loading import load_spec, presets
from unlearn_core.spec.model import ModelSpec
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.sections import RecipeSpec
from unlearn_core.spec.variants import LEARNERS
from unlearn_core.ui import rights, state
from unlearn_core.ui.common import forms
from unlearn_core.ui.common.launching import launcher_of
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.common.uploads import file_field

_KIND, _COLUMNS = "continual", 4
_MAIN = ["tasks", "memory", "epsilon", "seeds"]
_USUAL_VARIANTS = [
    learner + switches
    for learner in LEARNERS
    for switches in (
        "",
        *(f"+{each}{more}" for each in ("at", "trades") for more in ("", "+aflc", "+raer", "+aflc+raer")),
    )
]


def continual_form() -> None:
    with state.editing(_KIND):
        _data_controls()
        table, field = state.draft()["continual"], ContinualSpec.model_fields["variants"]
        key = state.widget_key("continual.variants")
        start = st.session_state.setdefault(f"{key}/start", table["variants"])
        table["variants"] = st.multiselect(
            "Variants",
            list(dict.fromkeys([*start, *_USUAL_VARIANTS])),
            start,
            key=key,
            help=f"{field.description} Type any such name.",
            accept_new_options=True,
        )
        forms.fields(ContinualSpec, "continual", _MAIN, _COLUMNS)
        learners, training, testing = st.tabs(["Learners and modules", "Model and training", "The attack in testing"])
        with learners:
            rest = [name for name in ContinualSpec.model_fields if name not in (*_MAIN, "variants")]
            forms.fields(ContinualSpec, "continual", rest, _COLUMNS)
        with training:
            forms.fields(ModelSpec, "model", ["architecture", "channels", "mean", "std"], _COLUMNS)
            forms.fields(DataSpec, "data", ["image_size", "train_per_class"], _COLUMNS)
            forms.fields(RecipeSpec, "recipe", RecipeSpec.model_fields, _COLUMNS)
            forms.fields(Spec, "", ["seed", "device"], _COLUMNS)
        with testing:
            forms.fields(AttackSpec, "attack", AttackSpec.model_fields, _COLUMNS)
        launcher_of(_drafted, _KIND, "Launch")


def _drafted() -> dict[str, Any]:
    if not state.draft()["data"]["source"]:
        raise InputError("Give the images: a folder or an archive.")
    return state.draft()


def _data_controls() -> None:
    draft = state.draft()
    source = draft["data"]["source"]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"On **{plain(Path(source).name or 'your images')}**", width="stretch")
        names = [name for name in presets() if name.startswith(f"{_KIND}-")]
        names = [state.PRESETS[_KIND]] if rights.is_visitor() else names
        if chosen := st.menu_button("Start from a preset", names, type="tertiary", icon=":material/restart_alt:"):
            preset = load_spec(chosen).to_dict()
            if preset["data"]["source"] not in (*BUILT_IN_SOURCES, *DOWNLOADABLE_SOURCES):
                preset["data"]["source"] = ""  # its path only stands in for the user's own
            state.replace_draft(preset)
            st.rerun()
        if st.button("Take the data from Setup", type="tertiary", icon=":material/input:"):
            with state.editing(""):
                theirs = state.draft()
            model = {
                key: value for key, value in theirs["model"].items() if key not in ("run", "variant", "checkpoint")
            }
            state.replace_draft({**draft, "note": None, "data": theirs["data"], "model": model})
            st.rerun()
    if source not in BUILT_IN_SOURCES:
        path = "" if source in DOWNLOADABLE_SOURCES else source
        advice = "A folder or an archive, in any layout that Setup reads."
        file_field("Images", "continual.source", path, _choose, limits.UPLOAD_BYTES, advice)
    if source in DOWNLOADABLE_SOURCES:
        key = state.widget_key("data.download")
        draft["data"]["download"] = st.toggle("Or download it when the run starts", draft["data"]["download"], key)


def _choose(path: str) -> None:
    with state.editing(_KIND):
        state.change_draft({"data.source": path})
