"""The controls for where the data is, how it is read, and how it is split."""

from functools import partial
from typing import Any, get_args

import streamlit as st

from unlearn_core.data import fashion, limits
from unlearn_core.data.downloads import DOWNLOADS, is_downloaded
from unlearn_core.data.sources import Source, chosen_classes
from unlearn_core.errors import Ambiguous
from unlearn_core.spec.data import BUILT_IN_SOURCES, FRAMING, NICO_ALIGNED_SHARE, NICO_PAIRING, DataSpec, Role
from unlearn_core.spec.loading import load_spec
from unlearn_core.spec.run_spec import Spec
from unlearn_core.ui import rights, state
from unlearn_core.ui.common import forms
from unlearn_core.ui.common.datasets import preview, read_in_full
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.common.uploads import file_field
from unlearn_core.ui.setup.model_form import fit_to_new_data

_OWN = ""
_SOURCES = {
    "fashion-shortcut": "Fashion on coloured backgrounds (a shortcut)",
    "fashion": "Fashion, plain",
    _OWN: "My own data",
    **{name: f"{download.title} (a download)" for name, download in DOWNLOADS.items()},
}
_NO_COLUMN = "(none)"


class NeedsData(Exception):
    """The user has a step to take before there is anything to show. The message says which."""


def drafted_data() -> tuple[DataSpec, int]:
    draft = state.draft()
    spec = load_spec({"data": draft["data"], "seed": draft["seed"]})
    return spec.data, spec.seed


def data_form() -> Source:
    """Raises `InputError` after drawing the controls that could mend it."""
    _source_controls()
    question, name = st.container(), state.draft()["data"]["source"]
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
    st.session_state["noun"] = source.data.noun
    if st.session_state.pop("new data", False):
        fit_to_new_data(source)
    return source


def inherited_data() -> Source:
    """Show the earlier run's data and model in place of their controls, when the draft builds on that run."""
    model = state.draft()["model"]
    variant = f"{plain(model['variant'])} " if model.get("variant") else ""
    st.info(f"This request comes on top of run {model['run']}, with its {variant}model, data, recipe and seed.")
    st.button("Start from a fresh model instead", on_click=state.change_draft, args=({"model.run": None},))
    return preview(*drafted_data(), state.kept_in_training())


def _switch_to(source: str) -> None:
    draft = state.draft()
    data = {"source": source, **{key: value for key, value in draft["data"].items() if key in FRAMING}}
    state.replace_draft({**draft, "data": data, "forget": {}})
    st.session_state["new data"] = True


def _source_controls() -> None:
    source = state.draft()["data"]["source"]
    shown = source if source in _SOURCES else _OWN
    options, key = list(BUILT_IN_SOURCES if rights.is_visitor() else _SOURCES), state.widget_key("source")
    if (chosen := st.selectbox("Data", options, options.index(shown), _SOURCES.__getitem__, key)) != shown:
        _switch_to(chosen)
        st.rerun()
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
    catalogue, table = source and source.catalogue, state.draft()["data"]
    if catalogue and not catalogue.columns:
        return
    columns, roles = (catalogue.columns, catalogue.roles) if catalogue else ([], {})
    for number, role in enumerate(get_args(Role)):
        if number % 2 == 0:
            row = st.columns(2)
        key, given = f"{role}_column", table.get(f"{role}_column")
        shown = given or roles.get(role, _NO_COLUMN if catalogue or given == "" else None)
        options = list(dict.fromkeys([_NO_COLUMN, *columns, *filter(None, [shown])]))
        chosen = row[number % 2].selectbox(
            str(DataSpec.model_fields[key].title),
            options,
            None if shown is None else options.index(shown),
            key=state.widget_key(f"data.{key}/{shown}"),
            placeholder="Found by its name",
            accept_new_options=not catalogue,
        )
        if chosen != shown:
            _change({key: "" if chosen == _NO_COLUMN else chosen, **({"classes": None} if role == "label" else {})})
    if not source or source.data.features is not None:
        for key in ("ignore_columns", "category_columns", "number_columns"):
            field, given = DataSpec.model_fields[key], table.get(key, [])
            options, widget = list(dict.fromkeys([*columns, *given])), state.widget_key(f"data.{key}")
            chosen_columns = st.multiselect(
                str(field.title), options, given, key=widget, help=field.description, accept_new_options=not catalogue
            )
            if chosen_columns != given:
                _change({key: chosen_columns})


def _class_controls(source: Source | None) -> None:
    table = state.draft()["data"]
    if source is None:
        if table.get("classes") or table.get("pairing"):
            st.button(
                "Use all classes again",
                on_click=state.change_draft,
                args=({"data.classes": None, "data.pairing": None},),
            )
        return
    catalogue = source.catalogue
    available = catalogue.classes if catalogue else fashion.CLASSES
    usual = chosen_classes(DataSpec(source=table["source"], pairing=table.get("pairing")), available)
    start = table.get("classes") or ([] if usual == available else usual)
    chosen = st.multiselect("Classes in use", available, start, key=state.widget_key("classes"), placeholder="All")
    if set(chosen) != set(start) and len(chosen) != 1:  # one is on the way to more
        _change({"classes": chosen or (None if usual == available else available)})
    groups = set() if not catalogue or catalogue.groups is None else set(catalogue.groups.tolist())
    if set(NICO_PAIRING) <= set(available) and set(NICO_PAIRING.values()) <= groups:
        pairs = ", ".join(map("-".join, NICO_PAIRING.items()))
        on = st.toggle(
            "The biased pairing of CUPID's paper", bool(table.get("pairing")), state.widget_key("pairing"), pairs
        )
        if on != bool(table.get("pairing")):
            _change(
                {"pairing": dict(NICO_PAIRING) if on else None, "aligned_share": NICO_ALIGNED_SHARE, "classes": None}
            )


def _split_controls(name: str) -> None:
    table = state.draft()["data"]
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
            path, choose = table.get(key), partial(_choose_split, key)
            advice = str(DataSpec.model_fields[key].description)
            file_field(title, f"data.{key}", path if isinstance(path, str) else "", choose, limits.LIST_BYTES, advice)


def _choose_split(key: str, path: str) -> None:
    state.change_draft({f"data.{key}": path})


def _change(values: dict[str, Any]) -> None:
    state.change_draft({f"data.{key}": value for key, value in values.items()})
    st.rerun()
