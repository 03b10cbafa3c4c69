"""Where a command's answer goes: to the terminal, as text or JSON, or to a file."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from unlearn_core.cli.text import printable, result_text
from unlearn_core.errors import InputError
from unlearn_core.store.files import replacing
from unlearn_core.store.result import Result


def print_json(values: object) -> None:
    """In ASCII, which survives any console's encoding."""
    print(json.dumps(values, indent=2))


def print_either(as_json: bool, values: object, lines: Iterable[str]) -> None:
    print_json(values) if as_json else print("\n".join(map(printable, lines)))


def print_result(result: Result, as_json: bool) -> None:
    print_json(json.loads(result.model_dump_json())) if as_json else print(result_text(result))


@contextmanager
def writing_out(out: Path) -> Iterator[IO[bytes]]:
    """The file appears whole or not at all."""
    try:
        with replacing(out) as temporary, temporary.open("wb") as file:
            yield file
    except OSError as error:
        raise InputError(f"--out: {out} cannot be written: {error.strerror}.") from None
    print(f"Wrote {out}", file=sys.stderr)
