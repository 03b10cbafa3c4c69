"""Images, texts or rows as a model sees them: where they are kept, their scaling and their augmentation."""

import json
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from unlearn_core.data.dataset import SampleSet
from unlearn_core.data.decoding import Framing
from unlearn_core.models.architectures import memory_format
from unlearn_core.models.bundle import Bundle
from unlearn_core.models.devices import CPU, free_bytes, sent
from unlearn_core.models.examples import Examples
from unlearn_core.models.hub.classifiers import hub_classifier
from unlearn_core.models.training import Augment
from unlearn_core.spec.model import ModelSpec, hub_name
from unlearn_core.spec.run_spec import Spec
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


@dataclass(frozen=True)
class Inputs:
    examples: Examples  # every row of the data
    shape: tuple[int, ...]  # of one example
    augment: Augment | None
    # What it takes to prepare inputs in the same way elsewhere.
    notes: dict[str, str]
    limits: tuple[Tensor, Tensor] | None = None  # black and white, for images
    spelled: Callable[[Tensor], list[str]] | None = None  # each token's text, for texts


def input_shape(data: SampleSet, spec: Spec) -> tuple[int, ...]:
    """It is empty for texts, which differ in length."""
    side = spec.data.image_size
    return (spec.model.channels, side, side) if data.are_images else data.inputs.shape[1:]


def inputs_of(data: SampleSet, spec: Spec, device: torch.device, training: SampleSet | None = None) -> Inputs:
    """`training` is the data that the model learns from, if that is not `data` itself."""
    if data.features is not None:
        return _standardised(data, training or data, spec.model, device)
    if not data.are_images:
        return _tokenized(data, spec, device)
    mean, deviation = scaling_of(spec.model)
    _, *framing = (each for each in Framing.of(spec.data)._asdict().items() if each[1])
    notes = {"image_size": spec.data.image_size, "channels": spec.model.channels, "mean": mean, "std": deviation}
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in (*notes.items(), *framing)}
    black, white = (
        torch.tensor((level - np.array(mean)) / deviation, dtype=torch.float32, device=device)[:, None, None]
        for level in (0, 1)
    )
    examples = image_examples(data, device, spec.model)
    return Inputs(examples, input_shape(data, spec), augment, texts, (black, white))


def column_scaling(rows: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean and the deviation of each column, without its gaps."""
    known = np.ma.masked_invalid(rows)
    mean, deviation = known.mean(0).filled(0), known.std(0).filled(0)
    # A rare category would become a huge value, and so would the rounding error of a constant.
    is_flag = ((known == 0) | (known == 1)).all(0).filled(True)
    deviation[is_flag | (deviation <= 1e-12 * np.abs(mean))] = 1
    return mean, deviation


def _standardised(data: SampleSet, training: SampleSet, model: ModelSpec, device: torch.device) -> Inputs:
    """As the spec says, or else by the original's training rows. The retrained models take the same inputs."""
    mean, deviation = column_scaling(training.inputs[training.splits["train"]])
    if model.inputs == "ready":
        mean[:], deviation[:] = 0, 1
    mean[:], deviation[:] = model.mean or mean, model.std or deviation
    scaled = data.inputs - mean
    scaled /= deviation
    values = torch.tensor(np.nan_to_num(scaled, copy=False), dtype=torch.float32, device=device)
    labels = torch.tensor(data.labels, device=device)

    def fetch(rows: Tensor) -> tuple[Tensor, Tensor]:
        index = sent(rows, device)
        return values[index], labels[index]

    notes = {"features": data.features, "mean": mean.tolist(), "std": deviation.tolist()}
    examples = Examples(fetch, torch.arange(len(labels), device=CPU))
    return Inputs(examples, (values.shape[1],), None, {key: json.dumps(value) for key, value in notes.items()})


def _tokenized(data: SampleSet, spec: Spec, device: torch.device) -> Inputs:
    """Each batch is padded to its own longest text."""
    model = hub_classifier(str(hub_name(spec.model.architecture)))
    tokenizer, most = model.tokenizer, min(spec.data.max_tokens or model.max_tokens, model.max_tokens)
    encoded = tokenizer(data.inputs.tolist(), truncation=True, max_length=most)["input_ids"]
    texts, labels = [torch.tensor(each, device=CPU) for each in encoded], torch.tensor(data.labels, device=device)

    def fetch(rows: Tensor) -> tuple[Bundle, Tensor]:
        padded = sent(pad_sequence([texts[row] for row in rows.tolist()], True, -1, tokenizer.padding_side), device)
        tokens = {"input_ids": padded.masked_fill(padded < 0, model.pad_token), "attention_mask": (padded >= 0).long()}
        return Bundle(tokens), labels[sent(rows, device)]

    def spelled(tokens: Tensor) -> list[str]:
        return [tokenizer.decode([token]).strip() for token in tokens.tolist()]

    return Inputs(
        Examples(fetch, torch.arange(len(labels), device=CPU)), (), None, {"max_tokens": str(most)}, None, spelled
    )
