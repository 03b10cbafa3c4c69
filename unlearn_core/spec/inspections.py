"""What a screen can ask to have worked out about a run, after it has ended."""

import hashlib
from typing import ClassVar, Literal

from pydantic import Field

from unlearn_core.spec.base import Section

Role = Literal["original", "unlearned", "retrained"]
ROLES: tuple[Role, ...] = ("original", "unlearned", "retrained")
View = Literal["models", "random", "cupid", "hessian", "samples"]
AttributionMethod = Literal["Integrated Gradients", "Grad-CAM", "Occlusion"]
AuditViewName = Literal["relearning", "representations", "robustness"]
# The tables that each consists of.
AUDIT_VIEWS: dict[AuditViewName, tuple[str, ...]] = {
    "relearning": ("relearning",),
    "representations": ("probe", "cka", "embeddings"),
    "robustness": ("pgd", "backgrounds"),
}

GRID = 25
# Each of these grids is complete before the next one starts.
STRIDES = (4, 2, 1)


class Inspection(Section):
    # Raise it when a change alters the result, or stored ones will be shown.
    version: ClassVar[int] = 1

    def file_name(self) -> str:
        digest = hashlib.sha256(f"{self.version}/{self.model_dump_json()}".encode()).hexdigest()
        return f"{type(self).__name__.lower()}-{digest[:16]}"


class Surface(Inspection):
    view: View
    centre: Role = "original"
    direction: Literal[0, 1] | None = None  # a slice along one of the two, or the whole plane
    zoom: float = Field(1.0, gt=0)
    seed: int = 0  # of random directions
    curvature_of: Literal["forget", "retain"] = "forget"
    sample: str | None = None  # whose gradient and loss the view `samples` takes
    samples: int = Field(256, ge=1)  # the most behind each loss


class Attribution(Inspection):
    method: AttributionMethod
    roles: list[Role]
    ids: list[str]


class AuditView(Inspection):
    view: AuditViewName


Question = Literal["labels", "wrong", "like"]


class Mistakes(Inspection):
    """The original's wrong answers on the test data and on `evaluation.sets`."""


class Suspicion(Inspection):
    """`ids` are the wrongly answered samples, or the known bad ones. A sample of a set is `SET:ID`."""

    question: Question = "labels"
    ids: list[str] = Field([])
