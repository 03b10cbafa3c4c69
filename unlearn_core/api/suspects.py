"""Finding bad training samples, for a model and data of one's own."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import nn

from unlearn_core.api.given_problem import GivenProblem
from unlearn_core.errors import InputError
from unlearn_core.evaluation.suspects import ranking
from unlearn_core.models.adapter.data import UserData
from unlearn_core.monitor import TerminalMonitor


def suspects(
    model: nn.Module, data: UserData, *, wrong: UserData | None = None, like: Sequence[int] | None = None
) -> pd.DataFrame:
    """Rank a classifier's training samples by how suspect they are. It needs nothing of the training itself.

    By default it asks which labels look wrong.

    Args:
        data: The training data, as `(inputs, labels)`, a `Dataset` or a `DataLoader`.
        wrong: Samples that the model gets wrong, in the same form. It then asks which training samples drove those
            answers.
        like: The positions in `data` of samples that are known to be bad. It then asks which others are like them.

    Returns:
        A row for each sample in the order of its dataset, with its `label`, a `score` that is higher for more suspect,
        and whether it stands out enough to be `flagged`. For labels there is also the `suggested` one. If the items
        have ids, they are in `id`.

    Raises:
        InputError: if the input is wrong.

    >>> inputs = torch.cat([torch.randn(50, 4) - 2, torch.randn(50, 4) + 2])
    >>> labels = torch.tensor([1] + [0] * 49 + [1] * 50)
    >>> int(suspects(nn.Linear(4, 2), (inputs, labels))["score"].idxmax())
    0
    """
    if wrong is not None and like is not None:
        raise InputError("wrong, like: ask one question at a time.")
    with torch.inference_mode(False), TerminalMonitor() as display:
        given = GivenProblem.of(model, "model", "samples", data=data, **{} if wrong is None else {"wrong": wrong})
        training = given.examples["data"]
        if wrong is not None:
            found = ranking.by_influence(given.model, given.examples["wrong"], training, display)
        elif like is not None:
            found = ranking.by_likeness(given.model, _positions(like, len(training)), training, display)
        else:
            found = ranking.by_label(given.model, training, display)
    ids = {"id": own} if (own := given.parts["data"].about().get("id")) else {}
    return pd.DataFrame({**ids, "label": given.labels["data"], **found})


def _positions(like: Sequence[int], count: int) -> np.ndarray:
    positions = np.asarray(like.tolist() if hasattr(like, "tolist") else like)
    if positions.dtype == bool and positions.shape == (count,):
        positions = np.flatnonzero(positions)
    if positions.ndim != 1 or not len(positions) or positions.dtype.kind not in "iu":
        raise InputError("like: should list the positions of one or more samples in data, or be a mask over it.")
    if positions.min() < 0 or positions.max() >= count:
        raise InputError(f"like: the positions should be from 0 to {count - 1:,}.")
    return np.unique(positions)
