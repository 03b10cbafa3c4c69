"""The settings of the runs on a linear head. Each kind has a draft of its own, beside the one that Setup edits."""

from pathlib import Path

import streamlit as st

from unlearn_core.data import limits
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
from unlearn_core.spec.loading import lookup
from unlearn_core.spec.model import ModelSpec
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.ui import rights
from unlearn_core.ui.common import forms, parts
from unlearn_core.ui.common.launching import launcher
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.homes import OWN_HEAD, PRESETS
from unlearn_core.ui.workspace import drafts
from unlearn_core.ui.workspace.binding import bound
from unlearn_core.ui.workspace.heads import choose_head_scope, head_scope

_COLUMNS = 4


def source_free_form() -> None:
    starts = {
        "source-free": "A dataset, to compare with retraining",
        OWN_HEAD: "Only my weights and the forget set",
    }
    scope = head_scope("source-free")
    if not rights.is_visitor():
        widget = bound("head scope", scope, choose_head_scope)
        st.radio("Start from", list(starts), list(starts).index(scope), starts.__getitem__, horizontal=True, **widget)
    with drafts.editing(scope):
        if scope == OWN_HEAD:
            _own_head_form()
            return
        _data_line("source-free")
        forms.fields(SourceFreeSpec, "source_free", ["estimator", "penalty", "train_size", "splits"], _COLUMNS)
        head_fields(["features", "dimension", "loss"])
        with st.expander("More settings"):
            forms.fields(SourceFreeSpec, "source_free", ["probes", "shrinkage", "noise", "sweeps"], _COLUMNS)
            if not any(lookup(drafts.given(), f"forget.{form}") for form in ForgetSpec.forms if form != "fraction"):
                forms.fields(ForgetSpec, "forget", ["fraction"], _COLUMNS)
            forms.fields(Spec, "", ["seed", "device"], _COLUMNS)
        launcher("source-free", "Launch")


def scaling_form() -> None:
    with drafts.editing("certified-scaling"):
        _data_line("certified-scaling")
        forms.fields(ScalingSpec, "scaling", ScalingSpec.model_fields, 3)
        if lookup(drafts.shown(), "data.source") != SIMULATED:
            head_fields(["features"])
        launcher("certified-scaling", "Launch")


def stream_form() -> None:
    with drafts.editing("certified-stream"):
        _data_line("certified-stream")
        forms.fields(CertifiedSpec, "certified", CertifiedSpec.model_fields, _COLUMNS)
        forms.fields(StreamSpec, "stream", StreamSpec.model_fields, _COLUMNS)
        head_fields(["features", "dimension", "loss"])
        launcher("certified-stream", "Launch")


def head_fields(names: list[str]) -> None:
    forms.fields(HeadSpec, "head", names, _COLUMNS)
    draft = drafts.shown()
    if lookup(draft, "head.features") in BACKBONES:
        network, side, layers, checkpoint = st.columns(_COLUMNS, vertical_alignment="bottom")
        with network:
            forms.fields(ModelSpec, "model", ["architecture"])
        with side:
            forms.fields(DataSpec, "data", ["image_size"])
        if draft["kind"] == "source-free":
            with layers:
                forms.fields(HeadSpec, "head", ["linearised_layers"])
        if lookup(draft, "head.features") == "trained":
            with checkpoint:
                forms.fields(ModelSpec, "model", ["checkpoint"])


def _data_line(kind: str) -> None:
    draft = drafts.shown()
    request = (
        f"Forget **{plain(ForgetSpec.model_construct(**draft['forget']).describe())}** in"
        if "forget" in draft
        else "On"
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"{request} **{plain(Path(draft['data']['source']).name)}** data", width="stretch")
        if st.button("Take the data from Setup", type="tertiary", icon=":material/input:", key=f"from setup/{kind}"):
            taken = {
                key: value
                for key, value in drafts.from_setup().items()
                if key != "forget" or key in KIND_SCHEMAS[kind].tables
            }
            drafts.change({**taken, "head.dimension": None})
            st.rerun()
        parts.link("setup", "Setup", icon="tune")
        if st.button("Start from the preset", type="tertiary", icon=":material/restart_alt:", key=f"reset/{kind}"):
            drafts.replace(drafts.of_preset(PRESETS[kind]))
            st.rerun()


def _own_head_form() -> None:
    weights, rows = st.columns(2, gap="medium")
    with weights:
        help = "One dense layer as .safetensors or .pt, or a matrix [classes, features] as .npy."
        forms.file_setting("Weights", "source_free.weights", limits.UPLOAD_BYTES, help=help)
    with rows:
        help = "A table with the head's features and a label column. Rows without a label count as public data."
        forms.file_setting("Forget set", "data.source", limits.TABLE_BYTES, help=help)
    forms.fields(SourceFreeSpec, "source_free", ["count", "penalty", "estimator", "noise"], _COLUMNS)
    loss, order = st.columns([1, _COLUMNS - 1])
    with loss:
        forms.fields(HeadSpec, "head", ["loss"])
    with order:
        forms.names_field("Class of each output", "model.classes", "Only if the labels are not numbers from 0")
    launcher("source-free", "Launch")
