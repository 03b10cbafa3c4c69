"""The settings that a study may vary, and their ranges, from the spec's own typed fields."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from unlearn_core.errors import InputError, suggest
from unlearn_core.spec.loading import apply_overrides
from unlearn_core.spec.method_settings import CONTROLLER_DEFAULTS
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.tuning.table import Range, TuneSpec, Value


@dataclass(frozen=True)
class Hyperparameter:
    """A setting that a study may vary."""

    key: str  # dotted
    field: FieldInfo
    value: Value | None
    is_usual: bool

    @property
    def kind(self) -> Any:
        kind = self.field.annotation
        kind = get_args(kind)[0] if get_origin(kind) in (Union, UnionType) else kind
        return get_args(kind)[0] if get_origin(kind) is Annotated else kind

    @property
    def choices(self) -> list[Value] | None:
        """Return the allowed values, or None for a number or for free text."""
        return (
            [False, True]
            if self.kind is bool
            else list(get_args(self.kind))
            if get_origin(self.kind) is Literal
            else None
        )

    def usual_range(self) -> Range:
        """Around its value and within its limits. A share of some size gets all of its range."""
        limits = {name: getattr(rule, name) for rule in self.field.metadata for name in _LIMITS if hasattr(rule, name)}
        least, most = limits.get("ge", 0), limits.get("le", limits.get("lt", math.inf))
        if not isinstance(self.value, int | float) or self.value <= 0:
            return Range(low=limits.get("ge"), high=most if most <= 1 else None)
        if self.kind is float and most <= 1 and self.value >= 0.2:
            return Range(low=limits.get("ge", 0.05), high=most if "le" in limits else 0.999 * most, log=False)
        factor = 10 if self.kind is float else 4
        low, high = max(least, self.value / factor), min(most, self.value * factor)
        low = max(low, 1.01 * limits.get("gt", 0), 1 if self.kind is int else 0)
        return Range(low=self.rounded(low), high=self.rounded(high), log=True)

    def rounded(self, number: float) -> int | float:
        return round(number) if self.kind is int else float(f"{number:.3g}")


_LIMITS = ("gt", "ge", "lt", "le")


def hyperparameters_of(subject: Spec) -> dict[str, Hyperparameter]:
    """The settings that a study of the run `subject` may vary, by their names without the table."""
    found = {}
    for key, is_usual in subject.base_schema.tunable_keys(subject).items():
        table, name = key.split(".")
        section = getattr(subject, table)
        found[name] = Hyperparameter(key, type(section).model_fields[name], getattr(section, name), is_usual)
    return found


def settled_space(tune: TuneSpec, subject: Spec) -> dict[str, Range | list[Value]]:
    """Complete every range, and check that each of its ends is a value that the setting takes."""
    hyperparameters = hyperparameters_of(subject)
    listed = dict.fromkeys(name for point in tune.points for name in point)
    for key, names in (("tune.space", tune.space), ("tune.points", listed)):
        for name in names:
            if name not in hyperparameters:
                remedy = suggest(name, hyperparameters) if hyperparameters else "It has none."
                raise InputError(f"{key}: '{name}' is not a setting that this study can vary. {remedy}")
    for point in tune.points:
        _check(subject, point, "tune.points")
    if tune.search == "list":
        return {name: list(dict.fromkeys(point[name] for point in tune.points if name in point)) for name in listed}
    given = tune.space or {name: Range() for name, hyperparameter in hyperparameters.items() if hyperparameter.is_usual}
    if not given:
        remedy = (
            f"Name some in tune.space: {', '.join(hyperparameters)}" if hyperparameters else "Choose another method"
        )
        raise InputError(f"tune.space: {subject.method.name} has no setting that is usually tuned. {remedy}.")
    space = {
        name: each if isinstance(each, list) else _complete(name, each, hyperparameters[name])
        for name, each in given.items()
    }
    for name, each in space.items():
        for value in (
            each if isinstance(each, list) else [_typed(hyperparameters[name], end) for end in (each.low, each.high)]
        ):
            _check(subject, {name: value}, f"tune.space.{name}")
    return space


def with_settings(subject: Spec, settings: Mapping[str, Value]) -> Spec:
    """A trial without the controller has none of the controller's settings."""
    hyperparameters, idle = (
        hyperparameters_of(subject),
        CONTROLLER_DEFAULTS if settings.get("controller") is False else {},
    )
    changes = {hyperparameters[name].key: value for name, value in settings.items() if name not in idle}
    return Spec.parse(apply_overrides(subject.to_dict(), changes))


def _typed(hyperparameter: Hyperparameter, end: Any) -> Any:
    return int(end) if hyperparameter.kind is int and end == int(end) else end


def _complete(name: str, given: Range, hyperparameter: Hyperparameter) -> Range | list[Value]:
    key = f"tune.space.{name}"
    if hyperparameter.kind not in (int, float):
        if hyperparameter.choices is None or given != Range():
            raise InputError(f"{key}: is not a number, so it has no range. List its values.")
        return hyperparameter.choices
    usual = hyperparameter.usual_range()
    low, high = (usual.low if given.low is None else given.low), (usual.high if given.high is None else given.high)
    if low is None or high is None:
        raise InputError(f"{key}: is unset or 0, so no range lies around it. Give one: {{low = ..., high = ...}}.")
    if low >= high:
        raise InputError(f"{key}: low ({low:g}) should be less than high ({high:g}).")
    if given.log and low <= 0:
        raise InputError(f"{key}: a log scale needs a low above 0.")
    is_log = low > 0 and (high >= 10 * low if usual.log is None else usual.log) if given.log is None else given.log
    return Range(low=low, high=high, log=is_log)


def _check(subject: Spec, settings: Mapping[str, Value], key: str) -> None:
    """Only against each field's own limits: two settings that do not go together make a failed trial."""
    hyperparameters = hyperparameters_of(subject)
    for name, value in settings.items():
        field = hyperparameters[name].field
        kind: Any = Annotated[field.annotation, field]
        try:
            TypeAdapter(kind).validate_python(value, strict=True)
        except ValidationError as error:
            cause = error.errors()[0]["msg"].replace("Input should", "should")
            raise InputError(f"{key}: {name} {cause}, not {value!r}.") from None
