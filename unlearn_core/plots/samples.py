"""Sheets of a dataset's own images."""

import numpy as np
import plotly.graph_objects as go

from unlearn_core.data.dataset import Rows
from unlearn_core.data.sources import Source
from unlearn_core.plots.images import sheet

MOST_CLASSES, _MOST_GROUPS = 12, 3


def samples_sheet(source: Source, columns: int, row_height: int = 52) -> go.Figure:
    """The first training images of each class, by group if there are few."""
    data = source.data
    train, names = data.splits["train"], data.classes[:MOST_CLASSES]
    by_group = data.groups is not None and len(np.unique(data.groups[train])) <= _MOST_GROUPS
    groups = data.groups[train] if by_group and data.groups is not None else np.full(len(train), "training images")
    blocks = {}
    for group in np.unique(groups):
        rows = train[groups == group]
        count = columns // len(np.unique(groups))
        chosen = [rows[data.labels[rows] == label][:count] for label in range(len(names))]
        pictures = source.pictures(np.concatenate(chosen))
        blocks[f"{len(rows):,} {group}"] = np.split(pictures, np.cumsum(list(map(len, chosen)))[:-1])
    return sheet(blocks, names, row_height)


def ranked_sheet(source: Source, rows: Rows, title: str, columns: int = 6) -> go.Figure:
    """In reading order, with each row's ranks beside it."""
    pictures = source.pictures(rows)
    starts = range(0, len(pictures), columns)
    ranks = [f"{start + 1} to {min(start + columns, len(pictures))}" for start in starts]
    return sheet({title: [pictures[start : start + columns] for start in starts]}, ranks, 90)
