"""Each method's settings. A method is found by its file: `a_b.py` here and in `methods/` is the method `a-b`."""

import pkgutil
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any

from unlearn_core.errors import InputError, suggest
from unlearn_core.spec.method_settings import MethodSettings, Subject
from unlearn_core.spec.plugins import METHODS

DEFAULT_METHOD = "cupid"
RECOMMENDED_METHOD = "auto"
# What a comparison of repairs starts from.
REPAIR_RIVALS = {"bad-data": ("auto", "potion", "retrain"), "shortcut": ("auto", "balanced-head", "reweighted")}


def default_method(
    *,
    of_samples: bool,
    is_published: bool,
    is_fine_tuned: bool = False,
    may_be_fine_tuned: bool = False,
    has_other_classes: bool = True,
    reason: object = "erasure",
) -> str:
    """Choose a classifier's method. CUPID makes forgotten data wrong, which wrecks the classes that stay.

    On a published model it also changes many unrelated answers, which DELETE keeps (docs/results/real.md). On a
    fine-tuned ImageNet network it can cost the other classes ten points, and `auto` none (docs/results/bar.md). `auto`
    needs the start. Where that is not known, SAUL guards the retained data. Both need data of the other classes.
    """
    if of_samples or reason != "erasure":
        return RECOMMENDED_METHOD
    if is_published:
        return "delete"
    if not has_other_classes:
        return DEFAULT_METHOD
    if is_fine_tuned:
        return RECOMMENDED_METHOD
    return "saul" if may_be_fine_tuned else DEFAULT_METHOD


def registered_methods() -> dict[str, type[MethodSettings]]:
    return {**built_in_methods(), **METHODS}


def methods_for(subject: Subject, reason: str = "erasure") -> dict[str, type[MethodSettings]]:
    every = registered_methods().items()
    return {name: method for name, method in every if subject in method.works_on and reason in method.reasons}


@cache
def built_in_methods() -> dict[str, type[MethodSettings]]:
    """Return the built-in methods in alphabetical order, with the controls last."""
    found = {
        module.name.replace("_", "-"): import_module(f"{__name__}.{module.name}").Settings
        for module in pkgutil.iter_modules(__path__)
    }
    return dict(sorted(found.items(), key=lambda item: (item[1].is_control, item[0])))


def describe_methods() -> list[dict[str, Any]]:
    """Each setting is given as its JSON Schema."""
    return [
        {
            "name": name,
            "title": method.title,
            "about": method.about,
            "is_control": method.is_control,
            "works_on": sorted(method.works_on),
            "reasons": sorted(method.reasons),
            "needs": sorted(method.needs),
            "settings": {
                key: field for key, field in method.model_json_schema()["properties"].items() if key != "name"
            },
        }
        for name, method in registered_methods().items()
    ]


def parse_method(values: Mapping[str, Any], prefix: str = "method.") -> MethodSettings:
    name = values.get("name", DEFAULT_METHOD)
    methods = registered_methods()
    if not isinstance(name, str) or name not in methods:
        raise InputError(
            f"{prefix}name: there is no method {name!r}. {suggest(name, methods)} "
            "For one of your own, name its file with --plugin."
        )
    # Whoever names no method may not know that the default here is another.
    if foreign := sorted(
        values.keys() & methods[DEFAULT_METHOD].model_fields.keys() - methods[name].model_fields.keys()
    ):
        raise InputError(
            f"{prefix}{foreign[0]}: is no setting of {name}. Leave it out, or name a method that has it, such as "
            f"{DEFAULT_METHOD}."
        )
    return methods[name].parse({**values, "name": name}, prefix)


def self_contained_methods() -> list[str]:
    """The built-in ones for classifiers that make their own model."""
    suited = methods_for("classifiers")
    return [name for name in built_in_methods() if name in suited and "checkpoint" not in suited[name].needs]
