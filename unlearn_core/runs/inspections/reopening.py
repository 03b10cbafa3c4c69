"""A stored run's data and models, brought back to look at them."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd
import torch
from torch import nn

from unlearn_core.data.class_order import in_output_order
from unlearn_core.data.dataset import Rows, SampleSet
from unlearn_core.errors import InputError
from unlearn_core.evaluation.measures import ModelKey
from unlearn_core.models.architectures import Weights
from unlearn_core.models.devices import resolve_device
from unlearn_core.models.examples import Examples
from unlearn_core.models.inputs import Inputs, inputs_of
from unlearn_core.models.pruning import attach_masks
from unlearn_core.problems.classification.networks import Network, as_arrays
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.store.datasets import data_of_run, read_source, sets_of_run
from unlearn_core.store.files import Folder
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result


@dataclass(frozen=True, eq=False)
class ReopenedRun:
    result: Result
    files: Folder
    derived: Folder
    data: SampleSet
    inputs: Inputs
    device: torch.device
    load: Callable[[ModelKey], nn.Module | None]  # None for a retrained model that is no longer at hand
    # Each of `evaluation.sets` with its examples. They are read only if they are wanted.
    sets: Callable[[], dict[str, tuple[SampleSet, Examples]]] = dict
    _models: dict[str, nn.Module] = field(default_factory=dict)

    def model(self, role: str) -> nn.Module:
        if role not in self._models:
            if (model := self.load((role, int(role == "retrained")))) is None:
                raise InputError(f"This run has no {role} model.")
            self._models[role] = model
        return self._models[role]

    def rows(self, ids: "list[str] | pd.Series[str]") -> Rows:
        rows = pd.Index(self.data.ids).get_indexer(pd.Index(ids)).astype(np.int64)
        if (rows < 0).any():
            raise InputError("Some of these samples are no longer in the run's data.")
        return rows

    def forget(self) -> Rows:
        """The forgotten rows, in the order of the run's table of samples."""
        return self.rows(self.files.read_table("samples")["id"])

    def forgotten_before(self) -> Rows:
        """What the run's original had forgotten already."""
        own = [self.files.read_table(name)["id"] for name in ("samples", "added") if self.files.has(name)]
        forgotten = self.files.read_table("forgotten")["id"]
        return self.rows(forgotten[~forgotten.isin(pd.concat(own))] if own else forgotten)

    def retain(self) -> Rows:
        return np.setdiff1d(self.data.splits["train"], self.rows(self.files.read_table("forgotten")["id"]))


def reopen(store: Store, run_id: str) -> ReopenedRun:
    """It needs the data, and nothing else from outside the run: no checkpoint, earlier run or method's plug-in."""
    run, files = store.runs.get(run_id), store.runs.files(run_id)
    spec = Spec.parse({key: run.spec[key] for key in ("seed", "device", "data", "model")})
    spec = spec.model_copy(update={"data": data_of_run(run, store)})
    forgotten = ForgetSpec(ids=files.read_table("forgotten")["id"].tolist())
    source = read_source(spec.data, spec.seed, store, "always", request=forgotten)
    data = in_output_order(source.data, spec.model.classes)
    if data.digest != run.provenance["data_digest"]:
        raise InputError(f"The data in {spec.data.source} has changed since this run. Repeat the run to look at it.")
    device = device_now(spec.device)
    inputs = inputs_of(data, spec, device)
    network = Network(spec.model, len(data.classes), inputs.shape, run.spec["recipe"]["start"])

    def load(key: ModelKey) -> nn.Module | None:
        if not (weights := _weights(store, run, network, key)):
            return None
        model = network.holding(weights, device)
        attach_masks(model, files.read_arrays("masks") if files.has("masks") and not key[1] else {})
        return model

    @cache
    def sets() -> dict[str, tuple[SampleSet, Examples]]:
        found = sets_of_run(run, store, source).items()
        return {name: (each.data, inputs_of(each.data, spec, device, data).examples) for name, each in found}

    return ReopenedRun(run, files, store.runs.derived(run_id), data, inputs, device, load, sets)


def _weights(store: Store, run: Result, network: Network, key: ModelKey) -> Weights | None:
    """The run holds the first retrained model. The others count if they are still in the cache, or in their files."""
    (role, number), files, paths = key, store.runs.files(run.id), run.spec["reference"]["checkpoints"]
    if number <= 1:
        return files.read_arrays(role) if files.has(role) else None
    if number > len(paths):
        return store.cache.arrays_if_whole(
            json.loads(files.read_notes("audit_case")["references"])[number - 1 - len(paths)]
        )
    with suppress(InputError):
        return as_arrays(network.fitted(paths[number - 1], "reference.checkpoints").weights)
    return None


def device_now(setting: str) -> torch.device:
    """The run's own, unless the run has come from another machine."""
    try:
        return resolve_device(setting)
    except InputError:
        return resolve_device("auto")
