"""A lesson's file: its steps, and for each the runs that its control chooses between."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from unlearn_core.errors import suggest
from unlearn_core.lessons.pictures import PICTURES
from unlearn_core.lessons.texts import check_condition, check_text
from unlearn_core.spec.loading import apply_overrides, load_spec
from unlearn_core.spec.run_spec import Spec


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class _Changes(_Table):
    set: dict[str, Any] = {}  # as `--set` does

    @field_validator("set")
    @classmethod
    def _with_dotted_keys(cls, values: dict[str, Any]) -> dict[str, Any]:
        return dict(_dotted(values))


class Option(_Changes):
    label: str = Field(min_length=1)
    show: dict[str, str | int | float] = {}  # the picture's arguments


class Answer(_Table):
    text: str = Field(min_length=1)
    when: str  # a condition on the run. The first answer whose condition holds is the right one.
    because: str = ""  # follows the explanation, if this one is right

    _when = field_validator("when")(check_condition)
    _because = field_validator("because")(check_text)


class Step(_Changes):
    title: str = Field(min_length=1)
    preset: str | None = None  # starts afresh, without the lesson's own preset and changes
    text: str
    opening_picture: str | None = None
    question: str = Field(min_length=1)
    answers: list[Answer] = Field(min_length=2, max_length=6)
    control: str = Field(min_length=1)
    options: list[Option] = Field(min_length=2, max_length=8)  # the question is about the first
    picture: str
    explanation: str

    _explanation = field_validator("explanation")(check_text)

    @field_validator("picture", "opening_picture")
    @classmethod
    def _known_picture(cls, name: str) -> str:
        if name not in PICTURES:
            raise ValueError(f"there is no picture {name!r}. {suggest(name, PICTURES)}")
        return name

    @model_validator(mode="after")
    def _options_suit_the_picture(self) -> Self:
        for option in self.options:
            PICTURES[self.picture].check(option.show)
        return self


class Lesson(_Changes):
    title: str = Field(min_length=1)
    summary: str
    minutes: int = Field(ge=1)
    preset: str
    terms: list[str] = []  # of the glossary
    steps: list[Step] = Field(min_length=1)
    takeaway: str

    def spec_of(self, step: Step, option: Option) -> Spec:
        """In layers, so that an option which names another method starts from that one's defaults."""
        values = load_spec(step.preset or self.preset).written()
        for changes in ({} if step.preset else self.set, step.set):
            values = apply_overrides(values, changes)
        return load_spec(values, option.set)

    def specs(self) -> list[Spec]:
        """Each once, in the order in which a reader meets them."""
        every = (self.spec_of(step, option) for step in self.steps for option in step.options)
        return list({spec.to_toml(): spec for spec in every}.values())


def _dotted(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping) and value:
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
