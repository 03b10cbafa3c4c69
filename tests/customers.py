"""Tables of customers, as people keep them."""

import numpy as np
import pandas as pd


def customers(rows=60, seed=0, **columns):
    """With the given columns first. `spend` tells the rows apart."""
    rng = np.random.default_rng(seed)
    features = {"spend": np.arange(rows) + 0.5, "visits": rng.normal(size=rows).round(3)}
    return pd.DataFrame({**columns, **features, "label": np.arange(rows) % 2})


def saved(table, path, **options):
    table.to_csv(path, **{"index": False, **options})
    return path
