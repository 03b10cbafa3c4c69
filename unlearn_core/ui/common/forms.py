"""Widgets generated from a spec's fields: their titles, help, choices and ranges."""

from collections.abc import Collection, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import streamlit as st
from pydantic.fields import FieldInfo

from unlearn_core.errors import Ambiguous
from unlearn_core.spec.base import Section
from unlearn_core.spec.loading import lookup, parse_override
from unlearn_core.spec.method_settings import (
    CONTROLLER_DEFAULTS,
    MAIN,
    ControllableSettings,
    MethodSettings,
)
from unlearn_core.spec.run_spec import Spec
from unlearn_core.ui import rights, state
from unlearn_core.ui.common.text import plain


def fields(section: type[Section], table: str, names: Collection[str], columns: int = 1) -> None:
    """Draws the fields `names` of the draft's `table`, and keeps their values in it."""
    values = state.draft().setdefault(table, {}) if table else state.draft()
    closed = [name for name in names if rights.choices_for(f"{table}.{name}") == ()]
    for name in closed:  # the draft may be of the lecturer's run
        values.pop(name, None)
    for number, name in enumerate(name for name in names if name not in closed):
        if number % columns == 0:
            row = st.columns(columns, vertical_alignment="bottom")
        field = section.model_fields[name]
        resets = any(key == name for key, _ in getattr(section, "implies", ()))
        with row[number % columns]:
            value = _widget(field, f"{table}.{name}".lstrip("."), values.get(name, field.default), resets)
        values[name] = value


def ask(doubt: Ambiguous, place: str = "") -> None:
    """The cause, and a menu whose choice settles it in the draft."""
    if (value := setting_for(doubt, state.widget_key(f"question/{place}/{doubt.key}"))) is not None:
        state.change_draft({doubt.key: value})
        st.rerun()


def setting_for(doubt: Ambiguous, key: str) -> Any:
    """The answer as the spec takes it, or None until there is one."""
    table, _, name = doubt.key.partition(".")
    section: Any = Spec.model_fields[table].annotation
    field = section.model_fields[name]
    if (answer := answer_to(doubt, str(field.title), key)) is None:
        return None
    if name.endswith("_columns"):  # beside those that are listed and right
        return [*(each for each in lookup(state.draft(), doubt.key) or [] if f"'{each}'" not in doubt.cause), answer]
    return int(answer) if int in (field.annotation, *get_args(field.annotation)) else answer


def answer_to(doubt: Ambiguous, title: str, key: str) -> str | None:
    st.warning(plain(doubt.cause if "." in doubt.cause.split()[0] else doubt.cause[0].upper() + doubt.cause[1:]))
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


def resetting(dotted: str, drawn_with: object) -> dict[str, Any]:
    """The arguments of a widget whose value changes the defaults of others, so that a change replaces the draft."""
    key = state.widget_key(dotted)

    @state.editing(state.current_scope())  # a callback runs before the page has said whose draft it edits
    def apply() -> None:
        # Streamlit may also call back for a widget of a draft that has just been replaced.
        if key == state.widget_key(dotted) and (value := st.session_state[key]) != drawn_with:
            state.change_draft({dotted: value})

    return {"key": key, "on_change": apply}


def _widget(field: FieldInfo, dotted: str, value: Any, resets: bool) -> Any:
    """`resets` marks a field whose value changes the defaults of others."""
    common: dict[str, Any] = {
        "label": field.title or dotted,
        "help": f"{field.description}\n\nIn a spec: `{dotted}`",
        "key": state.widget_key(dotted),
    }
    if resets:
        common |= resetting(dotted, value)
    kinds = get_args(field.annotation) if get_origin(field.annotation) in (Union, UnionType) else (field.annotation,)
    kind, optional = kinds[0], NoneType in kinds
    if options := rights.choices_for(dotted) or (get_origin(kind) is Literal and (*[None] * optional, *get_args(kind))):
        index = options.index(value) if value in options else 0
        return st.selectbox(options=options, index=index, format_func=_option_text, **common)
    if kind is bool:
        return st.toggle(value=value, **common)
    if kind in (int, float):
        return _number(field, dotted, kind, value, optional, common)
    text = st.text_input(value="" if value is None else str(value), placeholder="not set" * optional, **common).strip()
    if optional and not text:
        return "" if value == "" else None  # an empty name answers that there is no such column
    kind = get_args(kind)[0] if get_origin(kind) is Annotated else kind
    return text if kind is str else parse_override(f"{dotted}=[{text.strip('[]')}]")[1]


def _option_text(option: object) -> str:
    return "not set" if option is None else str(option)


def _number(field: FieldInfo, dotted: str, kind: Any, value: Any, optional: bool, common: dict[str, Any]) -> Any:
    """Open bounds are left to the spec's own check, which words the error."""
    bounds = {
        name: kind(getattr(rule, name)) for rule in field.metadata for name in ("ge", "le") if hasattr(rule, name)
    }
    if most := rights.most_for(dotted):
        bounds["le"], value = most, value and min(value, most)
    if kind is float:
        # A step of the default's own size; shares move by points.
        common |= {"format": "%g", "step": 0.01 if bounds.get("le", 2) <= 1 else (field.default or 0.2) / 2}
    if optional:  # only a widget that starts empty can be emptied
        st.session_state.setdefault(common["key"], value)
        common["placeholder"] = "not set"
    start = None if optional else kind(value)
    return st.number_input(value=start, min_value=bounds.get("ge"), max_value=bounds.get("le"), **common)
