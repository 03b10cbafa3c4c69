"""Sets of examples that hand out batches on a device, wherever the examples themselves are kept."""

from collections import deque
from collections.abc import Callable, Iterator, Sized
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset, IterableDataset, default_collate

from unlearn_core.errors import InputError
from unlearn_core.models.devices import CPU, is_out_of_memory, sent

UserData = tuple[Tensor, Tensor] | Dataset[Any]


class Batch(NamedTuple):
    inputs: Tensor
    labels: Tensor
    positions: Tensor  # within the set that it came from, on the CPU


@dataclass(frozen=True, eq=False)
class Examples:
    """Order and sampling are decided on the CPU, so that one seed gives the same batches on every device."""

    fetch: Callable[[Tensor], tuple[Tensor, Tensor]]
    rows: Tensor

    def __len__(self) -> int:
        return len(self.rows)

    def subset(self, positions: Tensor | NDArray[np.int64]) -> "Examples":
        return Examples(self.fetch, self.rows[torch.as_tensor(positions, device=CPU)])

    def sample(self, most: int, generator: torch.Generator) -> "Examples":
        """A random subset, or the whole set if it is no larger than `most`."""
        return self if len(self) <= most else self.subset(self._shuffled(generator)[:most])

    def like(self, weight: Tensor) -> "Examples":
        """The same examples, served on the device and in the precision of `weight`."""

        def fetch(rows: Tensor) -> tuple[Tensor, Tensor]:
            inputs, labels = (sent(part, weight.device) for part in self.fetch(rows))
            return inputs.to(weight.dtype) if inputs.is_floating_point() else inputs, labels

        return Examples(fetch, self.rows)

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


def as_examples(data: UserData, like: Tensor, what: str) -> Examples:
    """A user's `(inputs, labels)` or `Dataset`, served on the device and in the precision of the weight `like`."""
    if isinstance(data, tuple | list) and len(data) == 2 and isinstance(data[0], Tensor | np.ndarray):
        inputs, labels = (torch.as_tensor(part, device=getattr(part, "device", CPU)).detach() for part in data)
        if inputs.shape[:1] != labels.shape[:1] or not inputs.ndim:
            raise InputError(f"{what}: inputs of shape {list(inputs.shape)} but labels of shape {list(labels.shape)}.")
        count = len(inputs)

        def read(rows: Tensor) -> tuple[Tensor, Tensor]:
            return inputs[sent(rows, inputs.device)], labels[sent(rows, labels.device)]

    elif isinstance(data, Sized) and hasattr(data, "__getitem__") and not isinstance(data, IterableDataset | Tensor):
        count = len(data)

        def read(rows: Tensor) -> tuple[Tensor, Tensor]:
            stacked_inputs, stacked_labels, *_ = default_collate([data[row] for row in rows.tolist()])
            return stacked_inputs, stacked_labels

    else:
        raise InputError(f"{what}: expected (inputs, labels) or a Dataset with a length, not {type(data).__name__}.")
    if not count:
        raise InputError(f"{what}: holds no examples.")

    def fetch(rows: Tensor) -> tuple[Tensor, Tensor]:
        x, y = read(rows)
        if y.ndim != 1 or y.is_floating_point():
            raise InputError(f"{what}: labels should be one whole class number each, not {y.dtype} {list(y.shape)}.")
        # MPS cannot receive float64, so the precision drops before the move.
        return x.to(like.dtype) if x.is_floating_point() else x, y.long()

    return Examples(fetch, torch.arange(count, device=CPU)).like(like)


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
