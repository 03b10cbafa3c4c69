"""Stored suspects as a table. Free of torch."""

import numpy as np
import pandas as pd

from unlearn_core.data.dataset import Rows, Strings
from unlearn_core.stages import Arrays


def suspects_table(ids: Strings, labels: Rows, classes: list[str], found: Arrays) -> pd.DataFrame:
    """In the data's order, and indexed by its rows."""
    rows, names = found["rows"], np.array(classes)
    columns = {"id": ids[rows], "label": names[labels[rows]], "score": found["score"], "flagged": found["flagged"]}
    return pd.DataFrame(columns | ({"suggested": names[found["suggested"]]} if "suggested" in found else {}), rows)
