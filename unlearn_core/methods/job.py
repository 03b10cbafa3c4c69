"""What a method is handed, and what it hands back.

A method's file has `steps(job, preparation)`, a generator that changes `job.model` and yields after each step, and
may have `prepare(job)`, which looks at the original model and changes nothing.
"""

from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from unlearn_core.methods.goal import Goal
from unlearn_core.models.examples import Examples
from unlearn_core.models.fresh import reinitialised
from unlearn_core.models.task import Task
from unlearn_core.models.training import Augment
from unlearn_core.monitor import Monitor
from unlearn_core.spec.method_settings import MethodSettings
from unlearn_core.spec.sections import RecipeSpec
from unlearn_core.stages import Arrays

# Runs a pure computation on the original model and the request's data, or recalls it by its name and other inputs.
Stage = Callable[[str, Mapping[str, Any], Callable[[], Arrays]], Arrays]
# Each step yields what it adds to the traces, and is told whether the data is now forgotten.
Steps = Generator[Mapping[str, Tensor | float], bool, None]

S = TypeVar("S", bound=MethodSettings, covariant=True)


@dataclass(frozen=True)
class TrainingSetup:
    """How the original was trained. The defaults stand in where that is not known."""

    recipe: RecipeSpec = field(default_factory=RecipeSpec)
    augment: Augment | None = None
    new_model: Callable[[nn.Module, int], nn.Module] = reinitialised  # one like it as training would start, by seed
    is_known: bool = False
    # Tensors that `new_model` can only copy from the original, although they may hold what it learnt.
    carried_over: tuple[str, ...] = ()


class Added(NamedTuple):
    """Retained samples that a method took for bad, and left out as well."""

    positions: NDArray[Any]
    scores: NDArray[Any]


@dataclass
class Notes:
    """What a method may say of its own work."""

    exact: bool = False  # nothing of the original is left in the model
    account: str | None = None  # what it did, if it chose that itself
    warnings: list[str] = field(default_factory=list)
    added: Added | None = None  # None unless it searched


@dataclass(frozen=True)
class Job(Generic[S]):
    model: nn.Module
    task: Task
    settings: S
    forget: Examples
    retain: Examples  # empty unless the method declares that it needs it
    validation: Examples  # unseen data like the retained data; it may be empty
    training_setup: TrainingSetup
    retrain: Callable[[int], Arrays] | None  # only if declared: from a seed to the weights that the recipe gives
    read_checkpoint: Callable[[str], Arrays] | None  # likewise: from a path to weights that fit the model
    goal: Goal
    seed: int
    generator: torch.Generator
    stage: Stage
    monitor: Monitor
    notes: Notes = field(default_factory=Notes)


@dataclass(frozen=True)
class Preparation:
    # Named parts of the forget set, by position. Each is traced, and must be forgotten before the stop rule fires.
    parts: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    # Columns with a value for each forget sample, and arrays with one for each weight. Both are stored with the run.
    samples: Arrays = field(default_factory=dict)
    saliency: Arrays = field(default_factory=dict)
    # Whatever else the steps need.
    arrays: Arrays = field(default_factory=dict)
