"""A batch of several input tensors, which the engine handles as it does one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import torch
from torch import Tensor

# A Tensor or a Bundle. Most code only passes it on to a model.
ModelInputs: TypeAlias = Any


@dataclass(frozen=True, eq=False)
class Bundle:
    """Tensors with the samples on their first axis. Keys are keywords, or positions counted from 0."""

    tensors: Mapping[Any, Tensor]
    is_one_argument: bool = False  # the model takes them all as one dict or tuple

    def passed_to(self, forward: Callable[..., Any]) -> Any:
        if 0 in self.tensors:
            parts = tuple(self.tensors.values())
            return forward(parts) if self.is_one_argument else forward(*parts)
        return forward(dict(self.tensors)) if self.is_one_argument else forward(**self.tensors)

    def __len__(self) -> int:
        return len(tensors_of(self)[0])

    def __getitem__(self, rows: Tensor | slice | int) -> ModelInputs:
        return mapped(self, lambda part: part[rows])

    def clone(self) -> ModelInputs:
        return mapped(self, Tensor.clone)

    def to(self, device: torch.device | str) -> ModelInputs:
        return mapped(self, lambda part: part.to(device))

    @property
    def device(self) -> torch.device:
        return tensors_of(self)[0].device


def mapped(inputs: ModelInputs, change: Callable[[Tensor], Tensor]) -> ModelInputs:
    if isinstance(inputs, Bundle):
        return replace(inputs, tensors={key: change(part) for key, part in inputs.tensors.items()})
    return change(inputs)


def tensors_of(inputs: ModelInputs) -> list[Tensor]:
    return list(inputs.tensors.values()) if isinstance(inputs, Bundle) else [inputs]


def are_continuous(inputs: ModelInputs) -> bool:
    """Whether they are one tensor of real numbers, which can be nudged, cropped or differentiated."""
    return isinstance(inputs, Tensor) and inputs.is_floating_point()


def in_words(inputs: ModelInputs) -> str:
    parts = inputs.tensors.items() if isinstance(inputs, Bundle) else [(0, inputs)]
    return ", ".join(f"{f'{key} of ' * isinstance(key, str)}{part.dtype} {list(part.shape)}" for key, part in parts)
