"""Stored suspects as a table. Free of torch."""

import numpy as np
import pandas as pd

from unlearn_core.data.dataset import SampleSet
from unlearn_core.stages import Arrays


def suspects_table(data: SampleSet, found: Arrays, outputs: list[str]) -> pd.DataFrame:
    """In the data's order, and indexed by its rows. `outputs` are the classes in the model's own order."""
    rows, names = found["rows"], np.array(data.classes)
    columns = {
        "id": data.ids[rows],
        "label": names[data.labels[rows]],
        "score": found["score"],
        "flagged": found["flagged"],
    }
    return pd.DataFrame(
        columns | ({"suggested": np.array(outputs)[found["suggested"]]} if "suggested" in found else {}), rows
    )
