"""A study's trials, kept whole after each one, so that it can go on from any interruption."""

from typing import Literal

from pydantic import BaseModel

from unlearn_core.spec.measures import Metrics
from unlearn_core.spec.tuning.table import Value
from unlearn_core.store.files import Folder

TRIALS_FILE = "trials.json"
State = Literal["complete", "pruned", "failed"]


class TrialMetrics(BaseModel):
    """A model's figures, beside those that it is held against."""

    metrics: Metrics = {}
    original: Metrics = {}
    references: list[Metrics] = []

    def of_role(self, role: str, key: str) -> float | None:
        """The retrained models' is their mean."""
        values = self._values(self.references if role == "retrained" else [self.original], key)
        return sum(values) / len(values) if values else None

    def band(self, key: str) -> tuple[float, float] | None:
        values = self._values(self.references, key)
        return (min(values), max(values)) if values else None

    def _values(self, entries: list[Metrics], key: str) -> list[float]:
        return [value for entry in entries if (value := entry.get(key)) is not None]


class Trial(TrialMetrics):
    number: int  # from 1
    settings: dict[str, Value]
    state: State
    reason: str = ""  # why it was pruned, or how it failed


class Trials(BaseModel):
    # Digests of the data, checkpoints and plug-ins that the trials were run on, and of the models trained from those.
    ground: str = ""
    models: str = ""
    trials: list[Trial] = []


def read_trials(files: Folder) -> Trials:
    path = files.path / TRIALS_FILE
    with files.reading(path):
        return Trials.model_validate_json(files.read_bytes(path)) if path.exists() else Trials()


def write_trials(files: Folder, trials: Trials) -> None:
    files.write_text(TRIALS_FILE, trials.model_dump_json())
