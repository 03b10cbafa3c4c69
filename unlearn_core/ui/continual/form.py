"""The settings of a continual run. It has a draft of its own, beside the one that Setup edits."""

from pathlib import Path

import streamlit as st

from unlearn_core.data import limits
from unlearn_core.spec.continual import AttackSpec, ContinualSpec
from unlearn_core.spec.data import BUILT_IN_SOURCES, DOWNLOADABLE_SOURCES, DataSpec
from unlearn_core.spec.loading import load_spec, lookup, presets
from unlearn_core.spec.model import ModelSpec
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.sections import RecipeSpec
from unlearn_core.spec.variants import LEARNERS
from unlearn_core.ui import rights
from unlearn_core.ui.common import forms
from unlearn_core.ui.common.launching import launcher
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.common.uploads import file_field
from unlearn_core.ui.homes import PRESETS
from unlearn_core.ui.workspace import drafts
from unlearn_core.ui.workspace.binding import setting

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
    with drafts.editing(_KIND):
        _data_controls()
        field, variants = ContinualSpec.model_fields["variants"], lookup(drafts.shown(), "continual.variants") or []
        st.multiselect(
            "Variants",
            list(dict.fromkeys([*variants, *_USUAL_VARIANTS])),
            variants,
            help=f"{field.description} Type any such name.",
            accept_new_options=True,
            **setting("continual.variants", variants),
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
        launcher(_KIND, "Launch")


def _data_controls() -> None:
    draft = drafts.given()
    source = draft["data"]["source"]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"On **{plain(Path(source).name or 'your images')}**", width="stretch")
        names = [name for name in presets() if name.startswith(f"{_KIND}-")]
        names = [PRESETS[_KIND]] if rights.is_visitor() else names
        if chosen := st.menu_button("Start from a preset", names, type="tertiary", icon=":material/restart_alt:"):
            preset = load_spec(chosen).written()
            if preset["data"]["source"] not in (*BUILT_IN_SOURCES, *DOWNLOADABLE_SOURCES):
                preset["data"]["source"] = ""  # its path only stands in for the user's own
            drafts.replace({key: value for key, value in preset.items() if key != "kind"})
            st.rerun()
        if st.button("Take the data from Setup", type="tertiary", icon=":material/input:"):
            theirs = drafts.from_setup()
            model = {key: value for key, value in theirs["model"].items() if key != "checkpoint"}
            drafts.change({"note": None, "data": theirs["data"], "model": model})
            st.rerun()
    if source not in BUILT_IN_SOURCES:
        path = "" if source in DOWNLOADABLE_SOURCES else source
        advice = "A folder or an archive, in any layout that Setup reads."
        file_field(
            "Images",
            "continual.source",
            path,
            lambda it: drafts.change({"data.source": it}),
            limits.UPLOAD_BYTES,
            advice,
        )
    if source in DOWNLOADABLE_SOURCES:
        is_on = bool(lookup(draft, "data.download"))
        st.toggle("Or download it when the run starts", is_on, **setting("data.download", is_on))
