"""Small problems for linear heads."""

import numpy as np
import pandas as pd
import torch

from unlearn_core.convex.losses import loss_named, output_count, targets_of
from unlearn_core.convex.objective import Dense, EmpiricalRisk


def rows_and_labels(classes, rows, features, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((rows, features)) * np.linspace(0.5, 1.5, features) / np.sqrt(features)
    return values, (values @ rng.normal(0, 3, (features, classes)) + rng.gumbel(size=(rows, classes))).argmax(1)


def problem(loss, classes, rows=150, features=8, penalty=1.0, seed=0):
    values, labels = map(torch.tensor, rows_and_labels(classes, rows, features, seed))
    outputs = output_count(classes)
    return EmpiricalRisk(Dense(values), targets_of(labels, outputs), loss_named(loss, outputs), penalty), labels


def write_table(path, classes=3, rows=120, features=5, ids=None):
    values, labels = rows_and_labels(classes, rows, features)
    table = pd.DataFrame(values, columns=[f"x{number}" for number in range(features)])
    table = table.assign(id=ids or [f"person-{row:03}" for row in range(rows)], label=[f"kind {it}" for it in labels])
    table.to_csv(path, index=False)
    return table
