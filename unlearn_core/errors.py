"""Errors whose message is written for the user, and is shown without a traceback."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from unlearn_core.wording import some_of


class LabError(Exception):
    pass


class InputError(LabError, ValueError):
    """A spec, a file or an argument is wrong. The command line exits with 2."""


class Ambiguous(InputError):
    """Input can be read in several ways. Setting `key` to one of `choices` settles it, so a screen can ask.

    `labels` are what a menu shows for some of the choices.
    """

    def __init__(self, key: str, cause: str, choices: Iterable[str], labels: Mapping[str, str] | None = None) -> None:
        self.key, self.cause, self.choices, self.labels = key, cause, list(choices), dict(labels or {})
        listed = some_of([choice or "''" for choice in self.choices], 25)
        super().__init__(f"{key}: {cause} Set {key} to one of: {listed}.")


class RunError(LabError, RuntimeError):
    """Valid work could not be finished. The command line exits with 1."""


class DamagedRun(RunError):
    """A stored run's record, or one of its files, cannot be read."""

    def __init__(self, run_id: str, cause: str) -> None:
        self.run_id, self.cause = run_id, cause
        super().__init__(
            f"Run {run_id} is damaged: {cause}. Other runs are not affected. Restore it from a backup, or delete it, "
            f"on the Storage screen or with `unlearn-lab delete {run_id} --yes`, and run or import it again."
        )


class Cancelled(Exception):
    """Raised inside a run to unwind it when the user cancels."""


def suggest(wrong: object, valid: Iterable[object]) -> str:
    """A sentence with the valid name nearest to `wrong`, followed by the choices."""
    names = list(map(str, valid))
    by_folded = {name.casefold(): name for name in names}
    folded = str(wrong).casefold()
    nearest = get_close_matches(folded, by_folded, n=1) or [name for name in by_folded if folded and folded in name]
    choices = f"Choose from: {', '.join(names[:25])}{', ...' if len(names) > 25 else ''}."
    return f"Did you mean '{by_folded[nearest[0]]}'? {choices}" if nearest else choices
