"""A run's attributions, for each of its models on the same samples."""

import json
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from unlearn_core.errors import InputError
from unlearn_core.geometry.attribution import attribute, attribute_tokens
from unlearn_core.models.bundle import are_continuous, tensors_of
from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Examples
from unlearn_core.models.task import predict
from unlearn_core.runs.inspections.reopening import ReopenedRun
from unlearn_core.spec.inspections import Attribution
from unlearn_core.stages import Arrays

_VALUES_AT_ONCE = 20_000


def fill(run: ReopenedRun, asked: Attribution, arrays: dict[str, np.ndarray]) -> Iterator[float]:
    """Adds `maps` and `predicted`, both by sample and role, and yields the share that is done. -1 is not yet known."""
    examples, shape = run.inputs.examples.subset(run.rows(asked.ids)), run.inputs.shape
    if run.inputs.spelled:
        yield from _fill_texts(run, asked, examples, run.inputs.spelled, arrays)
        return
    if not are_continuous(examples.first_inputs()):
        raise InputError("Attributions need inputs that are one tensor of real numbers, or a run on texts.")
    if not arrays:
        arrays["predicted"] = np.full((len(examples), len(asked.roles)), -1)
        arrays["maps"] = np.zeros((*arrays["predicted"].shape, *shape[-2:]), np.float32)
        if len(shape) == 1:
            arrays["features"] = _as_json(run.data.features or [f"Input {number}" for number in range(shape[0])])
        elif not run.data.are_images:  # they are in a program's memory, and only as the model sees them
            arrays["pictures"] = _pictures(examples.fetch(examples.rows)[0])
    left = examples.subset(todo := np.flatnonzero(arrays["predicted"][:, -1] < 0))
    for batch in left.batches(max(1, _VALUES_AT_ONCE // int(np.prod(shape)))):
        places = todo[batch.positions.numpy()]
        for column, role in enumerate(asked.roles):
            model = run.model(role)
            maps = attribute(model, batch.inputs, batch.labels, asked.method)
            arrays["maps"][places, column] = maps.to(CPU, torch.float32).nan_to_num(0, 0, 0).numpy()
            arrays["predicted"][places, column] = predict(model, left.subset(batch.positions)).argmax(1).numpy()
        yield float(np.mean(arrays["predicted"] >= 0))


def _fill_texts(
    run: ReopenedRun, asked: Attribution, examples: Examples, spelled: Callable[[Tensor], list[str]], arrays: Arrays
) -> Iterator[float]:
    """`maps` is padded with zeros, and `tokens` is JSON with each text's tokens."""
    texts = list(examples.batches(1))
    if not arrays:
        tokens = [spelled(tensors_of(text.inputs)[0][0]) for text in texts]
        arrays["tokens"] = _as_json(tokens)
        arrays["predicted"] = np.full((len(texts), len(asked.roles)), -1)
        arrays["maps"] = np.zeros((*arrays["predicted"].shape, max(map(len, tokens))), np.float32)
    for place, column in np.argwhere(arrays["predicted"] < 0):
        model, text = run.model(asked.roles[column]), texts[place]
        values = attribute_tokens(model, text.inputs, text.labels, asked.method).to(CPU).nan_to_num(0, 0, 0)
        arrays["maps"][place, column, : len(values)] = values.numpy()
        arrays["predicted"][place, column] = predict(model, examples.subset(text.positions)).argmax()
        yield float(np.mean(arrays["predicted"] >= 0))


def _as_json(value: object) -> np.ndarray:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def _pictures(images: Tensor) -> np.ndarray:
    images = (images if images.shape[1] == 3 else images.mean(1, keepdim=True).expand(-1, 3, -1, -1)).to(CPU)
    levels = 255 * (images - images.min()) / (images.max() - images.min()).clamp(min=1e-12)
    return levels.permute(0, 2, 3, 1).byte().contiguous().numpy()
