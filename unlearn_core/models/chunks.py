"""Work on examples in batches whose size does not change the answer, so that it can follow the memory."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import TypeVar

import torch

from unlearn_core.models.devices import is_out_of_memory
from unlearn_core.models.examples import Batch, Examples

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
