"""The networks and images that the rows are measured on."""

import copy
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import Dataset
from torchvision import transforms

from unlearn_core.data.dataset import Rows, SampleSet
from unlearn_core.data.fashion import DEFAULT_CLASSES, load_fashion
from unlearn_core.models.architectures import build_model
from unlearn_core.models.examples import Examples
from unlearn_core.models.inputs import MEAN, STD, image_examples
from unlearn_core.models.task import Classification
from unlearn_core.models.training import train
from unlearn_core.spec.data import DataSpec
from unlearn_core.spec.sections import RecipeSpec

_FLOOR_BATCH = 128


@dataclass(frozen=True)
class Subject:
    architecture: str
    side: int
    per_class: int
    # How many times the work of a ResNet-18's row it takes for a round to last a second or so.
    lightness: int
    device: torch.device
    seed: int

    def __str__(self) -> str:
        return f"{self.architecture}, {self.side} px"

    @cached_property
    def data(self) -> SampleSet:
        spec = DataSpec(image_size=self.side, train_per_class=self.per_class)
        return load_fashion(spec, DEFAULT_CLASSES["fashion-shortcut"], self.seed)

    def examples(self, split: str = "train") -> Examples:
        return image_examples(self.data, self.device).subset(self.data.splits[split])

    def batch_sizes(self, *on_a_cpu: int) -> list[int]:
        """For a baseline to choose from."""
        return [*on_a_cpu, *([8 * max(on_a_cpu)] if self.device.type == "cuda" else [])]

    def untrained(self, seed: int) -> nn.Module:
        shape = (3, self.side, self.side)
        return build_model(self.architecture, len(self.data.classes), shape, seed=seed, device=self.device)

    @cached_property
    def model(self) -> nn.Module:
        """Trained, because confident samples are the hard case."""
        model = self.untrained(self.seed)
        train(model, Classification(), self.examples(), RecipeSpec(batch_size=32, epochs=3), self.seed)
        return model

    def some(self, count: int) -> tuple[Tensor, Tensor]:
        examples = self.examples().sample(count, torch.Generator().manual_seed(self.seed))
        return examples.fetch(examples.rows)


class Pictures(Dataset[tuple[Tensor, int]]):
    """As torchvision's own datasets are: decoded and in memory, with a transform for each image."""

    def __init__(self, data: SampleSet, rows: Rows, *variations: Any) -> None:
        self._pixels, self._labels = data.inputs[rows], data.labels[rows].tolist()
        self._transform = transforms.Compose([*variations, transforms.ToTensor(), transforms.Normalize(MEAN, STD)])

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self._transform(Image.fromarray(self._pixels[index])), self._labels[index]


def plain_copy(model: nn.Module) -> nn.Module:
    """In PyTorch's default memory layout."""
    return copy.deepcopy(model).to(memory_format=torch.contiguous_format)


def bare_passes(model: nn.Module, inputs: Tensor, *, forwards: int, backwards: int) -> None:
    """The floor: plain batched passes, with no work for single samples."""
    for batch in inputs.split(_FLOOR_BATCH):
        with torch.no_grad():
            for _ in range(forwards - bool(backwards)):
                model(batch)
        if backwards:
            total = model(batch).sum()
            for _ in range(backwards):
                torch.autograd.grad(total, list(model.parameters()), retain_graph=True)


@cache
def subjects(device: torch.device, seed: int) -> list[Subject]:
    return [
        Subject("small-cnn", 28, 1500, 16, device, seed),
        Subject("small-cnn", 64, 500, 8, device, seed),
        Subject("resnet18", 64, 128, 1, device, seed),
    ]
