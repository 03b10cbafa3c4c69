"""The settings of a run on text, and the buttons that launch one or a comparison."""

from contextlib import suppress
from functools import partial
from typing import Any

import streamlit as st

from unlearn_core.data.limits import TABLE_BYTES
from unlearn_core.errors import InputError
from unlearn_core.problems.language.validation import suggested_for_method, suggested_language_settings
from unlearn_core.spec.compare import CompareSpec
from unlearn_core.spec.language import BIOGRAPHIES, SHARED_KEYS, LanguageSpec, TextSpec
from unlearn_core.spec.loading import apply_overrides, load_spec, lookup
from unlearn_core.spec.methods import DEFAULT_TEXT_METHOD, parse_method
from unlearn_core.spec.model import ReferenceSpec
from unlearn_core.spec.sections import ForgetSpec, RecipeSpec
from unlearn_core.store.datasets import read_collection
from unlearn_core.ui import rights, state
from unlearn_core.ui.common import forms, own_code
from unlearn_core.ui.common.launching import launcher_of
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.common.uploads import file_field
from unlearn_core.ui.homes import LANGUAGE
from unlearn_core.wording import counted

_PRESETS = {
    "saul-biographies": "Made-up biographies",
    "saul-tofu": "TOFU (GPU)",
    "saul-wmdp": "WMDP (GPU)",
    "saul-muse": "MUSE (GPU)",
}
_SOURCE_HELP = (
    f"{BIOGRAPHIES}; question-answer pairs as JSON lines, JSON or a table; a folder or an archive of documents; or "
    "the folder of TOFU, WMDP or MUSE."
)
_MOST_OFFERED = 5000


def language_form() -> None:
    with state.editing(LANGUAGE):
        if not rights.is_visitor():
            _presets()
        if state.draft().get("method", {}).get("name") not in own_code.allowed_methods(
            "text"
        ):  # as a comparison leaves it
            state.draft()["method"] = {"name": DEFAULT_TEXT_METHOD}
        text, model, method = st.columns(3, gap="medium")
        with text:
            _text()
        with model:
            _model()
        with method:
            _method()
        alone, together = st.columns([1, 2], gap="medium")
        with alone:
            launcher_of(partial(_values, "unlearn"), "language", "Launch")
        with together, st.expander("Compare several methods"):
            _comparison()


def _presets() -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Start from", width="content")
        for name, title in _PRESETS.items():
            if st.button(title, key=f"start/{name}"):
                state.replace_draft(load_spec(name).written())
                st.rerun()


def _text() -> None:
    draft = state.draft()

    def choose(path: str) -> None:
        state.change_draft({"data": {"source": path}, "forget": {}, "text.benchmark": None, "text.split": None})

    def choose_for_a_preset(path: str) -> None:
        state.change_draft({"data.source": path})

    source = draft.setdefault("data", {}).get("source", "")
    file_field("Text", "text.source", source, choose if source else choose_for_a_preset, TABLE_BYTES, _SOURCE_HELP)
    with suppress(InputError):  # the launcher says what is wrong
        _request(draft)
    with st.expander("More about the text"):
        forms.fields(TextSpec, "text", TextSpec.model_fields, columns=2)


def _request(draft: dict[str, Any]) -> None:
    spec = load_spec(
        {**{key: draft[key] for key in ("seed", "data", "text") if key in draft}, "language": {"model": "any"}}
    )
    rights.check_allowed({"data": draft["data"]})
    found, request = read_collection(spec, state.store()), draft.setdefault("forget", {})
    texts = [*found.forget, *found.retain, *found.kept]
    noun = "pair" if texts and texts[0].form == "pair" else "document"
    said = f", of which the data marks {len(found.forget):,} to forget" if found.forget else ""
    said += f", and {len(found.holdout):,} more that nothing is trained on" if found.holdout else ""
    st.caption(plain(f"{found.benchmark.upper() + ': ' if found.benchmark else ''}{counted(len(texts), noun)}{said}."))
    if found.forget:
        request.clear()
        return
    if request.get("ids") or isinstance(request.get("subjects"), str):
        st.caption(f"Forgets {plain(ForgetSpec.model_construct(**request).describe())}.")
        return
    if subjects := sorted({text.subject for text in texts} - {""})[:_MOST_OFFERED]:
        chosen = request.get("subjects", [])
        request["subjects"] = st.multiselect(
            "People to forget",
            list(dict.fromkeys([*subjects, *chosen])),
            chosen,
            key=state.widget_key("forget.subjects"),
            placeholder="A random share",
            accept_new_options=len(subjects) == _MOST_OFFERED,
        )
    if request.get("subjects"):
        request.pop("fraction", None)
    else:
        request.setdefault("fraction", 0.1)
        forms.fields(ForgetSpec, "forget", ["fraction"])


def _model() -> None:
    draft = state.draft()
    before = _language()
    _fill(suggested_language_settings(before))
    forms.fields(LanguageSpec, "language", ["model"])
    if not _language().is_built_in:
        forms.fields(LanguageSpec, "language", ["lora_rank", "precision"], columns=2)
        forms.fields(LanguageSpec, "language", ["fine_tune", "checkpointing"])
    if (now := _language()).is_built_in != before.is_built_in or bool(now.lora_rank) != bool(before.lora_rank):
        _start_from_suggestions(before, now)
    if retrained := draft["language"].get("retrained"):
        st.caption(f"Retrained: {plain(', '.join(retrained))}")
    elif draft["language"].get("fine_tune", True):
        forms.fields(ReferenceSpec, "reference", ["seeds"])
    with st.expander("More about the model"):
        forms.fields(LanguageSpec, "language", ["tokenizer", "system", "micro_batch", "chat_template"])
        if not rights.is_visitor():
            key = state.widget_key("language.retrained")
            names = st.text_input("Published retrained models", ", ".join(retrained or []), key=key)
            draft["language"]["retrained"] = [name.strip() for name in names.split(",") if name.strip()]
        forms.fields(RecipeSpec, "recipe", [key for key in RecipeSpec.model_fields if key in SHARED_KEYS["recipe"]], 2)


def _language() -> LanguageSpec:
    return LanguageSpec.model_construct(**state.draft()["language"])


def _fill(settings: dict[str, Any]) -> None:
    for dotted, value in settings.items():
        table, _, key = dotted.partition(".")
        state.draft().setdefault(table, {}).setdefault(key, value)


def _start_from_suggestions(before: LanguageSpec, now: LanguageSpec) -> None:
    """One kind of model's rates would ruin another."""
    draft = state.draft()
    changes: dict[str, Any] = {"recipe": {}, "method": {"name": draft["method"]["name"]}}
    changes["language"] = {"model": now.model} if now.is_built_in else draft["language"]
    values = apply_overrides(draft, changes)
    values.pop("note", None)
    for dotted, value in suggested_language_settings(before).items():
        if lookup(values, dotted) == value:
            del values[dotted.partition(".")[0]][dotted.partition(".")[2]]
    state.replace_draft(values)
    st.rerun()


def _method() -> None:
    draft, methods = state.draft(), own_code.allowed_methods("text")
    name = st.selectbox(
        "Method",
        list(methods),
        list(methods).index(draft["method"]["name"]),
        format_func=lambda name: methods[name].title,
        **forms.resetting("method.name", draft["method"]["name"]),
    )
    settings = methods[name]
    st.caption(plain(settings.about))
    usual = {**suggested_for_method(settings, _language()), **settings.implied_by(draft["method"])}
    draft["method"] = {**usual, **draft["method"]}
    main, rare = (
        [key for key in keys if key != "batch_norm"] for keys in forms.main_and_rare(settings, draft["method"])
    )
    forms.fields(settings, "method", main, columns=2)
    with st.expander("More about the method"):
        forms.fields(settings, "method", rare, columns=2)


def _comparison() -> None:
    draft = state.draft()
    offered: dict[str, dict[str, Any]] = {}
    for name, method in own_code.allowed_methods("text").items():
        offered[method.title] = draft["method"] if name == draft["method"]["name"] else {"name": name}
        if "controller" in method.model_fields:
            offered[f"{method.title}, with the controller"] = {"name": name, "controller": True}
    table = draft.setdefault("compare", {"seeds": 1, "terms": ["matched"]})
    # A repeated comparison brings its own methods, which stay on offer once they are unticked.
    repeated = {parse_method(entry).label(): entry for entry in table.get("methods", []) if draft["kind"] == "compare"}
    repeated = st.session_state.setdefault(state.widget_key("compare/repeated"), repeated)
    offered |= repeated
    usual = list(repeated) or ["SAUL", "Gradient ascent", "NPO", "NPO, with the controller"]
    chosen = st.multiselect("Methods", offered, usual, key=state.widget_key("compare.methods"))
    table["methods"] = [{**offered[title], "called": title} for title in chosen]
    forms.fields(CompareSpec, "compare", ["seeds", "trials"], columns=3)
    launcher_of(partial(_values, "compare"), "language comparison", "Compare them")


def _values(kind: str) -> dict[str, Any]:
    values = {**state.draft(), "kind": kind}
    if not values["language"].get("model"):
        raise InputError("Name a model.")
    if not values["data"].get("source"):
        values["data"] = {}
    unused = ["method" if kind == "compare" else "compare"]
    unused += [] if kind == "compare" and values["compare"].get("trials") else ["tune"]
    return {key: value for key, value in values.items() if key not in unused}
