"""Between what a user has set, which may be wrong or incomplete, and the spec with all its defaults. Free of torch."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any

from unlearn_core.errors import InputError, LabError
from unlearn_core.problems.modality import Workspace
from unlearn_core.problems.registry import modality_of
from unlearn_core.runs.registry import needs_torch, validate
from unlearn_core.spec.loading import filled_in, load_spec
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.sections import ForgetSpec

Values = dict[str, Any]
_Path = tuple[str | int, ...]

# A default depends only on the keys before it. What is not listed comes last.
_ORDER = (
    r"kind|seed|(data|language|text|head|source_free)\..*",
    r"model\..*",
    r"recipe\.(?!epochs).*",
    r"recipe\.epochs",
    r".*\.name",
    r".*\.(variant|controller|ablation)",
    r".*",
)
_ALWAYS_SET = r"kind|data\.source|forget\..*|language\.model|model\.(run|variant)|compare\.methods\.\d+\.name"
# Only torch can tell what these would be if they were left out.
_WITH_OWN_MODEL = r"|model\..*|data\.image_size|recipe\.start"


def settled(
    values: Mapping[str, Any],
    workspace: Workspace | None,
    model_settings: Callable[[Spec], Mapping[str, Any]] = lambda spec: {},
) -> Values:
    """`values` with the defaults that validation gives them, as far as those can be known. Wrong values stay.

    Without a `workspace`, no file is read. `model_settings` gives the keys that only the model itself can supply.
    """
    if (spec := _without_faults(values)) is None:
        return deepcopy(dict(values))
    if workspace:
        with suppress(LabError):
            spec = filled_in(spec, model_settings(spec))
        try:
            spec = validate(spec, workspace, with_model=False)
        except LabError:
            with suppress(LabError):
                spec = modality_of(spec).with_defaults(spec, workspace)
    return _nested(_flat(spec.to_dict()) | _flat(values))


def as_written(whole: Mapping[str, Any], workspace: Workspace) -> Values:
    """A whole spec without the values that would be filled in anyway, so that they can follow a later change."""
    try:
        needed = _ALWAYS_SET + _WITH_OWN_MODEL * needs_torch(load_spec(whole))
    except InputError:  # such as the method of a plug-in that is not here
        return deepcopy(dict(whole))
    unset = _flat({"forget": ForgetSpec().model_dump()})
    wanted = {path: value for path, value in _flat(whole).items() if path not in unset or value != unset[path]}
    kept = {path: value for path, value in wanted.items() if re.fullmatch(needed, _dotted(path)) and value != []}
    while True:
        found = _flat(settled(_nested(kept), workspace))
        if not (wrong := [path for path, value in wanted.items() if found.get(path) != value]):
            return _nested(kept)
        first = min(map(_rank, wrong))
        kept |= {path: wanted[path] for path in wrong if _rank(path) == first}


def _without_faults(values: Mapping[str, Any]) -> Spec | None:
    left = _flat(values)
    while True:
        try:
            return load_spec(_nested(left))
        except InputError as error:
            key = str(error).partition(":")[0]
        in_table = [path for path in left if path[0] == key.partition(".")[0] and path[-1] != "name"]
        if not (faulty := [path for path in left if _dotted(path) == key] or in_table):
            return None
        left = {path: value for path, value in left.items() if path not in faulty}


def _rank(path: _Path) -> int:
    return next(rank for rank, pattern in enumerate(_ORDER) if re.fullmatch(pattern, _dotted(path)))


def _dotted(path: _Path) -> str:
    return ".".join(map(str, path))


def _flat(values: Mapping[str, Any]) -> dict[_Path, Any]:
    """Each compared method is a table too."""
    found: dict[_Path, Any] = {}
    for name, table in values.items():
        found |= {(name, key): value for key, value in table.items()} if isinstance(table, dict) else {(name,): table}
    if found.get(("compare", "methods")):
        for number, method in enumerate(found.pop(("compare", "methods"))):
            found |= {("compare", "methods", number, key): value for key, value in method.items()}
    return found


def _nested(flat: Mapping[_Path, Any]) -> Values:
    values: dict[Any, Any] = {}
    for (*tables, key), value in flat.items():
        table = values
        for name in tables:
            table = table.setdefault(name, {})
        table[key] = deepcopy(value)
    if isinstance(methods := values.get("compare", {}).get("methods"), dict):
        values["compare"]["methods"] = [methods[number] for number in sorted(methods)]
    return values
