"""The controls for where the data is, how it is read, and how it is split."""

from functools import partial
from typing import Any, get_args

import streamlit as st

from unlearn_core.data import fashion, limits
from unlearn_core.data.downloads import DOWNLOADS, is_downloaded
from unlearn_core.data.sources import Source, chosen_classes
from unlearn_core.errors import Ambiguous
from unlearn_core.problems.classification import validation
from unlearn_core.spec.data import BUILT_IN_SOURCES, FRAMING, NICO_ALIGNED_SHARE, NICO_PAIRING, DataSpec, Role
from unlearn_core.spec.loading import apply_overrides, load_spec, lookup
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.workspace import StoreWorkspace
from unlearn_core.ui import rights, state
from unlearn_core.ui.common import forms
from unlearn_core.ui.common.datasets import preview, read_in_full
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.common.uploads import file_field
from unlearn_core.ui.setup.model_form import start_the_model_afresh
from unlearn_core.ui.workspace import drafts
from unlearn_core.ui.workspace.binding import bound, in_scope, setting

_OWN = ""
_SOURCES = {
    "fashion-shortcut": "Fashion on coloured backgrounds (a shortcut)",
    "fashion": "Fashion, plain",
    "fashion-backdoor": "Fashion with a backdoor and wrong labels",
    _OWN: "My own data",
    **{name: f"{download.title} (a download)" for name, download in DOWNLOADS.items()},
}
_NO_COLUMN = "(none)"


class NeedsData(Exception):
    """The user has a step to take before there is anything to show. The message says which."""


def drafted_data() -> tuple[DataSpec, int]:
    spec = load_spec({key: value for key, value in drafts.shown().items() if key in ("data", "seed")})
    return spec.data, spec.seed


def requested_data() -> Source:
    """With the splits that a run would cut, which keep what is to be forgotten in training."""
    draft = drafts.given()
    spec = load_spec({"forget": draft.get("forget", {}), "model": {"run": lookup(draft, "model.run")}})
    return preview(*drafted_data(), validation.kept_in_training(spec, StoreWorkspace(state.store())))


def data_form() -> Source:
    """Raises `InputError` after drawing the controls that could mend it."""
    _source_controls()
    question, name = st.container(), drafts.given()["data"]["source"]
    # Whatever the data's own content fills in is drawn once it is read, or has failed to be.
    reading = st.expander("How it is read") if name not in _SOURCES else None
    more = st.expander("Classes, splits and size")
    if reading:
        with reading:
            columns = st.container()
            forms.fields(DataSpec, "data", ["layout", "table", "sheet", "header_row"], columns=2)
            forms.fields(DataSpec, "data", ["separator", "decimal", "encoding", "spellings", "image_folder"], columns=2)
    with more:
        classes = st.container()
        _split_controls(name)
    source = None
    try:
        source = preview(*drafted_data())
    except Ambiguous as doubt:
        with question:
            forms.ask(doubt)
        raise NeedsData("The data can be read in more than one way. Answer the question beside this.") from None
    finally:
        if reading:
            with columns:
                _column_controls(source)
        with classes:
            _class_controls(source)
    before, st.session_state["noun"] = st.session_state.get("noun", "image"), source.data.noun
    if st.session_state.pop("new data", False) and before != source.data.noun:
        start_the_model_afresh()
        st.rerun()
    return source


def inherited_data() -> Source:
    """Show the earlier run's data and model in place of their controls, when the draft builds on that run."""
    model = drafts.shown()["model"]
    variant = f"{plain(model['variant'])} " if model.get("variant") else ""
    st.info(f"This request comes on top of run {model['run']}, with its {variant}model, data, recipe and seed.")
    st.button("Start from a fresh model instead", on_click=in_scope(_stop_inheriting))
    return requested_data()


def _stop_inheriting() -> None:
    inherited = {key: value for key, value in drafts.shown().items() if key in ("seed", "data", "model", "recipe")}
    drafts.edit(apply_overrides(drafts.given() | inherited, {"model.run": None}))
    drafts.change({"model.run": None})


def _option_of(source: str) -> str:
    return source if source in _SOURCES else _OWN


def _choose_option(option: str) -> None:
    """Each option keeps its data's settings and its request, for when the user comes back to it."""
    draft, aside = drafts.given(), drafts.set_aside()
    aside[f"data/{_option_of(draft['data']['source'])}"] = {key: draft.get(key, {}) for key in ("data", "forget")}
    _switch_to(option)
    drafts.edit(drafts.given() | aside.pop(f"data/{option}", {}), aside=_of_options(aside))


def _of_options(aside: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in aside.items() if key.startswith("data/")}


def _switch_to(source: str) -> None:
    draft = drafts.given()
    data = {"source": source, **{key: value for key, value in draft["data"].items() if key in FRAMING}}
    draft.get("model", {}).pop("classes", None)
    drafts.edit({**draft, "data": data, "forget": {}}, aside=_of_options(drafts.set_aside()))
    st.session_state.update({"new data": True, "one class": None})


def _source_controls() -> None:
    source = drafts.given()["data"]["source"]
    shown = _option_of(source)
    options = list(BUILT_IN_SOURCES if rights.is_visitor() else _SOURCES)
    st.selectbox("Data", options, options.index(shown), _SOURCES.__getitem__, **bound("data", shown, _choose_option))
    if shown == _OWN:
        advice = "A folder, a zip or tar archive, or a table: CSV, TSV, xlsx, Parquet or npz."
        file_field("Folder, archive or table", "data.source", source, _switch_to, limits.UPLOAD_BYTES, advice)
    if not source:
        raise NeedsData(
            "Enter a path on this machine, or upload a file. It can be:\n"
            "- **images** in a folder, a zip or a tar: a folder for each class, or files named like `cat_12.jpg`, "
            "perhaps inside `train`, `val` and `test`;\n"
            "- **a table of images**: their paths and labels, and perhaps a split, a group and a subject;\n"
            "- **a table of features** with a label column: CSV, TSV, xlsx, Parquet or npz;\n"
            "- **a table of texts** with a label column;\n"
            "- **a folder of one class**, named after it, for a published model to forget;\n"
            "- Waterbirds, BAR, NICO++, Tiny-ImageNet, or torchvision's MNIST and CIFAR files, as released."
        )
    if source in DOWNLOADS and not is_downloaded(source, state.store().downloads):
        download = DOWNLOADS[source]
        if st.button(f"Download about {download.megabytes} MB", icon=":material/download:"):
            read_in_full(DataSpec(source=source, download=True), 0)
            st.rerun()
        raise NeedsData(
            f"{download.title} is not here yet. It would come from {plain(download.address)}, once. If you have it "
            "already, choose “My own data” and enter its folder."
        )


def _column_controls(source: Source | None) -> None:
    """With no source, the names can still be typed."""
    catalogue, table = source and source.catalogue, drafts.given()["data"]
    if catalogue and not catalogue.columns:
        return
    columns, roles = (catalogue.columns, catalogue.roles) if catalogue else ([], {})
    for number, role in enumerate(get_args(Role)):
        if number % 2 == 0:
            row = st.columns(2)
        key, given = f"{role}_column", table.get(f"{role}_column")
        shown = given or roles.get(role, _NO_COLUMN if catalogue or given == "" else None)
        options = list(dict.fromkeys([_NO_COLUMN, *columns, *filter(None, [shown])]))
        row[number % 2].selectbox(
            str(DataSpec.model_fields[key].title),
            options,
            None if shown is None else options.index(shown),
            placeholder="Found by its name",
            accept_new_options=not catalogue,
            **bound(f"data.{key}/{bool(catalogue)}", shown, partial(_choose_column, role)),
        )
    if not source or source.data.features is not None:
        for key in ("ignore_columns", "category_columns", "number_columns"):
            field, given = DataSpec.model_fields[key], table.get(key, [])
            options, widget = list(dict.fromkeys([*columns, *given])), setting(f"data.{key}", given)
            st.multiselect(
                str(field.title), options, given, help=field.description, accept_new_options=not catalogue, **widget
            )


def _choose_column(role: Role, column: str | None) -> None:
    _change(
        {f"{role}_column": "" if column == _NO_COLUMN else column, **({"classes": None} if role == "label" else {})}
    )


def _class_controls(source: Source | None) -> None:
    table = drafts.given()["data"]
    if source is None:
        if table.get("classes") or table.get("pairing"):
            st.button(
                "Use all classes again",
                on_click=in_scope(drafts.change),
                args=({"data.classes": None, "data.pairing": None},),
            )
        return
    catalogue = source.catalogue
    available = catalogue.classes if catalogue else fashion.CLASSES
    usual = chosen_classes(DataSpec(source=table["source"], pairing=table.get("pairing")), available)
    start = st.session_state.get("one class") or table.get("classes") or ([] if usual == available else usual)
    start = [name for name in start if name in available]

    def choose(chosen: list[str]) -> None:
        st.session_state["one class"] = chosen if len(chosen) == 1 else None  # it is on the way to more
        if len(chosen) != 1:
            _change({"classes": chosen or (None if usual == available else available)})

    st.multiselect("Classes in use", available, start, placeholder="All", **bound("classes", start, choose))
    if st.session_state.get("one class"):
        st.caption("Choose a second class. Until then, the classes stay as they were.")
    groups = set() if not catalogue or catalogue.groups is None else set(catalogue.groups.tolist())
    if set(NICO_PAIRING) <= set(available) and set(NICO_PAIRING.values()) <= groups:
        pairs = ", ".join(map("-".join, NICO_PAIRING.items()))

        def pair(on: bool) -> None:
            _change(
                {"pairing": dict(NICO_PAIRING) if on else None, "aligned_share": NICO_ALIGNED_SHARE, "classes": None}
            )

        is_on = bool(table.get("pairing"))
        st.toggle("The biased pairing of CUPID's paper", is_on, help=pairs, **bound("pairing", is_on, pair))


def _split_controls(name: str) -> None:
    table = drafts.given()["data"]
    noun = st.session_state.get("noun", "image")
    names = [*{"image": ["image_size"], "text": ["max_tokens"]}.get(noun, []), "train_per_class"]
    names += list(FRAMING[1:]) if noun == "image" and name not in BUILT_IN_SOURCES else []
    names += [] if name in BUILT_IN_SOURCES else ["validation_share", "test_share"]
    names += ["aligned_share"] if name == "fashion-shortcut" or table.get("pairing") else []
    forms.fields(DataSpec, "data", names, columns=2)
    forms.fields(Spec, "", ["seed"])
    if name in BUILT_IN_SOURCES:
        return
    keys = {str(DataSpec.model_fields[key].title): key for key in ("train_ids", "validation_ids", "test_ids")}
    for tab, (title, key) in zip(st.tabs(list(keys)), keys.items(), strict=True):
        with tab:
            forms.file_setting(title, f"data.{key}", limits.LIST_BYTES)


def _change(values: dict[str, Any]) -> None:
    drafts.change({f"data.{key}": value for key, value in values.items()})
