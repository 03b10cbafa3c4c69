"""A lesson's file: its steps, the runs that each step chooses between, and what a step shows of its run.

Jinja fills in its sentences and conditions from a run. Jinja's sandbox keeps a file from running code.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Any, Self

import plotly.graph_objects as go
from jinja2 import StrictUndefined, Template, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from unlearn_core.errors import InputError, LabError, suggest
from unlearn_core.plots.figures.registry import named_figures
from unlearn_core.plots.figures.scene import Scene
from unlearn_core.spec.loading import apply_overrides, load_spec
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result
from unlearn_core.wording import duration

Escape = Callable[[object], str]
Facts = Mapping[str, Any]

FILTERS: dict[str, Callable[..., str]] = {
    "percent": lambda share, digits=0: f"{share:z.{digits}%}",
    "points": lambda change: f"{100 * change:+z.1f} points".replace("-", "−"),
    "number": lambda value, digits=2: f"{value:z,.{digits}f}".replace("-", "−"),
    "significant": lambda value, digits=2: f"{Decimal(f'{value:.{digits - 1}e}'):f}".replace("-", "−"),
    "duration": duration,
}


def check_text(text: str) -> str:
    try:
        _template(text, str)
    except TemplateSyntaxError as error:
        raise ValueError(f"line {error.lineno} cannot be filled in: {error.message}") from None
    return text


def check_condition(condition: str) -> str:
    check_text(_as_text(condition))
    return condition


def filled_in(text: str, facts: Facts, escape: Escape = str) -> str:
    """`escape` gets every value, since it may be a name from the data. The lesson's own words stay Markdown."""
    with _explaining(text):
        return _template(text, escape).render(facts).strip()


def holds(condition: str, facts: Facts) -> bool:
    with _explaining(condition):
        return bool(_template(_as_text(condition), str).render(facts))


def _as_text(condition: str) -> str:
    return f"{{% if {condition} %}}yes{{% endif %}}"


@contextmanager
def _explaining(source: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the expression is the lesson's author's, and can fail in any way
        start = " ".join(source.split())[:60]
        raise InputError(f"The lesson asks for something that this run lacks, in “{start}…”: {error}.") from None


@lru_cache(maxsize=1024)
def _template(text: str, escape: Escape) -> Template:
    environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined, finalize=escape)
    environment.filters |= FILTERS
    return environment.from_string(text)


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
        if name not in named_figures():
            raise ValueError(f"there is no picture {name!r}. {suggest(name, named_figures())}")
        return name

    @model_validator(mode="after")
    def _options_suit_the_picture(self) -> Self:
        arguments = picture_arguments(self.picture)
        for key in (key for option in self.options for key in option.show if key not in arguments):
            advice = suggest(key, arguments) if arguments else "It takes nothing."
            raise InputError(f"the picture {self.picture!r} takes no {key!r}. {advice}")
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
        """Build a step's spec in layers, so that an option with another method starts from its defaults."""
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


@dataclass(frozen=True)
class StepResult:
    figure: go.Figure
    right: int | None  # None if the run did what no answer foresaw
    explanation: str


def step_result(step: Step, option: Option, run: Result, store: Store, escape: Escape = str) -> StepResult:
    figure, seen = draw_picture(step.picture, run, store, option.show)
    facts = {
        **run.metrics,
        **{key: getattr(run, key) for key in ("summary", "seconds", "spec", "traces")},
        "picture": seen,
        "show": option.show,
        "choice": option.label,
    }
    right = next((number for number, answer in enumerate(step.answers) if holds(answer.when, facts)), None)
    texts = [step.explanation, "" if right is None else step.answers[right].because]
    return StepResult(figure, right, "\n\n".join(filled_in(text, facts, escape) for text in texts if text))


def picture_arguments(name: str) -> list[str]:
    """The keys that an option's `show` may have for that picture."""
    return list(inspect.signature(named_figures()[name]).parameters)[1:]


def draw_picture(name: str, run: Result, store: Store, show: Mapping[str, Any]) -> tuple[go.Figure, Mapping[str, Any]]:
    """A figure's first panel as a slide, and what can be read off it. Raises `InputError` if the run lacks it."""
    try:
        panel = next(named_figures()[name](Scene(run, store, brief=True), **show), None)
    except LabError:
        raise
    except (LookupError, OSError, TypeError, ValueError) as error:
        cause = "a file is missing" if isinstance(error, OSError) else f"{type(error).__name__}: {error}"
    else:
        if panel and panel.figure:
            return panel.figure, panel.values
        cause = panel.text.rstrip(".") if panel else "the run has no such result"
    raise InputError(f"The picture {name!r} cannot be drawn from run {run.id} ({cause}).")
