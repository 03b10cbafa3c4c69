"""A lesson's sentences and conditions, which Jinja fills in from a run. Its sandbox keeps a file from running code."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from functools import lru_cache
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from unlearn_core.errors import InputError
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
