"""What a model's layers make of the forgotten data: Gram matrices for CKA, a linear probe, and embeddings to map."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from unlearn_core.data.dataset import Rows
from unlearn_core.evaluation.case import AuditCase
from unlearn_core.evaluation.similarity import principal_components, probe_predictions, unit_gram
from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Examples
from unlearn_core.models.layers import dense_calls, hooked, stages
from unlearn_core.models.modes import evaluating

_EMBEDDING = "embedding"
_MAP_COMPONENTS = 16
_MOST_LAYERS, _MOST_CELLS = 10, 16
_CKA_SAMPLES, _CKA_IN_ALL = 200, 1200
_PROBE_SAMPLES, _MAP_SAMPLES = 2000, 200
# Below this, a Gram matrix says nothing.
_LEAST_CKA_SAMPLES = 3
_BATCH = 128


def represent(model: nn.Module, examples: Examples, case: AuditCase) -> dict[str, np.ndarray]:
    """`layer/PLACE/NAME` holds a Gram matrix of the forgotten data."""
    found = {}
    rows = case.some(case.forgotten, _CKA_SAMPLES, "layers")
    if len(rows) >= _LEAST_CKA_SAMPLES:
        for place, (name, features) in enumerate(_by_layer(model, examples.subset(rows)).items()):
            found[f"layer/{place:02}/{name}"] = unit_gram(features)
    mapped = embeddings(model, examples.subset(mapped_rows(case)))
    found["map"] = principal_components(mapped, _MAP_COMPONENTS).astype(np.float32)
    return {**found, "probe": np.array(_probe_accuracy(model, examples, case))}


def class_grams(model: nn.Module, examples: Examples, case: AuditCase) -> dict[str, np.ndarray]:
    """Gram matrices of the embedding: `own/N` for each forgotten class, and `other/N` for kept ones."""
    # CKA grows as samples get fewer, so both sides get the same number of each class.
    counts = (np.unique(case.data.labels[side], return_counts=True)[1] for side in (case.forgotten, case.rivals))
    each = int(min(_CKA_SAMPLES, *(np.median(count) if len(count) else 0 for count in counts)))
    return {
        f"{side}/{number}": unit_gram(embeddings(model, examples.subset(rows)))
        for side, pool in (("own", case.forgotten), ("other", case.rivals))
        if each >= _LEAST_CKA_SAMPLES
        for number, rows in enumerate(case.by_class(pool, each, _CKA_IN_ALL, side))
        if len(rows) == each
    }


def mapped_rows(case: AuditCase) -> Rows:
    others = case.some(case.request.retain_test, 2 * _MAP_SAMPLES, "map/retained")
    return np.concatenate([others, case.some(case.forgotten, _MAP_SAMPLES // 2, "map/forgotten")])


def embeddings(model: nn.Module, examples: Examples) -> np.ndarray:
    """What the last dense layer is given, or the logits if the network does not end in one."""
    parts = []
    with evaluating(model), dense_calls(model) as calls:
        for batch in examples.batches(_BATCH):
            logits = model(batch.inputs)
            is_head = calls and calls[-1][2].shape == logits.shape
            parts.append(pooled(calls[-1][1] if is_head else logits))
            calls.clear()
    return torch.cat(parts).numpy()


def _by_layer(model: nn.Module, examples: Examples) -> dict[str, np.ndarray]:
    # The last is the output, which is no representation.
    every = list(stages(model, next(examples.batches(_BATCH)).inputs).items())[:-1]
    chosen = np.unique(np.linspace(0, len(every) - 1, min(len(every), _MOST_LAYERS)).round().astype(int))
    names = {every[place][1]: every[place][0] for place in chosen}
    parts: dict[str, list[Tensor]] = {name: [] for name in names.values()}

    def keep(module: nn.Module, _: Any, output: Tensor) -> None:
        parts[names[module]].append(pooled(output))

    with evaluating(model), hooked(names, keep):
        for batch in examples.batches(_BATCH):
            model(batch.inputs)
    layers = {name: torch.cat(each).numpy() for name, each in parts.items()}
    last = embeddings(model, examples)
    return layers if any(np.array_equal(each, last) for each in layers.values()) else {**layers, _EMBEDDING: last}


def pooled(output: Tensor) -> Tensor:
    """Maps and tokens are pooled, so that memory does not grow with the image."""
    output = output.to(CPU, torch.float32, copy=True).nan_to_num(0, 0, 0)
    side = int(_MOST_CELLS**0.5)
    if output.ndim == 4:
        output = functional.adaptive_avg_pool2d(output, tuple(min(side, size) for size in output.shape[2:]))  # type: ignore[arg-type]
    elif output.ndim == 3:
        output = functional.adaptive_avg_pool1d(output.mT, min(_MOST_CELLS, output.shape[1]))
    return output.flatten(1)


def _probe_accuracy(model: nn.Module, examples: Examples, case: AuditCase) -> float:
    """Fitted on training samples of every class, without any that it is then scored on."""
    request, labels = case.request, case.data.labels
    pool = np.union1d(request.retain, request.forget) if request.classes else request.retain
    pool = np.setdiff1d(pool, case.forgotten)
    each = max(5, _PROBE_SAMPLES // len(np.unique(labels[pool])))
    rows = np.concatenate(case.by_class(pool, each, len(pool) * each, "probe"))
    fitted, scored = (embeddings(model, examples.subset(side)) for side in (rows, case.forgotten))
    return float(np.mean(probe_predictions(fitted, labels[rows], scored) == labels[case.forgotten]))
