"""What the methods for a shortcut share: which samples break it, and weights that balance them with the rest."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from unlearn_core.evaluation.harm import breaks_the_shortcut
from unlearn_core.geometry.partition import knee_count, top_mask
from unlearn_core.geometry.sample_sharpness import sharpness_of
from unlearn_core.methods.job import Job, Preparation
from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Batch
from unlearn_core.models.task import labels_of
from unlearn_core.spec.method_settings import MethodSettings
from unlearn_core.stages import Arrays

_ETA = 1e-3


def prepare(job: Job[MethodSettings]) -> Preparation:
    """`breaks` marks the samples that break the shortcut. `weights` keep each class's share of the data."""
    labels, groups, samples = labels_of(job.retain), job.goal.groups, {}
    if groups is not None and (breaks := breaks_the_shortcut(labels, groups, np.arange(len(labels)))).any():
        codes = np.unique(groups, return_inverse=True)[1]
    else:

        def sharpness() -> Arrays:
            return {"sharpness": sharpness_of(job.model, job.retain, _ETA, job.monitor, "first-order").numpy()}

        omega = job.stage("sharpness", {"version": 1, "eta": _ETA, "for": "shortcut"}, sharpness)["sharpness"]
        codes = (breaks := top_mask(omega, knee_count(omega))).astype(int)
        samples = {"sharpness": omega, "causal": breaks}
    cells, cell_of, sizes = np.unique(np.stack([labels, codes]), axis=1, return_inverse=True, return_counts=True)
    weights = np.bincount(labels)[labels] / (np.bincount(cells[0])[labels] * sizes[cell_of.ravel()] * len(labels))
    return Preparation(samples=samples, arrays={"breaks": breaks, "weights": weights})


def balanced_batches(job: Job[MethodSettings], preparation: Preparation) -> Iterator[Batch]:
    ends: Tensor = torch.as_tensor(preparation.arrays["weights"], device=CPU).cumsum(0)
    while True:
        drawn = torch.rand(job.training_setup.recipe.batch_size, generator=job.generator, dtype=ends.dtype, device=CPU)
        yield job.retain.at(torch.searchsorted(ends, drawn * ends[-1]))


def basis_of(job: Job[MethodSettings], preparation: Preparation) -> str:
    """Which samples were taken to break the shortcut, in words."""
    count = int(preparation.arrays["breaks"].sum())
    which = "that are sharpest" if preparation.samples else "that lie outside their class's commonest group"
    return f"the {count:,} of {len(job.retain):,} samples {which}"
