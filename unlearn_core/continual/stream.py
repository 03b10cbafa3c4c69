"""The tasks in their order, and where in it a learner stands."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unlearn_core.data.dataset import Rows
from unlearn_core.geometry.adversarial import Limits
from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Examples

Classes = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Stream:
    examples: Examples  # every row of the data
    labels: Rows
    limits: Limits
    classes: int
    tasks: list[Rows]

    @property
    def device(self) -> torch.device:
        return self.limits[0].device

    @cached_property
    def heads(self) -> Classes:
        """[tasks, classes]. A class with no row, such as a forgotten one, is in no task and stays a future one."""
        return np.array([self.counts(rows) > 0 for rows in self.tasks])

    def counts(self, rows: Rows) -> Rows:
        return np.bincount(self.labels[rows], minlength=self.classes)

    def past(self, task: int) -> Classes:
        return np.asarray(self.heads[:task].any(0))

    def fetch(self, rows: Rows) -> tuple[Tensor, Tensor]:
        return self.examples.fetch(torch.as_tensor(rows, device=CPU))


@dataclass(frozen=True, eq=False)
class StreamPosition:
    """One joined batch: the task's own images, then those replayed for their labels, then those for their logits."""

    task: int
    rows: Rows
    labelled: Rows  # slots of the memory
    remembered: Rows
    inputs: Tensor
    labels: Tensor

    def split(self, values: Tensor) -> tuple[Tensor, ...]:
        return tuple(values.split([len(self.rows), len(self.labelled), len(self.remembered)]))
