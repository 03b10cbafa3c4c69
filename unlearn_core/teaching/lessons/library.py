"""Finding and reading the lessons and the glossary, and queueing the lessons' runs."""

import re
import tomllib
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from unlearn_core.errors import InputError, suggest
from unlearn_core.paths import ASSETS
from unlearn_core.spec.loading import parse_toml, presets
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.home import Store
from unlearn_core.store.requests import LESSONS
from unlearn_core.store.runs import Launch
from unlearn_core.teaching.classroom.sharing import shared_run
from unlearn_core.teaching.lessons.lesson import Lesson
from unlearn_core.worker.processes import job_variables

MOST_BYTES = 200_000
# Orders the files, and is no part of a lesson's address.
_NUMBER = re.compile(r"^\d+[-_ ]+(?=.)")


class Term(NamedTuple):
    name: str
    topic: str
    meaning: str


def lesson_files(store: Store) -> dict[str, Path]:
    """Find the lessons, by name. One in the home folder replaces a built-in one of the same name."""
    folders = (ASSETS / "lessons", store.home / "lessons")
    paths = (path for folder in folders for path in sorted(folder.glob("[!.]*.toml")))
    return {_NUMBER.sub("", path.stem): path for path in paths}


def lesson_named(name: str, store: Store) -> Lesson:
    files = lesson_files(store)
    if name not in files:
        raise InputError(f"There is no lesson '{name[:80]}'. {suggest(name, files)}")
    try:
        about = files[name].stat()
        if about.st_size > MOST_BYTES:
            raise InputError(f"is larger than the {MOST_BYTES // 1000} kB that a lesson can be.")
        return _read(files[name], about.st_mtime_ns)
    except OSError as error:
        raise InputError(f"The lesson {files[name].name} cannot be read: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"The lesson {files[name].name} {error}") from None


@cache
def glossary() -> dict[str, Term]:
    topics = tomllib.loads((ASSETS / "glossary.toml").read_text(encoding="utf-8"))
    return {name: Term(name, topic, meaning) for topic, terms in topics.items() for name, meaning in terms.items()}


@lru_cache(maxsize=64)
def _read(path: Path, version: int) -> Lesson:
    try:
        values = parse_toml(path.read_text(encoding="utf-8-sig"), "is a file that")
        _find_spec_files(values, path.parent)
        lesson = Lesson.model_validate(values)
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"is not valid TOML: {error}.") from None
    except ValidationError as error:
        raise InputError("\n".join(["has mistakes:", *map(_mistake, error.errors())])) from None
    for term in lesson.terms:
        if term not in glossary():
            raise InputError(f"names the term {term!r}, which the glossary lacks. {suggest(term, glossary())}")
    for number, step in enumerate(lesson.steps, 1):
        for option in step.options:
            try:
                lesson.spec_of(step, option)
            except InputError as error:
                raise InputError(f"has a wrong run in step {number}, for {option.label!r}: {error}") from None
    return lesson


def _find_spec_files(values: dict[str, Any], folder: Path) -> None:
    """A spec file is looked for beside the lesson, wherever the app was started."""
    steps = values.get("steps")
    for table in (values, *(steps if isinstance(steps, list) else ())):
        if isinstance(table, dict) and isinstance(name := table.get("preset"), str):
            table["preset"] = str(folder / name) if name not in presets() and name.endswith(".toml") else name


def _mistake(detail: Any) -> str:
    place = " ".join(str(part + 1) if isinstance(part, int) else part for part in detail["loc"])
    known = {"missing": "is missing", "extra_forbidden": "is no key of a lesson"}
    return f"{place}: {known.get(detail['type']) or detail['msg'].removeprefix('Value error, ').rstrip('.')}."


def queue(store: Store, specs: Iterable[Spec], plugins: Sequence[str] = ()) -> None:
    """Queue the specs that are neither finished nor under way."""
    for spec in specs:
        shared_run(store, spec, Launch(job_variables(), list(plugins), asker=LESSONS))
