"""A spec's data as the features of a linear head, with what it takes to compute them again elsewhere."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from unlearn_core.convex import features
from unlearn_core.convex.objective import require_memory
from unlearn_core.data.dataset import Rows, SampleSet
from unlearn_core.models.devices import CPU
from unlearn_core.models.inputs import Inputs, column_scaling
from unlearn_core.monitor import Monitor
from unlearn_core.problems.classification.networks import Network, as_arrays
from unlearn_core.runs.heads.dimensions import dimension_of, features_of
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.run_spec import Spec
from unlearn_core.stages import Arrays

_BATCH = 128
_LEAST_PUBLIC_ROWS = 10
_SQUASHED = (
    "No statistic of the rows may shape a certified head, so large values are only squashed, by asinh. Constants in "
    "model.mean and model.std, from public knowledge, usually give a more accurate one."
)


@dataclass(frozen=True, eq=False)
class HeadFeatures:
    values: Tensor  # float64 [rows, d], ending in the constant column
    arrays: Arrays  # the constants of the map, as exports hold them
    notes: dict[str, str]
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class Backbone:
    model: nn.Module
    inputs: Inputs

    @classmethod
    def given(cls, spec: Spec, data: SampleSet, inputs: Inputs, device: torch.device) -> "Backbone":
        """Pretrained, or from the user's checkpoint."""
        path = spec.model.checkpoint
        network = Network(spec.model, len(data.classes), inputs.shape, spec.recipe.start if path else "imagenet")
        if path:
            return cls(network.holding(as_arrays(network.fitted(path, "model.checkpoint").weights), device), inputs)
        return cls(network.new(derive_seed(spec.seed, "backbone"), device), inputs)

    def batches(self, rows: Rows, monitor: Monitor) -> Iterator[Tensor]:
        for batch in self.inputs.examples.subset(rows).batches(_BATCH):
            yield batch.inputs
            monitor.advance(len(batch.inputs))

    def penultimate(self, rows: Rows, monitor: Monitor) -> NDArray[np.float32]:
        monitor.begin("Running the network", len(rows))
        parts = [features.penultimate(self.model, inputs).to(CPU) for inputs in self.batches(rows, monitor)]
        return torch.cat(parts).numpy()


def head_features(
    spec: Spec,
    data: SampleSet,
    rows: Rows,
    device: torch.device,
    of_backbone: Callable[[], tuple[NDArray[np.float32], dict[str, str]]],
    public: Rows | None = None,
) -> HeadFeatures:
    """`of_backbone` gives the network's features of `rows`, and its notes. `public` rows may scale a table."""
    kind, dimension, seed = features_of(spec, data), dimension_of(spec, data), derive_seed(spec.seed, "features")
    arrays: Arrays = {}
    notes, warnings = {"features": kind, "classes": json.dumps(data.classes), "loss": spec.head.loss}, []
    if dimension:
        _require_room(len(rows), dimension, device)
    if kind in ("table", "random"):
        if data.features is not None:
            notes["columns"], arrays = json.dumps(data.features), _table_scaling(spec, data, public)
            warnings += [_SQUASHED] if not arrays and np.abs(data.inputs[rows]).max() > 10 else []
        inputs = (_plain_inputs(data, part, arrays, device) for part in np.array_split(rows, -(-len(rows) // 1024)))
        if kind == "random":
            projection = features.random_projection(
                _plain_inputs(data, rows[:1], arrays, CPU).shape[1], dimension or 0, seed
            )
            arrays["projection"], on_device = projection.numpy(), projection.to(device, torch.float64)
            inputs = (features.random_relu(part, on_device) for part in inputs)
        values = torch.cat(list(inputs))
    else:
        raw, own_notes = of_backbone()
        _require_room(len(raw), raw.shape[1], device)
        values = features.levelled(torch.tensor(raw, dtype=torch.float64, device=device))
        notes = {**own_notes, "architecture": spec.model.architecture, **notes}
    if dimension and dimension < values.shape[1]:
        arrays["chosen"] = np.sort(np.random.default_rng(seed).permutation(values.shape[1])[:dimension])
        values = values[:, torch.tensor(arrays["chosen"], device=device)]
    return HeadFeatures(features.with_constant(values), arrays, notes, warnings)


def _require_room(rows: int, dimension: int, device: torch.device) -> None:
    remedy = "Lower head.dimension or data.train_per_class"
    require_memory(
        4 * rows * dimension + 6 * dimension**2, device, "head.dimension: the features and their Hessian", remedy
    )


def _table_scaling(spec: Spec, data: SampleSet, public: Rows | None) -> Arrays:
    width = data.inputs.shape[1]
    if spec.model.mean or spec.model.std or spec.model.inputs == "ready":
        given = {"mean": spec.model.mean or [0.0], "std": spec.model.std or [1.0]}
        return {name: np.resize(np.array(values, np.float64), width) for name, values in given.items()}
    if public is None or len(public) < _LEAST_PUBLIC_ROWS:
        return {}
    mean, deviation = column_scaling(data.inputs[public])
    return {"mean": mean, "std": deviation}


def _plain_inputs(data: SampleSet, rows: Rows, scaling: Arrays, device: torch.device) -> Tensor:
    if data.features is None:
        return features.flat_pixels(torch.tensor(data.inputs[rows], device=device))
    values = data.inputs[rows]
    scaled = (values - scaling["mean"]) / scaling["std"] if "mean" in scaling else np.arcsinh(values)
    return torch.tensor(scaled, dtype=torch.float64, device=device)
