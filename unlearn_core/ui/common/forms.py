"""Widgets that edit the draft. Most are generated from a spec's fields: their titles, help, choices and units."""

from collections.abc import Callable, Collection, Iterable, Mapping
from copy import deepcopy
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import streamlit as st
from pydantic.fields import FieldInfo

from unlearn_core.data import limits
from unlearn_core.errors import Ambiguous, LabError
from unlearn_core.spec.base import Section
from unlearn_core.spec.fields import field_of, is_percent, keys_in, section_of, title_of
from unlearn_core.spec.loading import lookup, parse_override
from unlearn_core.spec.method_settings import (
    CONTROLLER_DEFAULTS,
    MAIN,
    ControllableSettings,
    MethodSettings,
    Subject,
)
from unlearn_core.spec.plugin_loading import load_plugins
from unlearn_core.spec.run_spec import Spec
from unlearn_core.ui import rights
from unlearn_core.ui.common import own_code
from unlearn_core.ui.common.messages import worded
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.common.uploads import file_field
from unlearn_core.ui.workspace import drafts, memory
from unlearn_core.ui.workspace.launchable import method_name

Change = Callable[[dict[str, Any]], None]
# These have a control of their own on a screen, and a text field would not do for them.
_NOT_GENERATED = ("forget.", "data.source", "model.checkpoint", "method.checkpoint", "source_free.weights")


def in_scope(action: Callable[..., None]) -> Callable[..., None]:
    """For a callback, which runs before the page has said whose draft it edits, and outside its error handling."""
    scope = drafts.scope()

    def callback(*arguments: Any) -> None:
        with drafts.editing(scope):
            memory.reread()
            try:
                action(*arguments)
            except LabError as error:
                st.toast(worded(error))

    return callback


def bound(name: str, value: Any, choose: Callable[[Any], None]) -> dict[str, Any]:
    """The arguments of a widget that starts at `value`, and calls `choose` only when the user changes it.

    A widget ignores a new starting value. So when the draft has another value than it shows, it gets a new key.
    """
    name, numbers = f"{drafts.scope()}/{name}", st.session_state.setdefault("widget numbers", {})
    if st.session_state.get(f"{name}/{numbers.setdefault(name, 0)}", value) != value:
        numbers[name] += 1
    key = f"{name}/{numbers[name]}"
    return {"key": key, "on_change": in_scope(lambda: choose(st.session_state[key]))}


def setting(dotted: str, value: Any, change: Change = drafts.change) -> dict[str, Any]:
    """As `bound`, for a widget whose value is that of a key."""
    return bound(dotted, value, lambda chosen: change({dotted: chosen}))


def fields(
    section: type[Section],
    table: str,
    names: Collection[str],
    columns: int = 1,
    *,
    shown: Mapping[str, Any] | None = None,
    change: Change = drafts.change,
    place: str = "",
) -> None:
    """Draws the fields `names` of the draft's `table`. `place` tells apart two fields of one key on a screen."""
    shown = shown or drafts.shown("compare" if table in ("compare", "audit") else None)
    for number, name in enumerate(name for name in names if rights.choices_for(f"{table}.{name}") != ()):
        if number % columns == 0:
            row = st.columns(columns, vertical_alignment="bottom")
        field, dotted = section.model_fields[name], f"{table}.{name}".lstrip(".")
        value = field.get_default(call_default_factory=True) if lookup(shown, dotted) is None else lookup(shown, dotted)
        with row[number % columns]:
            _widget(field, dotted, value, f"{place}{section.__module__}/{dotted}", change)


def remedies(messages: Iterable[object], method: str | None, place: str, *, lazily: bool = False) -> None:
    """A button for each field that the messages name, which opens that field of the draft."""
    keys = [key for key in keys_in(" ".join(map(str, messages))) if not key.startswith(_NOT_GENERATED)]
    sections = {key: section for key in keys if (section := section_of(key, method)) and rights.choices_for(key) != ()}
    sections = {key: each for key, each in sections.items() if each.model_fields[key.partition(".")[2]].title}
    if not sections:
        return
    with st.container(horizontal=True):
        for key, section in sections.items():
            table, _, name = key.partition(".")
            label, redraw = f"Open “{title_of(key, method)}”", "rerun" if lazily else "ignore"
            with st.popover(label, icon=":material/edit:", key=f"open/{place}/{key}", on_change=redraw) as opened:  # type: ignore[arg-type]
                if opened.open is False:
                    continue
                if key.endswith("_ids"):
                    file_setting(title_of(key), key, limits.LIST_BYTES, place)
                elif table != "method" or section is section_of(key, lookup(drafts.shown(), "method.name")):
                    fields(section, table, [name], place=place)
                else:
                    st.caption("Your draft has another method.")


def file_setting(label: str, dotted: str, limit: int, place: str = "", help: str | None = None) -> None:
    path, field = lookup(drafts.given(), dotted), field_of(dotted)
    advice = help or str(field and field.description)
    name, choose = f"{place}{dotted}", in_scope(lambda chosen: drafts.change({dotted: chosen or None}))
    file_field(label, name, path if isinstance(path, str) else "", choose, limit, advice)


def names_field(label: str, dotted: str, hint: str | None = None) -> None:
    def read(text: str) -> None:
        drafts.change({dotted: [name.strip() for name in text.split(",") if name.strip()] or None})

    names = ", ".join(lookup(drafts.given(), dotted) or [])
    st.text_input(label, names, placeholder=hint, **bound(dotted, names, read))


def method_menu(methods: Mapping[str, type[MethodSettings]], recommended: str = "") -> type[MethodSettings]:
    name = method_name(drafts.given())
    st.selectbox(
        "Method",
        list(methods),
        list(methods).index(name),
        lambda each: methods[each].title + " (recommended)" * (each == recommended),
        **setting("method.name", name),
    )
    return methods[name]


def offered_methods(subject: Subject = "classifiers") -> dict[str, type[MethodSettings]]:
    """Takes from the draft any method whose plug-in is not here. A stored run never brings its code along."""
    load_plugins(own_code.plugins())
    before, methods = drafts.given(), own_code.allowed_methods(subject)
    draft = deepcopy(before)
    compared = lookup(draft, "compare.methods") or []
    run = None if drafts.is_edited() else drafts.followed_run()
    ran = [run.spec.get("method", {}), *(lookup(run.spec, "compare.methods") or [])] if run else []
    if absent := sorted({method_name(draft), *(each["name"] for each in (*compared, *ran) if each)} - set(methods)):
        st.info(
            f"To run {plain(', '.join(absent))} again, start the app with its file: `unlearn-lab --plugin FILE.py`."
        )
        compared[:] = [table for table in compared if table["name"] in methods]
        if method_name(draft) in absent:
            del draft["method"]
    # An edit of the plug-in may have removed a setting.
    for table in (draft.get("method", {}), *compared):
        for key in table.keys() - methods[table.get("name") or method_name(draft)].model_fields.keys():
            del table[key]
    if draft != before:
        drafts.edit(draft, **{} if drafts.is_edited() else {"start": draft})  # it is no edit of the user's
    return methods


def ask(doubt: Ambiguous, place: str = "") -> None:
    """The cause, and a menu whose choice settles it in the draft."""
    if (value := setting_for(doubt, f"question/{drafts.scope()}/{place}/{hash(doubt.cause)}")) is not None:
        drafts.change({doubt.key: value})
        st.rerun()


def setting_for(doubt: Ambiguous, key: str) -> Any:
    """The answer as the spec takes it, or None until there is one."""
    table, _, name = doubt.key.partition(".")
    section: Any = Spec.model_fields[table].annotation
    field = section.model_fields[name]
    if (answer := answer_to(doubt, str(field.title), key)) is None:
        return None
    if name.endswith("_columns"):  # beside those that are listed and right
        return [*(each for each in lookup(drafts.given(), doubt.key) or [] if f"'{each}'" not in doubt.cause), answer]
    return int(answer) if int in (field.annotation, *get_args(field.annotation)) else answer


def answer_to(doubt: Ambiguous, title: str, key: str) -> str | None:
    st.warning(worded(doubt.cause if "." in doubt.cause.split()[0] else doubt.cause[0].upper() + doubt.cause[1:]))
    return st.selectbox(f"{title}?", doubt.choices, None, lambda choice: doubt.labels.get(choice, choice), key)


def main_and_rare(section: type[MethodSettings], values: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """The method's own fields come before those that it shares, and the controller's only while it is on."""
    hidden = {"name", "checkpoint"}
    if "controller" in section.model_fields and not values.get("controller"):
        hidden |= set(CONTROLLER_DEFAULTS)
    names = [name for name in section.model_fields if name not in hidden]
    names.sort(key=lambda name: name in ControllableSettings.model_fields)
    main = [name for name in names if section.model_fields[name].json_schema_extra == MAIN]
    return main, [name for name in names if name not in main]


def _widget(field: FieldInfo, dotted: str, value: Any, name: str, change: Change) -> None:
    unit = ", from 0 to 1" * is_percent(field)
    words: dict[str, Any] = {
        "label": field.title or dotted,
        "help": f"{field.description}\n\nIn a spec: `{dotted}`{unit}",
    }
    kinds = get_args(field.annotation) if get_origin(field.annotation) in (Union, UnionType) else (field.annotation,)
    kind, optional = kinds[0], NoneType in kinds

    def choose(chosen: Any) -> None:
        change({dotted: chosen})

    if options := rights.choices_for(dotted) or (get_origin(kind) is Literal and (*[None] * optional, *get_args(kind))):
        every = list(dict.fromkeys([*options, value]))
        listed: dict[str, Any] = {"options": every, "index": every.index(value), "format_func": _option_text}
        st.selectbox(**listed, **words, **bound(name, value, choose))
    elif kind is bool:
        st.toggle(value=bool(value), **words, **bound(name, bool(value), choose))
    elif kind in (int, float):
        number(field, kind, value, name, choose, optional=optional, **words)
    else:
        is_text = (get_args(kind)[0] if get_origin(kind) is Annotated else kind) is str
        text = "" if value in (None, []) else str(value)

        def read(typed: str) -> None:
            typed = typed.strip()
            choose((typed if is_text else parse_override(f"{dotted}=[{typed.strip('[]')}]")[1]) if typed else None)

        st.text_input(value=text, placeholder="not set" * optional, **words, **bound(name, text, read))


def _option_text(option: object) -> str:
    return "not set" if option is None else str(option)


def number(
    field: FieldInfo, kind: Any, value: Any, name: str, choose: Callable[[Any], None], *, optional: bool, **options: Any
) -> None:
    """It has no bounds, since Streamlit would keep the last good value while it shows a wrong one."""
    scale = 100 if is_percent(field) else 1

    def scaled(number: Any, factor: float) -> Any:
        return number if number is None or kind is int else float(f"{number * factor:.12g}")

    value = scaled(value, scale)
    options |= bound(name, value, lambda typed: choose(scaled(typed, 1 / scale)))
    options |= (
        {"step": 1} if kind is int else {"format": "%g", "step": 1.0 if scale > 1 else (field.default or 0.2) / 2}
    )
    if scale > 1:
        options["icon"] = ":material/percent:"
    if optional:  # only a widget that starts empty can be emptied
        st.session_state.setdefault(options["key"], value)
        options["placeholder"] = "not set"
    st.number_input(value=None if optional else value, **options)
