"""From a draft to the spec that it launches. A draft may hold more, such as a comparison's table beside a method."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from unlearn_core.errors import InputError
from unlearn_core.runs.drafting import Values
from unlearn_core.spec.convex import BACKBONES
from unlearn_core.spec.kinds import KIND_SCHEMAS, tables_unused_by, usual_method
from unlearn_core.spec.loading import load_spec, lookup
from unlearn_core.spec.methods import DEFAULT_METHOD, REPAIR_RIVALS, registered_methods
from unlearn_core.spec.modalities import modality_schema, reason_of
from unlearn_core.spec.model import OWN_ARCHITECTURES
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.ui.homes import CLASSIFIER, LANGUAGE, NEW_LEDGER, OWN_HEAD, TUNE, home_named
from unlearn_core.ui.workspace.defaults import with_defaults

_KINDS = {CLASSIFIER: "unlearn", LANGUAGE: "unlearn", OWN_HEAD: "source-free", NEW_LEDGER: "certified-stream"}
_DECIDE_THE_METHOD = ("seed", "data", "model", "recipe", "forget")
_COMPARED_ON_TEXT = [
    {"name": "auto", "called": "Auto"},
    {"name": "saul", "called": "SAUL"},
    {"name": "gradient-ascent", "called": "Gradient ascent"},
    {"name": "npo", "called": "NPO"},
    {"name": "npo", "controller": True, "called": "NPO, with the controller"},
]


def usual_kind(scope: str) -> str:
    return _KINDS.get(scope, scope)


def scope_of(spec: Mapping[str, Any]) -> str:
    has_own_head = lookup(spec, "source_free.weights")
    return OWN_HEAD if has_own_head else home_named(spec["kind"], modality_schema(spec).name).scope


def by_scope(spec: Mapping[str, Any]) -> dict[str, Values]:
    """A study is two drafts: the run that it tunes, and its own table with a note of what that is for."""
    if spec["kind"] != "tune":
        return {scope_of(spec): dict(spec)}
    subject = {**{key: value for key, value in spec.items() if key != "tune"}, "kind": spec["tune"]["of"]}
    own = {"subject": scope_of(subject), "method": lookup(spec, "method.name"), "tune": spec["tune"]}
    return {scope_of(subject): subject, TUNE: own}


def launched_as(draft: Mapping[str, Any], scope: str, kind: str) -> Values:
    """Without the tables of other kinds, whose mistakes should not block this one."""
    values = {**deepcopy(dict(draft)), "kind": kind}
    for table in tables_unused_by(kind):
        values.pop(table, None)
    if kind == "compare":
        values["compare"] = _comparison(values, scope)
    elif scope != LANGUAGE:  # a classifier's audit is a step on a finished run
        values.pop("audit", None)
    if not lookup(values, "compare.trials"):
        values.pop("tune", None)
    if kind == "compare" or (kind == "explore" and method_name(draft) != DEFAULT_METHOD):
        values.pop("method", None)  # looking inside is CUPID's first two stages
    if "head" in KIND_SCHEMAS[kind].tables and scope != OWN_HEAD:
        _drop_what_the_features_do_not_use(values)
    return values


def method_name(draft: Mapping[str, Any]) -> str:
    if name := lookup(draft, "method.name"):
        return str(name)
    values = {**draft, "kind": "unlearn"}
    if scope_of(values) == CLASSIFIER:  # its data and its checkpoint have a say
        values = with_defaults({key: table for key, table in draft.items() if key in _DECIDE_THE_METHOD})
    return str(lookup(values, "method.name") or usual_method(values))


def require_complete(values: Mapping[str, Any], scope: str) -> None:
    """Says which step is still to take, where the spec's own check would be less clear."""
    has_data = lookup(values, "data.source")
    if scope == OWN_HEAD and not (
        has_data and all(lookup(values, f"source_free.{key}") for key in ("weights", "count"))
    ):
        raise InputError("Give the weights, the forget set and the number of rows that the head was trained on.")
    if has_data == "":
        raise InputError("No data is chosen yet." + " Choose it on Setup." * (scope == CLASSIFIER))
    if scope == LANGUAGE and not lookup(values, "language.model"):
        raise InputError("Name a model.")
    if lookup(values, "text.request") == "":
        raise InputError("Paste the text to forget.")
    has_request = reason_of(values) == "shortcut" or any(lookup(values, f"forget.{form}") for form in ForgetSpec.forms)
    if scope == CLASSIFIER and KIND_SCHEMAS[values["kind"]].forgets and not has_request:
        raise InputError("Nothing is chosen to be forgotten yet. Choose it on Setup.")
    if scope == CLASSIFIER and lookup(values, "model.checkpoint") == "":
        raise InputError("The original is to come from a checkpoint. Give its file on Setup.")


def _comparison(values: Values, scope: str) -> Values:
    table = values.get("compare", {})
    if scope == LANGUAGE:
        own, name = values.get("method"), method_name(values)
        title = registered_methods()[name].title if own and name in registered_methods() else ""
        listed = table.get("methods", _COMPARED_ON_TEXT)
        methods = [
            {**own, "name": name, "called": title} if own and each.get("called") == title else each for each in listed
        ]
        return {"seeds": 1, "terms": ["matched"], **table, "methods": methods}
    known, has_classes, reason = registered_methods(), lookup(values, "forget.classes"), reason_of(values)
    usual = REPAIR_RIVALS.get(reason) or [each.name for each in load_spec("compare-fashion").compare.methods]

    def fits(name: str) -> bool:
        return name not in known or (
            reason in known[name].reasons and (has_classes or "classes" not in known[name].needs)
        )

    fitting = [each for each in table.get("methods", [{"name": name} for name in usual]) if fits(each["name"])]
    return {**table, "methods": fitting}


def _drop_what_the_features_do_not_use(values: Values) -> None:
    features, model = lookup(values, "head.features"), values.get("model", {})
    if features != "trained":
        values.pop("recipe", None)
        model.pop("checkpoint", None)
    if features == "pretrained" and model.get("architecture") in OWN_ARCHITECTURES:
        del model["architecture"]
    if features not in BACKBONES:
        values["model"] = {key: model[key] for key in ("mean", "std") if key in model}
        values.get("head", {}).pop("linearised_layers", None)
