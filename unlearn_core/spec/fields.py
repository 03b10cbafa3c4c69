"""A spec's keys as people read them: each field's title and unit, and what differs between two specs."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from unlearn_core.spec.base import Section
from unlearn_core.spec.method_settings import DescentSettings
from unlearn_core.spec.methods import registered_methods
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.wording import shortened, some_of

# Keys that have a control of their own, and no generated field.
_TITLES = {
    "kind": "Kind of run",
    "forget": "What to forget",
    "data.source": "Data",
    "data.download": "Download",
    "data.pairing": "Pairing",
    "model.run": "Earlier run",
    "model.variant": "Variant",
    "method.name": "Method",
    "reference.checkpoints": "Retrained models of your own",
    "reference.assumed_recipe": "The recipe is assumed",
    "compare.methods": "Methods",
    "compare.terms": "Terms",
    "language.retrained": "Published retrained models",
    "tune.space": "Settings to vary",
    "tune.require": "Requirements",
    "tune.objectives": "Objectives",
}
_KEY = re.compile(r"""(?<![\w/\\.'"-])([a-z_]+\.[a-z_]+)(?![\w/\\-]|\.\w)( = )?""")
_OUT_OF_BOUNDS = re.compile(r"^([\w.]+): (should be (?:less|greater) than(?: or equal to)?) (\S+), not (\S+)\.$", re.M)


def section_of(dotted: str, method: str | None = None) -> type[Section] | None:
    """The class that has this key. Without `method`, a method's key is that of the first method which has it."""
    table, _, name = dotted.rpartition(".")
    sections: list[Any] = [Spec]
    if table == "method":
        sections = [each for called, each in registered_methods().items() if method in (None, called)]
    elif table:
        sections = [Spec.model_fields[table].annotation] if table in Spec.model_fields else []
    return next((each for each in sections if name in getattr(each, "model_fields", ())), None)


def field_of(dotted: str, method: str | None = None) -> FieldInfo | None:
    section = section_of(dotted, method) or section_of(dotted)
    return section.model_fields[dotted.rpartition(".")[2]] if section else None


def title_of(dotted: str, method: str | None = None) -> str:
    table, _, name = dotted.rpartition(".")
    field = field_of(dotted, method)
    title = _TITLES.get(dotted) or (field and field.title) or name.replace("_", " ").capitalize()
    return f"{title} (training)" if table == "recipe" and name in DescentSettings.model_fields else title


def is_percent(field: FieldInfo | None) -> bool:
    """A spec writes these from 0 to 1, and screens in per cent."""
    if field is None or not re.search("share|accuracy", field.title or "", re.IGNORECASE):
        return False
    return any(getattr(rule, bound, 2) <= 1 for rule in field.metadata for bound in ("le", "lt"))


def value_words(dotted: str, value: Any, method: str | None = None) -> str:
    """It counts listed people and samples, and does not name them."""
    if dotted == "forget":
        return ForgetSpec.model_construct(**value or {}).describe()
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, int | float):
        return f"{100 * value:g} %" if is_percent(field_of(dotted, method)) else f"{value:g}"
    if isinstance(value, list | dict) and value:
        names = [each.get("name", "…") if isinstance(each, dict) else value_words("", each) for each in value]
        return f"{len(value):,} listed" if dotted.endswith("_ids") else some_of(names, 4)
    if dotted == "method.name" and value in registered_methods():
        return registered_methods()[value].title
    return shortened(Path(value).name if Path(value).is_absolute() else value, 60) if value else "not set"


def settings_of(values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """By dotted key. The request counts as one setting."""
    for name, table in values.items():
        if isinstance(table, Mapping) and name != "forget":
            yield from ((f"{name}.{key}", value) for key, value in table.items())
        else:
            yield name, table


def differing(*specs: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Each spec's value of the keys on which they do not all agree, with None where it has none."""
    tables = [dict(settings_of(spec)) for spec in specs]
    rows = {key: [each.get(key) for each in tables] for table in tables for key in table}
    return {key: row for key, row in rows.items() if any(value != row[0] for value in row)}


def keys_in(message: str) -> list[str]:
    return list(dict.fromkeys(key for key, _ in _KEY.findall(message) if field_of(key)))


def with_titles(message: str, method: str | None = None) -> str:
    """A message about a spec, with the titles and units of the screens' fields in place of its keys."""

    def in_per_cent(match: re.Match[str]) -> str:
        key, rule, *numbers = match.groups()
        if not is_percent(field_of(key, method)):
            return match[0]
        return "{}: {} {}, not {}.".format(key, rule, *(value_words(key, float(each), method) for each in numbers))

    def titled(match: re.Match[str]) -> str:
        if not field_of(match[1]):
            return match[0]
        return f"“{title_of(match[1], method)}”" + " to " * bool(match[2])

    return _KEY.sub(titled, _OUT_OF_BOUNDS.sub(in_per_cent, message)).replace("”: should", "” should")
