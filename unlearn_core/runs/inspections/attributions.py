"""A run's attributions, for each of its models on the same samples."""

from collections.abc import Iterator

import numpy as np
import torch

from unlearn_core.geometry.attribution import attribute
from unlearn_core.models.devices import CPU
from unlearn_core.models.task import predict
from unlearn_core.runs.inspections.reopening import ReopenedRun
from unlearn_core.spec.inspections import Attribution

_VALUES_AT_ONCE = 20_000


def fill(run: ReopenedRun, asked: Attribution, arrays: dict[str, np.ndarray]) -> Iterator[float]:
    """Adds `maps` and `predicted`, both by sample and role, and yields the share that is done. -1 is not yet known."""
    examples, shape = run.inputs.examples.subset(run.rows(asked.ids)), run.inputs.shape
    if not arrays:
        arrays["predicted"] = np.full((len(examples), len(asked.roles)), -1)
        arrays["maps"] = np.zeros((*arrays["predicted"].shape, *shape[-2:]), np.float32)
    left = examples.subset(todo := np.flatnonzero(arrays["predicted"][:, -1] < 0))
    for batch in left.batches(max(1, _VALUES_AT_ONCE // int(np.prod(shape)))):
        places = todo[batch.positions.numpy()]
        for column, role in enumerate(asked.roles):
            model = run.model(role)
            maps = attribute(model, batch.inputs, batch.labels, asked.method)
            arrays["maps"][places, column] = maps.to(CPU, torch.float32).nan_to_num(0, 0, 0).numpy()
            arrays["predicted"][places, column] = predict(model, left.subset(batch.positions)).argmax(1).numpy()
        yield float(np.mean(arrays["predicted"] >= 0))
