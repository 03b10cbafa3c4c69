"""The replay memory. It holds row numbers, and the logits that the model gave when they entered."""

import numpy as np
import torch
from torch import Tensor

from unlearn_core.data.dataset import Rows
from unlearn_core.models.devices import CPU, sent


class Memory:
    def __init__(self, capacity: int, classes: int, device: torch.device, seed: int) -> None:
        self.capacity, self._offered, self._count = capacity, 0, 0
        self._rows, self.logits = np.zeros(capacity, np.int64), torch.zeros(capacity, classes, device=device)
        self._rng = np.random.default_rng(seed)

    @property
    def rows(self) -> Rows:
        return self._rows[: self._count]

    def draw(self, most: int) -> Rows:
        """Slots, each at most once."""
        return self._rng.choice(self._count, min(most, self._count), replace=False)

    def offer(self, rows: Rows, logits: Tensor) -> None:
        """Reservoir sampling (Vitter, 1985): every row offered so far is equally likely to be inside."""
        before = self._offered + np.arange(len(rows))
        slots = np.where(before < self.capacity, before, self._rng.integers(before + 1))
        # Of two that draw one slot, the later must stay, which an indexed write does not promise.
        taken = {slot: place for place, slot in enumerate(slots.tolist()) if slot < self.capacity}
        if taken:
            self._rows[list(taken)] = rows[list(taken.values())]
            to, of = sent(torch.tensor(list(taken.items()), device=CPU), logits.device).T
            self.logits[to] = logits[of]
        self._offered += len(rows)
        self._count = min(self._offered, self.capacity)

    def rebalance(self, rows: Rows, labels: Rows) -> Rows:
        """Keep as many of each class as fit, from the stored rows and `rows`. Return the new rows' slots."""
        pool = np.concatenate([self.rows, rows])
        order, turn = self._rng.permutation(len(pool)), np.zeros(len(pool))
        for label in np.unique(labels[pool]):
            own = labels[pool[order]] == label
            turn[own] = np.arange(own.sum())
        kept = np.sort(order[turn.argsort(kind="stable")[: self.capacity]])
        old = kept[kept < self._count]
        self.logits[: len(old)] = self.logits[old.tolist()]
        self._rows[: len(kept)], self._count = pool[kept], len(kept)
        return np.arange(len(old), len(kept))
