"""`unlearn-lab prepare`: every run that the lessons show, computed beforehand."""

import sys
import time
from contextlib import redirect_stdout
from functools import partial

from unlearn_core.api.running import run_here
from unlearn_core.cli.output import follow
from unlearn_core.cli.text import printable
from unlearn_core.errors import InputError, LabError, RunError
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.home import Store
from unlearn_core.store.requests import LESSONS, request_key
from unlearn_core.store.result import Result
from unlearn_core.teaching.classroom.sharing import latest_run
from unlearn_core.teaching.lessons.lesson import Lesson, step_result
from unlearn_core.teaching.lessons.library import lesson_files, lesson_named
from unlearn_core.wording import counted, duration


def prepare_lessons(names: list[str]) -> None:
    """A lesson that fails does not hold up the others."""
    store, failures = Store(), []
    for name in names or lesson_files(store):
        start = time.monotonic()
        try:
            lesson = lesson_named(name, store)
            computed = _prepare(name, lesson, store)
        except LabError as error:
            print(printable(f"{name}: not ready."), flush=True)
            failures.append(error)
        else:
            cost = f"{counted(computed, 'run')} computed in {duration(time.monotonic() - start)}"
            print(printable(f"{name}: ready ({cost if computed else 'nothing to compute'})."), flush=True)
    if failures:
        kind = InputError if all(isinstance(error, InputError) for error in failures) else RunError
        raise kind("\n".join(map(str, failures)))


def _prepare(name: str, lesson: Lesson, store: Store) -> int:
    """Also draws every picture and fills in every text, so that a mistake shows now and not in the talk."""
    computed = 0
    for number, step in enumerate(lesson.steps, 1):
        for option in step.options:
            spec = lesson.spec_of(step, option)
            try:
                if (run := _finished(spec, store)) is None:
                    print(printable(f"{name}, step {number}: {option.label}"), file=sys.stderr)
                    with redirect_stdout(sys.stderr):
                        run, computed = _compute(spec, store), computed + 1
                step_result(step, option, run, store)
            except LabError as error:
                kind = InputError if isinstance(error, InputError) else RunError
                raise kind(f"{name}, step {number}, {option.label!r}: {error}") from None
    return computed


def _compute(spec: Spec, store: Store) -> Result:
    return run_here(spec, partial(store.requests.add, request_key(spec.to_dict()), LESSONS))


def _finished(spec: Spec, store: Store) -> Result | None:
    """Waits for one that the app has under way."""
    if (run := latest_run(store, spec)) and run.active:
        run = follow(store, run.id)
    return run if run and run.status == "done" else None
