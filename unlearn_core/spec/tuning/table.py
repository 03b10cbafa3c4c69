"""The `[tune]` table, with the small language of its goal: `retain_accuracy >= retrained - 0.02`, or `min seconds`."""

import math
import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from unlearn_core.errors import InputError
from unlearn_core.spec.base import Names, Section
from unlearn_core.spec.measures import Measure
from unlearn_core.wording import some_of

_NUMBER = r"\d+\.?\d*(?:e[-+]?\d+)?|\.\d+"
_REQUIREMENT = re.compile(
    rf"(?P<key>\w+)(?P<sign>[<>])=?(?:(?P<role>retrained|original)(?:(?P<how>[-+*])(?P<by>{_NUMBER}))?"
    rf"|(?P<limit>-?(?:{_NUMBER})))(?P<percent>%)?",
    re.ASCII,
)


class Requirement(NamedTuple):
    """The limit is `factor` times the role's figure, if there is a role, plus `offset`."""

    key: str
    at_most: bool
    role: str | None
    factor: float
    offset: float

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _REQUIREMENT.fullmatch("".join(text.replace("≤", "<").replace("≥", ">").replace("−", "-").split()))
        number = float(found["limit"] or found["by"] or 0) / (100 if found["percent"] else 1) if found else math.nan
        if not found or not math.isfinite(number):
            raise InputError(
                f"tune.require: {text!r} cannot be read. Write it as 'forget_accuracy <= 0.02', "
                "'retain_accuracy >= retrained - 0.02' or 'seconds <= retrained * 0.25'."
            )
        factor, offset = {"*": (number, 0.0), "-": (1.0, -number)}.get(found["how"], (1.0, number))
        return cls(found["key"], found["sign"] == "<", found["role"], factor, offset)

    def text(self) -> str:
        change = f" * {self.factor:g}" if self.factor != 1 else f" {'-+'[self.offset > 0]} {abs(self.offset):g}"
        limit = self.role + change.removesuffix(" - 0") if self.role else f"{self.offset:g}"
        return f"{self.key} {'<=' if self.at_most else '>='} {limit}"

    def words(self, measures: Mapping[str, Measure]) -> str:
        measure, theirs = measures[self.key], "the original's" if self.role == "original" else "retraining's"
        if not self.role:
            limit = f"{100 * self.offset:g}%" if measure.is_share else f"{self.offset:g}"
        elif self.offset:
            amount = f"{100 * abs(self.offset):g} points" if measure.is_share else f"{abs(self.offset):g}"
            limit = f"{theirs} {'plus' if self.offset > 0 else 'less'} {amount}"
        else:
            limit = theirs if self.factor == 1 else f"{self.factor:g} times {theirs}"
        return f"{measure.in_a_sentence} at {'most' if self.at_most else 'least'} {limit}"


class Objective(NamedTuple):
    key: str
    # Unset, whichever way is better for the measure. For most, that is toward the retrained models.
    lower: bool | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := re.fullmatch(r"(?:(min|max)\s+)?(\w+)", text.strip())):
            raise InputError(f"tune.objectives: {text!r} cannot be read. Name a measure, perhaps after min or max.")
        return cls(found[2], {"min": True, "max": False}.get(found[1]))

    def words(self, measures: Mapping[str, Measure]) -> str:
        if self.key == "seconds" and self.lower is not False:
            return "the least time"
        way = {True: "lowest", False: "highest", None: "least" if self.key.startswith("distance") else "best"}[
            self.lower
        ]
        return f"the {way} {measures[self.key].in_a_sentence}"


Value = bool | int | float | str
Search = Literal["goal", "front", "grid", "random", "list"]
SEARCHES: dict[Search, str] = {
    "goal": "Toward a goal",
    "front": "The front",
    "grid": "A grid",
    "random": "At random",
    "list": "A fixed list",
}
MOST_TRIALS, MOST_OBJECTIVES = 2000, 4


class Range(Section):
    """What is left unset comes from the setting's own value and limits."""

    low: float | None = None
    high: float | None = None
    log: bool | None = None


class TuneSpec(Section):
    of: str = Field("unlearn", description="The kind of run that is tuned.")
    search: Search = Field(
        "goal",
        title="Search",
        description="`goal` optimises one objective with Optuna's TPE. `front` finds the Pareto front of two to four "
        "objectives. `grid` covers one or two settings. `random` is best for importances. `list` tries only the given "
        "points.",
    )
    trials: int = Field(
        30,
        ge=1,
        le=MOST_TRIALS,
        title="Trials",
        description="The number of trials. A grid takes every value of a list, and shares the remaining trials among "
        "its ranges, with at least two points each.",
    )
    space: dict[str, Range | list[Value]] = Field(
        {},
        description="The settings to vary. Give each a list of values, or a range with any of `low`, `high` and "
        "`log`. A list of names is also accepted. If unset, the usual settings are varied.",
    )
    points: list[dict[str, Value]] = Field(
        [],
        max_length=MOST_TRIALS,
        description="Tables of settings that are tried first. The spec's own settings come next, if they lie in the "
        "space.",
    )
    require: Names = Field(
        [],
        description="The conditions that a trial must meet. Each has a measure, `<=` or `>=`, and a bound. The bound "
        "is a number (`2%` is 0.02), or `original` or `retrained` with `+`, `-` or `*` and a number.",
    )
    objectives: Names = Field(
        [], description="The measures to optimise. Each may follow `min` or `max`. If unset, the usual goal is used."
    )
    seeds: int = Field(
        1, ge=1, le=20, title="Seeds for each trial", description="A trial's figures are the mean over this many seeds."
    )
    classes: Names = Field(
        [], description="Each trial forgets each of these classes in turn, in place of the request, and takes the mean."
    )
    prune: bool | None = Field(
        None, description="Whether to stop hopeless trials early. If unset, the searches `goal` and `front` do."
    )
    confirm: int = Field(
        2,
        ge=0,
        le=20,
        title="Confirming runs",
        description="The number of full runs of the chosen settings, on test data and on seeds that no trial used.",
    )

    @field_validator("space", mode="before")
    @classmethod
    def _ranges_or_lists(cls, space: object) -> dict[str, Range | list[Value]]:
        names = [space] if isinstance(space, str) else space
        if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
            return {name: Range() for name in names}
        if not isinstance(space, Mapping):
            raise InputError(f"tune.space: should be a table, or a list of settings' names, not {space!r}.")
        return {name: _range_or_list(given, f"tune.space.{name}") for name, given in space.items()}

    @field_validator("points", mode="before")
    @classmethod
    def _tables_of_values(cls, points: object) -> object:
        if not isinstance(points, list | tuple) or not all(isinstance(point, Mapping) for point in points):
            raise InputError("tune.points: should be a list of tables, such as [{learning_rate = 1e-4}].")
        return [{name: _value(value, f"tune.points.{name}") for name, value in point.items()} for point in points]

    @model_validator(mode="after")
    def _suits_its_search(self) -> Self:
        self.requirements()
        count = len({aim.key for aim in self.aims()})
        if count < len(self.objectives):
            raise InputError("tune.objectives: names a measure twice.")
        if self.search == "goal" and count > 1:
            raise InputError("tune.objectives: a goal has one. Put the others in tune.require, or search the 'front'.")
        if count > MOST_OBJECTIVES or (self.search == "front" and count == 1):
            raise InputError(f"tune.objectives: a front has 2 to {MOST_OBJECTIVES}.")
        if self.search == "list" and not any(self.points):
            raise InputError("tune.points: a list of trials needs some, such as [{learning_rate = 1e-4}].")
        if self.search == "grid" and not 1 <= len(self.space) <= 2:
            raise InputError("tune.space: a grid is over one or two settings. Name them, such as ['learning_rate'].")
        return self

    def requirements(self) -> list[Requirement]:
        return list(map(Requirement.parse, self.require))

    def aims(self) -> list[Objective]:
        return list(map(Objective.parse, self.objectives))

    def measured(self) -> list[str]:
        """The keys that the goal names."""
        return list(dict.fromkeys([*(each.key for each in self.requirements()), *(aim.key for aim in self.aims())]))

    def front_aims(self) -> list[Objective]:
        """Two or more. With one objective, the front shows what it costs in the requirements, or else in time."""
        aims = self.aims()
        if len(aims) > 1:
            return aims
        others = {
            each.key: Objective(each.key, each.at_most) for each in self.requirements() if each.key != aims[0].key
        }
        return [*(others.values() or [Objective("seconds")] * (aims[0].key != "seconds")), *aims]

    def prunes(self) -> bool:
        return self.search in ("goal", "front") if self.prune is None else self.prune

    def goal_words(self, measures: Mapping[str, Measure]) -> str:
        needs = " and ".join(each.words(measures) for each in self.requirements())
        *first, last = (aim.words(measures) for aim in self.aims())
        words = ", then ".join(filter(None, [needs, f"a balance of {', '.join(first)} and {last}" if first else last]))
        cases = f" Trials forget each of these in turn: {some_of(self.classes)}." * bool(self.classes)
        return f"{words[0].upper()}{words[1:]}.{cases}"


def _range_or_list(given: Any, key: str) -> Range | list[Value]:
    if isinstance(given, Mapping):
        return Range.parse(given, f"{key}.")
    values = [_value(value, key) for value in (given if isinstance(given, list | tuple) else [given])]
    if not 0 < len(values) <= MOST_TRIALS:
        raise InputError(f"{key}: should list 1 to {MOST_TRIALS:,} values, or be a range: {{low = 1, high = 9}}.")
    return list(dict.fromkeys(values))


def _value(value: object, key: str) -> Value:
    if not isinstance(value, Value) or (isinstance(value, float) and not abs(value) < float("inf")):
        raise InputError(f"{key}: should be a number, a word, true or false, not {value!r}.")
    return value
