"""The small language of a study's goal: `retain_accuracy >= retrained - 0.02`, or `min seconds`."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple, Self

from unlearn_core.errors import InputError
from unlearn_core.spec.measures import Measure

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
