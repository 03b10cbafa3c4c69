"""A dataset as a model sees it, whether images or rows of a table."""

import json
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unlearn_core.data.dataset import SampleSet
from unlearn_core.data.decoding import Framing
from unlearn_core.models import images
from unlearn_core.models.devices import CPU, sent
from unlearn_core.models.examples import Examples
from unlearn_core.models.training import Augment
from unlearn_core.spec.model import ModelSpec
from unlearn_core.spec.run_spec import Spec


@dataclass(frozen=True)
class Inputs:
    examples: Examples  # every row of the data
    shape: tuple[int, ...]  # of one example
    augment: Augment | None
    # What it takes to prepare inputs in the same way elsewhere.
    notes: dict[str, str]
    limits: tuple[Tensor, Tensor] | None = None  # black and white, for images


def input_shape(data: SampleSet, spec: Spec) -> tuple[int, ...]:
    side = spec.data.image_size
    return (spec.model.channels, side, side) if data.features is None else (len(data.features),)


def inputs_of(data: SampleSet, spec: Spec, device: torch.device) -> Inputs:
    if data.features is not None:
        return _standardised(data, spec.model, device)
    mean, deviation = images.scaling_of(spec.model)
    _, *framing = Framing.of(spec.data)._asdict().items()
    notes = {"image_size": spec.data.image_size, "channels": spec.model.channels, "mean": mean, "std": deviation}
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in (*notes.items(), *framing)}
    black, white = (
        torch.tensor((level - np.array(mean)) / deviation, dtype=torch.float32, device=device)[:, None, None]
        for level in (0, 1)
    )
    examples = images.image_examples(data, device, spec.model)
    return Inputs(examples, input_shape(data, spec), images.augment, texts, (black, white))


def column_scaling(rows: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean and the deviation of each column, without its gaps."""
    known = np.ma.masked_invalid(rows)
    mean, deviation = known.mean(0).filled(0), known.std(0).filled(0)
    # A rare category would become a huge value, and so would the rounding error of a constant.
    is_flag = ((known == 0) | (known == 1)).all(0).filled(True)
    deviation[is_flag | (deviation <= 1e-12 * np.abs(mean))] = 1
    return mean, deviation


def _standardised(data: SampleSet, model: ModelSpec, device: torch.device) -> Inputs:
    """As the spec says, or else by the original's training rows. The retrained models take the same inputs."""
    mean, deviation = column_scaling(data.inputs[data.splits["train"]])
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
