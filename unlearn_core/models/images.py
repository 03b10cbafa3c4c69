"""Images as tensors: where they are kept, how they are scaled, and how training varies them."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlearn_core.data.dataset import SampleSet
from unlearn_core.models.architectures import memory_format
from unlearn_core.models.devices import CPU, free_bytes, sent
from unlearn_core.models.examples import Examples
from unlearn_core.spec.model import ModelSpec
from unlearn_core.spec.sections import RecipeSpec

# ImageNet's statistics, unless the model has its own: constants, so that they carry nothing of the data to forget.
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)
_LUMINANCE = (0.299, 0.587, 0.114)
_USUAL = ModelSpec()


def scaling_of(model: ModelSpec) -> tuple[list[float], list[float]]:
    """The mean and the deviation of each channel."""

    def filled(own: list[float] | None, usual: tuple[float, ...]) -> list[float]:
        values = own or (list(usual) if model.channels == 3 else [sum(usual) / 3])
        return values * (model.channels // len(values))

    mean, deviation = ((0.0,) * 3, (1.0,) * 3) if model.inputs == "ready" else (MEAN, STD)
    return filled(model.mean, mean), filled(model.std, deviation)


def image_examples(data: SampleSet, device: torch.device, model: ModelSpec = _USUAL) -> Examples:
    """All rows of `data`. The bytes stay on the device if they take under a third of its free memory."""
    is_cached = device.type == "cpu" and isinstance(data.inputs, np.memmap)  # by the system, so a copy gains nothing
    fits = not is_cached and data.inputs.nbytes < free_bytes(device) / 3
    resident = torch.tensor(data.inputs, device=device) if fits else None
    labels, luminance = torch.tensor(data.labels, device=device), torch.tensor(_LUMINANCE, device=device)[:, None]
    side, (mean, deviation), layout = data.inputs.shape[2], scaling_of(model), memory_format(model.architecture, device)
    # Repeated along a row of pixels, since broadcasting over three channels alone is slow on the CPU.
    scale = torch.tensor(np.tile(1 / (255 * np.array(deviation)), (side, 1)), dtype=torch.float32, device=device)
    offset = torch.tensor(np.tile(np.divide(mean, deviation), (side, 1)), dtype=torch.float32, device=device)

    def fetch(rows: Tensor) -> tuple[Tensor, Tensor]:
        index = sent(rows, device)
        if is_cached:  # NumPy asks for large pages, which halves the cost of a batch of large images
            pixels = torch.from_numpy(np.asarray(data.inputs[rows.numpy()], np.float32))
        elif resident is None:  # nothing waits for this copy, so the next batch is read while the card works
            pixels = sent(torch.from_numpy(np.asarray(data.inputs[rows.numpy()])), device).float()
        else:
            pixels = resident.index_select(0, index).float()
        if model.channels == 1:
            pixels = pixels @ luminance
        return pixels.mul_(scale).sub_(offset).permute(0, 3, 1, 2).to(memory_format=layout), labels[index]

    return Examples(fetch, torch.arange(len(data.labels), device=CPU))


def augment(images: Tensor, recipe: RecipeSpec, generator: torch.Generator) -> Tensor:
    """Each image's own random crop and flip, as one gather on the device. The padding has the mean colour."""
    pad = recipe.crop_padding
    if not pad and not recipe.flip:
        return images
    count, _, height, width = images.shape
    top, left = torch.randint(2 * pad + 1, (2, count, 1), generator=generator, device=CPU)
    rows, columns = top + torch.arange(height, device=CPU), left + torch.arange(width, device=CPU)
    if recipe.flip:
        mirrored = torch.rand(count, 1, generator=generator, device=CPU) < 0.5
        columns = torch.where(mirrored, columns.flip(1), columns)
    padded = functional.pad(images.permute(0, 2, 3, 1), (0, 0, pad, pad, pad, pad))
    each = torch.arange(count, device=images.device)[:, None, None]
    rows, columns = sent(rows, images.device), sent(columns, images.device)
    varied = padded[each, rows[:, :, None], columns[:, None, :]].permute(0, 3, 1, 2)
    return varied.clone(memory_format=torch.contiguous_format) if images.is_contiguous() else varied
