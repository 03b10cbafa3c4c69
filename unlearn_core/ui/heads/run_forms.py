"""The settings of the runs on a linear head. Each kind has a draft of its own, beside the one that Setup edits."""

from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from unlearn_core.data import limits
from unlearn_core.errors import InputError
from unlearn_core.spec.convex import (
    BACKBONES,
    SIMULATED,
    CertifiedSpec,
    HeadSpec,
    ScalingSpec,
    SourceFreeSpec,
    StreamSpec,
)
from unlearn_core.spec.data import DataSpec
from unlearn_core.spec.kinds import KIND_SCHEMAS
from unlearn_core.spec.model import OWN_ARCHITECTURES, ModelSpec
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.ui import rights, state
from unlearn_core.ui.common import forms, parts
from unlearn_core.ui.common.launching import launcher_of
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.common.uploads import file_field

_COLUMNS = 4


def source_free_form() -> None:
    starts = {
        "source-free": "A dataset, to compare with retraining",
        state.OWN_HEAD: "Only my weights and the forget set",
    }
    opened = state.open_run()
    is_own = bool(opened and state.scope_of(opened.spec) == state.OWN_HEAD)
    scope = "source-free"
    if not rights.is_visitor():
        scope = st.radio("Start from", list(starts), int(is_own), starts.__getitem__, "head scope", horizontal=True)
    with state.editing(scope):
        if scope == state.OWN_HEAD:
            _own_head_form()
            return
        _data_line("source-free")
        draft = state.draft()
        forms.fields(SourceFreeSpec, "source_free", ["estimator", "penalty", "train_size", "splits"], _COLUMNS)
        head_fields(["features", "dimension", "loss"])
        with st.expander("More settings"):
            forms.fields(SourceFreeSpec, "source_free", ["probes", "shrinkage", "noise", "sweeps"], _COLUMNS)
            if not any(draft["forget"].get(form) for form in ForgetSpec.forms if form != "fraction"):
                forms.fields(ForgetSpec, "forget", ["fraction"], _COLUMNS)
            forms.fields(Spec, "", ["seed", "device"], _COLUMNS)
        launcher_of(drafted, "source-free", "Launch")


def scaling_form() -> None:
    with state.editing("certified-scaling"):
        _data_line("certified-scaling")
        forms.fields(ScalingSpec, "scaling", ScalingSpec.model_fields, 3)
        if state.draft()["data"]["source"] != SIMULATED:
            head_fields(["features"])
        launcher_of(drafted, "certified-scaling", "Launch")


def stream_form() -> None:
    with state.editing("certified-stream"):
        _data_line("certified-stream")
        forms.fields(CertifiedSpec, "certified", CertifiedSpec.model_fields, _COLUMNS)
        forms.fields(StreamSpec, "stream", StreamSpec.model_fields, _COLUMNS)
        head_fields(["features", "dimension", "loss"])
        launcher_of(drafted, "certified-stream", "Launch")


def head_fields(names: list[str]) -> None:
    forms.fields(HeadSpec, "head", names, _COLUMNS)
    draft = state.draft()
    if draft["head"]["features"] == "pretrained" and draft["model"].get("architecture") in (None, *OWN_ARCHITECTURES):
        state.change_draft({"model": {"architecture": "resnet18"}, "data.image_size": 64})
        st.rerun()
    if draft["head"]["features"] in BACKBONES:
        network, side, layers, checkpoint = st.columns(_COLUMNS, vertical_alignment="bottom")
        with network:
            forms.fields(ModelSpec, "model", ["architecture"])
        with side:
            forms.fields(DataSpec, "data", ["image_size"])
        if draft["kind"] == "source-free":
            with layers:
                forms.fields(HeadSpec, "head", ["linearised_layers"])
        if draft["head"]["features"] == "trained":
            with checkpoint:
                forms.fields(ModelSpec, "model", ["checkpoint"])


def drafted() -> dict[str, Any]:
    """Return the draft without the settings that the chosen features do not use."""
    values = deepcopy(state.draft())
    features = values["head"]["features"]
    if features != "trained":
        values.pop("recipe", None)
        values["model"].pop("checkpoint", None)
    if features not in BACKBONES:
        values["model"] = {key: values["model"].get(key) for key in ("mean", "std")}
        values["head"]["linearised_layers"] = 0
    return values


def _data_line(kind: str) -> None:
    draft = state.draft()
    request = (
        f"Forget **{plain(ForgetSpec.model_construct(**draft['forget']).describe())}** in"
        if "forget" in draft
        else "On"
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"{request} **{plain(Path(draft['data']['source']).name)}** data", width="stretch")
        if st.button("Take the data from Setup", type="tertiary", icon=":material/input:", key=f"from setup/{kind}"):
            with state.editing(""):
                theirs = state.draft()
            taken = {
                key: theirs[key]
                for key in ("data", "model", "recipe", "forget")
                if key != "forget" or key in KIND_SCHEMAS[kind].tables
            }
            state.replace_draft({**draft, **taken, "head": {**draft["head"], "dimension": None}})
            st.rerun()
        parts.link("setup", "Setup", icon="tune")
        if st.button("Reset", type="tertiary", icon=":material/restart_alt:", key=f"reset/{kind}"):
            state.replace_draft(state.first_draft(kind))
            st.rerun()


def _own_head_form() -> None:
    draft, (weights, rows) = state.draft(), st.columns(2, gap="medium")
    with weights:
        help = "One dense layer as .safetensors or .pt, or a matrix [classes, features] as .npy."
        path = draft["source_free"].get("weights") or ""
        file_field(
            "Weights", "source_free.weights", path, partial(_choose, "source_free.weights"), limits.UPLOAD_BYTES, help
        )
    with rows:
        help = "A table with the head's features and a label column. Rows without a label count as public data."
        path = draft["data"]["source"]
        file_field("Forget set", "data.source", path, partial(_choose, "data.source"), limits.TABLE_BYTES, help)
    forms.fields(SourceFreeSpec, "source_free", ["count", "penalty", "estimator", "noise"], _COLUMNS)
    loss, order = st.columns([1, _COLUMNS - 1])
    with loss:
        forms.fields(HeadSpec, "head", ["loss"])
    known = ", ".join(draft["model"].get("classes", []))
    hint = "Only if the labels are not numbers from 0"
    typed = order.text_input("Class of each output", known, placeholder=hint, key=state.widget_key("model.classes"))
    draft["model"]["classes"] = [name.strip() for name in typed.split(",") if name.strip()]

    def values() -> dict[str, Any]:
        if not (draft["source_free"].get("weights") and draft["data"]["source"] and draft["source_free"].get("count")):
            raise InputError("Give the weights, the forget set and the number of rows that the head was trained on.")
        return draft

    launcher_of(values, "source-free", "Launch")


def _choose(dotted: str, path: str) -> None:
    with state.editing(state.OWN_HEAD):
        state.change_draft({dotted: path})
