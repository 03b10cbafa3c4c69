"""A stored run's data and models, brought back to look at them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch
from torch import nn

from unlearn_core.data.class_order import in_output_order
from unlearn_core.data.dataset import Rows, SampleSet
from unlearn_core.errors import InputError
from unlearn_core.models.devices import resolve_device
from unlearn_core.models.inputs import Inputs, inputs_of
from unlearn_core.problems.classification.networks import Network
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.store.datasets import data_of_run, open_dataset
from unlearn_core.store.files import Folder
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result


@dataclass(frozen=True, eq=False)
class ReopenedRun:
    store: Store
    result: Result
    files: Folder
    data: SampleSet
    inputs: Inputs
    network: Network
    device: torch.device
    _models: dict[str, nn.Module] = field(default_factory=dict)

    def model(self, role: str) -> nn.Module:
        if role not in self._models:
            if not self.files.has(role):
                raise InputError(f"This run has no {role} model.")
            self._models[role] = self.network.holding(self.files.read_arrays(role), self.device)
        return self._models[role]

    def rows(self, ids: "list[str] | pd.Series[str]") -> Rows:
        rows = pd.Index(self.data.ids).get_indexer(pd.Index(ids)).astype(np.int64)
        if (rows < 0).any():
            raise InputError("Some of these samples are no longer in the run's data.")
        return rows

    def forget(self) -> Rows:
        """The forgotten rows, in the order of the run's table of samples."""
        return self.rows(self.files.read_table("samples")["id"])

    def retain(self) -> Rows:
        return np.setdiff1d(self.data.splits["train"], self.rows(self.files.read_table("forgotten")["id"]))


def reopen(store: Store, run_id: str) -> ReopenedRun:
    """It needs the data, and nothing else from outside the run: no checkpoint, earlier run or method's plug-in."""
    run, files = store.runs.get(run_id), store.runs.files(run_id)
    spec = Spec.parse({key: run.spec[key] for key in ("seed", "device", "data", "model")})
    spec = spec.model_copy(update={"data": data_of_run(run, store)})
    forgotten = ForgetSpec(ids=files.read_table("forgotten")["id"].tolist())
    data = in_output_order(open_dataset(spec.data, spec.seed, store, request=forgotten), spec.model.classes)
    if data.digest != run.provenance["data_digest"]:
        raise InputError(f"The data in {spec.data.source} has changed since this run. Repeat the run to look at it.")
    device = device_now(spec.device)
    inputs = inputs_of(data, spec, device)
    network = Network(spec.model, len(data.classes), inputs.shape, run.spec["recipe"]["start"])
    return ReopenedRun(store, run, files, data, inputs, network, device)


def device_now(setting: str) -> torch.device:
    """The run's own, unless the run has come from another machine."""
    try:
        return resolve_device(setting)
    except InputError:
        return resolve_device("auto")
