"""Fields of the draft, generated from a spec's own: their titles, help, choices and units."""

from collections.abc import Callable, Collection, Iterable, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import streamlit as st
from pydantic.fields import FieldInfo

from unlearn_core.data import limits
from unlearn_core.errors import Ambiguous
from unlearn_core.spec.base import Section
from unlearn_core.spec.fields import field_of, is_percent, keys_in, section_of, title_of
from unlearn_core.spec.loading import lookup, parse_override
from unlearn_core.spec.run_spec import Spec
from unlearn_core.ui import rights
from unlearn_core.ui.common.messages import worded
from unlearn_core.ui.common.uploads import file_field
from unlearn_core.ui.workspace import drafts
from unlearn_core.ui.workspace.binding import Change, bound, in_scope

# These have a control of their own on a screen, and a text field would not do for them.
_NOT_GENERATED = ("forget.", "data.source", "model.checkpoint", "method.checkpoint", "source_free.weights")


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
