"""Sets of examples that hand out batches on a device, wherever the examples themselves are kept."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unlearn_core.models.bundle import ModelInputs, mapped
from unlearn_core.models.devices import CPU, is_out_of_memory, sent


class Batch(NamedTuple):
    inputs: ModelInputs
    labels: Tensor
    positions: Tensor  # within the set that it came from, on the CPU


@dataclass(frozen=True, eq=False)
class Examples:
    """Order and sampling are decided on the CPU, so that one seed gives the same batches on every device."""

    fetch: Callable[[Tensor], tuple[ModelInputs, Tensor]]
    rows: Tensor

    def __len__(self) -> int:
        return len(self.rows)

    def subset(self, positions: Tensor | NDArray[np.int64]) -> "Examples":
        return Examples(self.fetch, self.rows[torch.as_tensor(positions, device=CPU)])

    def __add__(self, other: "Examples") -> "Examples":
        """Both must be subsets of one set."""
        assert other.fetch is self.fetch
        return Examples(self.fetch, torch.cat([self.rows, other.rows]))

    def with_copies(self, positions: NDArray[np.int64], labels: NDArray[np.int64]) -> "Examples":
        """These examples, followed by copies of some of them with other labels."""
        if not len(positions):
            return self
        rows = (self + self.subset(positions)).rows
        given = torch.as_tensor(np.concatenate([np.full(len(self), -1), labels]), device=CPU)

        def fetch(places: Tensor) -> tuple[ModelInputs, Tensor]:
            inputs, own = self.fetch(rows[places])
            new = sent(given[places], own.device)
            return inputs, torch.where(new < 0, own, new)

        return Examples(fetch, torch.arange(len(rows), device=CPU))

    def sample(self, most: int, generator: torch.Generator) -> "Examples":
        """A random subset, or the whole set if it is no larger than `most`."""
        return self if len(self) <= most else self.subset(self._shuffled(generator)[:most])

    def like(self, weight: Tensor) -> "Examples":
        """The same examples, served on the device and in the precision of `weight`."""

        def placed(part: Tensor) -> Tensor:
            # MPS has no float64, so the precision drops before a move, and rises after it.
            if part.is_floating_point() and part.itemsize > weight.itemsize:
                part = part.to(weight.dtype)
            return sent(part, weight.device).to(weight.dtype if part.is_floating_point() else part.dtype)

        def fetch(rows: Tensor) -> tuple[ModelInputs, Tensor]:
            inputs, labels = self.fetch(rows)
            return mapped(inputs, placed), placed(labels)

        return Examples(fetch, self.rows)

    def first_inputs(self) -> ModelInputs:
        """Those of two examples, to try a model on."""
        return self.fetch(self.rows[:2])[0]

    def held(self) -> "Examples":
        """Fetched once, for many passes in order."""
        inputs, labels = self.fetch(self.rows)

        def fetch(rows: Tensor) -> tuple[Tensor, Tensor]:
            if bool((rows.diff() == 1).all()):  # far faster than indexing
                run = slice(int(rows[0]), int(rows[-1]) + 1)
                return inputs[run].clone(), labels[run]  # a first layer may work in place
            return self.fetch(self.rows[rows])

        return Examples(fetch, torch.arange(len(self), device=CPU))

    def batch_count(self, size: int) -> int:
        return -(-len(self) // size)

    def batches(self, size: int, generator: torch.Generator | None = None) -> Iterator[Batch]:
        """One pass, shuffled if given a generator. Batches are of nearly equal size: a tiny last one is all noise."""
        for positions in self.positions(size, generator):
            yield self.at(positions)

    def endless(self, size: int, generator: torch.Generator) -> Iterator[Batch]:
        """Shuffled batches, pass after pass."""
        while True:
            yield from self.batches(size, generator)

    def positions(self, size: int, generator: torch.Generator | None = None) -> tuple[Tensor, ...]:
        if not len(self):
            return ()
        order = self._shuffled(generator) if generator else torch.arange(len(self), device=CPU)
        return order.tensor_split(self.batch_count(size))

    def at(self, positions: Tensor) -> Batch:
        return Batch(*self.fetch(self.rows[positions]), positions)

    def _shuffled(self, generator: torch.Generator) -> Tensor:
        return torch.randperm(len(self), generator=generator, device=CPU)


Outcome = TypeVar("Outcome")


def in_chunks(examples: Examples, size: int, work: Callable[[Batch], Outcome]) -> Iterator[Outcome]:
    """`work` on each batch, in order. When the device runs out of memory, it goes on with batches half as large.

    So `work` must leave nothing behind until it returns.
    """
    waiting = deque(examples.positions(size))
    while waiting:
        try:
            outcome = work(examples.at(waiting[0]))
        except (RuntimeError, MemoryError) as error:
            if len(waiting[0]) == 1 or not is_out_of_memory(error):
                raise
            waiting = deque(torch.cat(list(waiting)).split(len(waiting[0]) // 2))
        else:
            waiting.popleft()
            yield outcome
