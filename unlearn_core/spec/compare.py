"""The `[compare]` table: which methods meet, and on what terms."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field, SerializeAsAny, field_validator

from unlearn_core.errors import InputError, suggest
from unlearn_core.spec.base import Section
from unlearn_core.spec.method_settings import DescentSettings, MethodSettings, StoppingSettings
from unlearn_core.spec.methods import parse_method

Terms = Literal["own", "budget", "matched"]
TERMS: dict[Terms, str] = {"own": "Own settings", "budget": "Fixed budget", "matched": "Matched forgetting"}
Vary = Literal["everything", "request", "method"]
_MOST_METHODS = 100


class CompareSpec(Section):
    methods: list[SerializeAsAny[MethodSettings]] = Field(
        default_factory=lambda: [parse_method({"name": name}) for name in ("cupid", "saul", "gradient-ascent")],
        description="The methods to compare, each as a name or as a table with a name and settings. On text, the "
        "default is `auto`, `saul`, `npo` and `gradient-difference`. A repair compares `auto` with its rivals.",
    )
    terms: list[Terms] = Field(
        default_factory=lambda: list(TERMS),
        description="The conditions that each method runs under. `own`: its own settings. `budget`: the same steps "
        "and learning rate for all. `matched`: its own rate, stopped at the same forgetting.",
    )
    seeds: int = Field(
        2,
        ge=1,
        le=100,
        title="Seeds",
        description="How many seeds each method runs on. They count up from the run's seed.",
    )
    vary: Literal["auto", "everything", "request", "method"] = Field(
        "auto",
        title="Each seed varies",
        description="What changes from one seed to the next. `everything`: also the splits and the original. "
        "`request`: a random request, its retrained models and the method's random choices. `method`: only those "
        "choices. `auto`: as much as your checkpoints allow.",
    )
    trials: int = Field(
        0,
        ge=0,
        le=1000,
        title="Tuning trials for each",
        description="If above 0, every method is first tuned on validation data with this many trials, on a separate "
        "seed.",
    )
    budget_steps: int | None = Field(
        None,
        ge=1,
        le=1_000_000,
        title="Steps in the fixed budget",
        description="The steps of every method under the fixed budget. If unset, it is one pass over the forgotten "
        "data.",
    )
    budget_rate: float = Field(
        1e-4,
        gt=0,
        title="Rate in the fixed budget",
        description="The learning rate of every method under the fixed budget.",
    )
    matched_accuracy: float = Field(
        0.05,
        ge=0,
        le=1,
        title="Matched accuracy",
        description="Under matched forgetting, every method stops when a forgotten class has fallen to this accuracy. "
        "Samples are matched at the loss of unseen data instead.",
    )

    @field_validator("methods", mode="plain")
    @classmethod
    def _each_a_name_or_a_table(cls, value: object) -> list[MethodSettings]:
        entries = value if isinstance(value, list | tuple) else [value]
        if not 0 < len(entries) <= _MOST_METHODS:
            raise InputError(f"compare.methods: should list 1 to {_MOST_METHODS} methods.")
        tables = (entry if isinstance(entry, Mapping) else {"name": entry} for entry in entries)
        methods = [parse_method(table, f"compare.methods[{number}].") for number, table in enumerate(tables)]
        by_label = {method.label(): method for method in methods}
        if clash := [method.label() for method in methods if dict(method) != dict(by_label[method.label()])]:
            raise InputError(f"compare.methods: two are called '{clash[0]}'. Give each its own `called`.")
        return list(by_label.values())

    @field_validator("terms", mode="before")
    @classmethod
    def _known_terms(cls, value: object) -> list[object]:
        entries = list(value) if isinstance(value, list | tuple) else [value]
        for entry in entries or [""]:
            if entry not in list(TERMS):
                raise InputError(f"compare.terms: {entry!r} is not known. {suggest(entry, TERMS)}")
        return list(dict.fromkeys(entries))

    def settings_under(self, terms: Terms, method: MethodSettings, forget_count: int) -> MethodSettings:
        """A method that the terms do not apply to keeps its own settings."""
        changes: dict[str, object] = {}
        if terms == "budget" and isinstance(method, DescentSettings):
            steps = self.budget_steps or -(-forget_count // method.batch_size)
            changes = {"stop": "budget", "steps": steps, "epochs": None, "learning_rate": self.budget_rate}
        elif terms == "matched" and isinstance(method, StoppingSettings):
            changes = {"stop": "forgotten", "stop_accuracy": self.matched_accuracy, **method.when_matched}
        return method.model_copy(update=changes)
