"""A run as Python, the command line and the screens see it."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from unlearn_core.problems.recorder import Topic
from unlearn_core.spec.kinds import KIND_SCHEMAS, KindSchema
from unlearn_core.spec.measures import SECONDS, Measure, Metrics
from unlearn_core.spec.modalities import modality_schema, reason_of
from unlearn_core.spec.stored import with_todays_defaults, with_todays_methods
from unlearn_core.store.database import FORMAT

Status = Literal["queued", "running", "done", "failed", "cancelled", "interrupted"]
ACTIVE = ("queued", "running")


class Progress(BaseModel):
    label: str
    done: int
    total: int


class Result(BaseModel):
    format: int = FORMAT
    id: str
    name: str
    kind: str
    parent: str | None
    status: Status
    created: datetime
    error: str | None
    # A plain dict, so that a stored run opens whatever becomes of the checks on new specs.
    spec: dict[str, Any]
    warnings: list[str] = []
    metrics: dict[str, Metrics] = {}
    references: list[Metrics] = []
    summary: dict[str, Any] = {}
    traces: dict[str, list[int | float | None]] = {}
    seconds: dict[str, float | None] = {}
    provenance: dict[str, Any] = {}
    progress: Progress | None = Field(None, exclude=True)

    @property
    def active(self) -> bool:
        return self.status in ACTIVE

    @property
    def modality(self) -> str:
        return modality_schema(self.spec).name

    @property
    def is_repair(self) -> bool:
        """Retrained models are then a baseline, and not the target."""
        return reason_of(self.spec) != "erasure"

    @property
    def kind_schema(self) -> KindSchema:
        """The facts about its kind, or the usual ones if that kind is not registered here."""
        return KIND_SCHEMAS.get(self.kind) or KindSchema()

    @property
    def current_spec(self) -> dict[str, Any]:
        """The stored spec with the keys that were added since, so that it compares with a new `Spec.to_dict()`."""
        return with_todays_defaults(self.spec)

    @property
    def spec_to_repeat(self) -> dict[str, Any]:
        """The stored spec in a form that can be run today."""
        return with_todays_methods(self.spec)

    @property
    def measures(self) -> dict[str, Measure]:
        return modality_schema(self.spec).measures(self.spec)

    @property
    def axes(self) -> dict[str, Measure]:
        """What a comparison can be drawn against."""
        return {**self.measures, "seconds": SECONDS}

    def language_roles(self) -> tuple[str, ...]:
        """The language models that can be asked so far."""
        return tuple(role for role in ("original", "unlearned", "retrained") if f"{role}_source" in self.provenance)

    def warnings_about(self, topic: Topic) -> list[str]:
        return list(self.provenance.get("warnings_about", {}).get(topic, []))

    @property
    def notes(self) -> list[str]:
        """Those of its warnings that only state a routine fact."""
        return [each for each in self.warnings if each in self.provenance.get("notes", ())]

    def band(self, key: str) -> tuple[float, float] | None:
        """The lowest and the highest of the retrained models on one measure."""
        values = [value for entry in self.references if (value := entry.get(key)) is not None]
        return (min(values), max(values)) if values else None
