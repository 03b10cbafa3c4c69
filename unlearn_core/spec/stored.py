"""A stored spec as this release would have written it."""

from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any

from unlearn_core.errors import InputError
from unlearn_core.spec.methods import parse_method
from unlearn_core.spec.run_spec import Spec

# It suits every run, so the other tables can be completed whatever became of the method.
_STAND_IN = {"name": "none"}
# What a method did before it had these settings, where that is not their default.
_AS_BEFORE: dict[str, dict[str, Any]] = {"simnpo": {"forget_weight": 1.0}, "cupid": {"loss": "cross-entropy"}}


def with_todays_defaults(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A copy with the keys that were added since it was stored, so that it compares with a new `Spec.to_dict()`.

    No stored value changes. What cannot be read today, such as the method of a plug-in that is not loaded, stays as is.
    """
    own = deepcopy(dict(stored))
    if "compare" in own:
        own["compare"]["methods"] = list(map(_completed_method, own["compare"]["methods"]))
        readable = {**own, "method": {}, "compare": {**own["compare"], "methods": [_STAND_IN]}}
    else:
        readable = {**own, "method": _STAND_IN} if "method" in own else own
    try:
        defaults = Spec.parse(readable).to_dict()
    except InputError:
        defaults = {}
    if "method" in own:
        defaults["method"] = _completed_method(own["method"])
    return _filled(own, defaults)


def with_todays_methods(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Update a spec to run again. The first release's `auto` was another method, with other settings."""

    def current(table: dict[str, Any]) -> dict[str, Any]:
        return (
            {key: table[key] for key in ("name", "called") if key in table} if _is_retired(table) else _as_before(table)
        )

    own = deepcopy(dict(stored))
    if "method" in own:
        for key in ("space", "points") if _is_retired(own["method"]) else ():
            own.get("tune", {}).pop(key, None)
        own["method"] = current(own["method"])
    if "methods" in own.get("compare", {}):
        own["compare"]["methods"] = [
            current(each) if isinstance(each, dict) else each for each in own["compare"]["methods"]
        ]
    return own


def _is_retired(table: dict[str, Any]) -> bool:
    return table.get("name") == "auto" and "teacher_weight" in table


def _as_before(table: dict[str, Any]) -> dict[str, Any]:
    return {**_AS_BEFORE.get(table.get("name", ""), {}), **table}


def _completed_method(table: dict[str, Any]) -> dict[str, Any]:
    table = _as_before(table)
    with suppress(InputError):
        return _filled(table, parse_method(table).model_dump(mode="json", exclude_none=True))
    return table


def _filled(own: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    both = {**defaults, **own}
    for key, value in own.items():
        if isinstance(value, dict) and isinstance(defaults.get(key), dict):
            both[key] = _filled(value, defaults[key])
    return both
