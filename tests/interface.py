"""The public interface as the code has it now, one fact a line."""

import argparse
import inspect
import json
import re
from typing import Literal, get_args, get_origin

import torch
from pydantic import BaseModel

import unlearn_core
from tests.support import TOY, TOY_HEADS, TOY_STREAM, TOY_STUDY, write_files
from tests.texts import toy_on_text
from unlearn_core.cli.main import _parser
from unlearn_core.paths import APP_ROOT, PACKAGE
from unlearn_core.plots.figures.registry import named_figures
from unlearn_core.spec.audit import TESTS, VERDICTS
from unlearn_core.spec.convex import SIMULATED
from unlearn_core.spec.data import BUILT_IN_SOURCES, DOWNLOADABLE_SOURCES
from unlearn_core.spec.kinds import KIND_SCHEMAS
from unlearn_core.spec.language import BIOGRAPHIES, SMALL_TRANSFORMER
from unlearn_core.spec.loading import presets
from unlearn_core.spec.methods import built_in_methods
from unlearn_core.spec.modalities import modality_schema
from unlearn_core.spec.model import OWN_ARCHITECTURES
from unlearn_core.spec.plugin_loading import ENTRY_POINT_GROUP
from unlearn_core.spec.run_spec import DEVICES, Spec
from unlearn_core.store.home import Store
from unlearn_core.teaching.lessons.lesson import FILTERS, Answer, Lesson, Option, Step, picture_arguments
from unlearn_core.teaching.lessons.library import lesson_files

# With these the command line tells its own app what it was given.
_PRIVATE_VARIABLES = "UNLEARN_LAB_APP_"
# These have no underscore, since the screens use them. The docs do not name them, so they are not kept.
_HELPERS = {
    "run()": "active axes current_spec kind_schema language_roles measures modality progress spec_to_repeat "
    "warnings_about",
    "ledger": "folder",
    "ledger.delete()": "sentence",
    "ledger.verify()": "sentence",
}
_HOW_MANY = {None: "", "?": ", optional", "*": ", any number", "+": ", one or more"}
_OPEN_PARTS = ("summary", "traces", "seconds")
_TINY = {**TOY, "data.train_per_class": 32, "data.image_size": 8, "recipe.epochs": 1}
_AUDITED = {"audit.level": "full", "audit.references": 3}


def interface(folder):
    """Makes toy runs and a ledger in the store, to see what they return."""
    return {*_python(), *_commands(), *_keys(), *_names(), *_lesson_files(), *_returned(folder), *_results(folder)}


def commands(parser=None, name="unlearn-lab"):
    """Each command's name, with its own arguments."""
    actions = [action for action in (parser or _parser())._actions if action.dest != "help"]
    found = {name: [action for action in actions if not isinstance(action, argparse._SubParsersAction)]}
    for action in actions:
        for word, below in action.choices.items() if isinstance(action, argparse._SubParsersAction) else ():
            found |= commands(below, f"{name} {word}")
    return found


def spec_fields():
    """By dotted key, without the methods' settings."""
    found = {}
    for name, field in Spec.model_fields.items():
        if not hasattr(field.annotation, "model_fields"):
            found[name] = field
        elif name != "method":
            found |= {f"{name}.{key}": inner for key, inner in field.annotation.model_fields.items()}
    return found


def data_names():
    return (*BUILT_IN_SOURCES, *DOWNLOADABLE_SOURCES, SIMULATED, BIOGRAPHIES)


def variables():
    source = "".join(path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py"))
    return {name for name in re.findall(r'"(UNLEARN_LAB_\w+)"', source) if not name.startswith(_PRIVATE_VARIABLES)}


def choices_of(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for inner in get_args(annotation) for choice in choices_of(inner)]


def _python():
    for name in unlearn_core.__all__:
        value = getattr(unlearn_core, name)
        yield f"python {name}"
        if inspect.isclass(value):
            yield from (
                f"python {name} is a {base.__name__}" for base in value.__bases__ if base.__module__ == "builtins"
            )
        else:
            yield from _parameters(f"python {name}", value)


def _parameters(label, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values(), 1):
        how = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"argument {place}"
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        yield f"{label} {how}: {parameter.name}{default}"


def _members(label, value):
    """Those without an underscore, less what every pydantic model has."""
    others = {*dir(BaseModel), *_HELPERS.get(label, "").split()}
    for name in {name for name in dir(value) if not name.startswith("_")} - others:
        yield f"python {label}.{name}"
        if inspect.ismethod(member := getattr(value, name)):
            yield from _parameters(f"python {label}.{name}", member)


def _returned(folder):
    examples = torch.ones(2, 2), torch.zeros(2, dtype=torch.long)
    yield from _members("unlearn()", unlearn_core.unlearn(torch.nn.Linear(2, 2), examples, method="none"))
    rows = "\n".join(["id,size,label", *(f"r{number},{number},{number % 2}" for number in range(20))])
    unlearn_core.create_ledger("pinned", write_files(folder, {"rows.csv": rows.encode()}) / "rows.csv")
    ledger = unlearn_core.open_ledger("pinned")
    yield from _members("ledger", ledger)
    yield from _members("ledger.delete()", ledger.delete("r0"))
    yield from _members("ledger.verify()", ledger.verify())
    yield from (f"python ledger.certificate() key {key}" for key in ledger.certificate())
    yield from (f"python ledger.requests key {key}" for key in ledger.requests[0])


def _commands():
    for name, actions in commands().items():
        yield f"command {name}"
        for place, action in enumerate((action for action in actions if not action.option_strings), 1):
            yield f"command {name} argument {place}{_HOW_MANY[action.nargs]}"
        for action in actions:
            for flag in action.option_strings:
                default = "" if action.default in (None, False, []) else f" = {action.default}"
                yield f"command {name} {flag}{' VALUE' * (action.nargs != 0)}{default}{', required' * action.required}"
                yield from (f"command {name} {flag} may be {choice}" for choice in action.choices or ())


def _keys():
    fields = {f"spec {key}": field for key, field in spec_fields().items()}
    for name, settings in built_in_methods().items():
        yield f"method {name}"
        fields |= {f"method {name} {key}": field for key, field in settings.model_fields.items() if key != "name"}
    for label, field in fields.items():
        default = field.get_default(call_default_factory=True)
        yield f"{label} = {json.dumps(default, default=lambda method: method.name)}"
        yield from (f"{label} may be {choice}" for choice in choices_of(field.annotation))
    yield f"spec method.name = {json.dumps(Spec().method.name)}"
    yield from (f"spec device may be {device}" for device in DEVICES)
    yield from (f"spec kind may be {name}" for name in KIND_SCHEMAS)
    yield from (f"spec tune.of may be {name}" for name, schema in KIND_SCHEMAS.items() if schema.tuning)


def _names():
    on_text = [
        {"language": {"model": SMALL_TRANSFORMER}, "text": {"benchmark": name}}
        for name in choices_of(spec_fields()["text.benchmark"].annotation)
    ]
    names = {
        "preset": presets(),
        "lesson": lesson_files(Store()),
        "data": data_names(),
        "architecture": (*OWN_ARCHITECTURES, SMALL_TRANSFORMER),
        "page": [f"/{path.stem}".replace("/home", "/") for path in APP_ROOT.glob("pages/[!_]*.py")],
        "variable": variables(),
        "entry point group": [ENTRY_POINT_GROUP],
        "result verdict": VERDICTS,
        "result audit test": TESTS,
        "result measure": [key for spec in ({}, *on_text) for key in modality_schema(spec).measures(spec)],
    }
    return [f"{kind} {name}" for kind, of_kind in names.items() for name in of_kind]


def _lesson_files():
    for table in (Lesson, Step, Option, Answer):
        for key, field in table.model_fields.items():
            yield f"lesson file {table.__name__.lower()} {key}{', required' * field.is_required()}"
    for name in named_figures():
        yield f"lesson file picture {name}"
        yield from (f"lesson file picture {name} show.{key}" for key in picture_arguments(name))
    yield from (f"lesson file filter {name}" for name in FILTERS)


def _results(folder):
    runs = {
        "classes": ("cupid-fashion", {**_TINY, "method.steps": 2}),
        "samples": ("saul-fashion", {**_TINY, **_AUDITED, "forget.fraction": 0.1, "method.steps": 2}),
        "text": ("saul-biographies", {**toy_on_text(folder), "recipe.epochs": 2, "method.steps": 2}),
        "compare": (
            "compare-fashion",
            {**_TINY, "compare.methods": "none", "compare.seeds": 1, "compare.terms": "own"},
        ),
        "tune": ("tune-fashion", {**TOY_STUDY, **_TINY, "tune.trials": 2}),
        "continual": ("continual-fashion", TOY_STREAM),
        **{preset.removesuffix("-fashion"): (preset, toy) for preset, toy in TOY_HEADS.items()},
    }
    for label, arguments in runs.items():
        result = unlearn_core.run(*arguments)
        printed = result.model_dump()
        yield from (f"result of {label}: {part}.{key}" for part in _OPEN_PARTS for key in printed[part])
        yield from (f"result of {label}: metrics.{role}" for role in result.metrics)
        yield from (f"result of {label}: metrics.*.{key}" for figures in result.metrics.values() for key in figures)
    yield from (f"result field {key}" for key in printed)
    yield from (f"result status {status}" for status in choices_of(type(result).model_fields["status"].annotation))
    yield from _members("run()", result)
