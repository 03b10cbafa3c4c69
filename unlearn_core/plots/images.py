"""A sheet of sample images, in labelled rows and blocks of columns."""

import base64
import io
from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray
from PIL import Image

from unlearn_core.data.dataset import Rows
from unlearn_core.data.sources import Source
from unlearn_core.plots.style import literal, styled

Pictures = NDArray[np.uint8]

_TILE, _GAP = 56, 4


def enlarged(picture: Pictures, side: int) -> Image.Image:
    """Small images keep their square pixels: smoothing would show detail that the model never saw."""
    resampling = Image.Resampling.NEAREST if len(picture) <= side else Image.Resampling.BILINEAR
    return Image.fromarray(picture).resize((side, side), resampling)


def as_source(image: Image.Image) -> str:
    content = io.BytesIO()
    image.save(content, "PNG")
    return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"


def sheet(blocks: Mapping[str, Sequence[Pictures]], row_names: Sequence[str], row_height: int = 52) -> go.Figure:
    """`blocks` maps a heading to the pictures of each row."""
    step = _TILE + _GAP
    widths = [max(map(len, rows)) * step for rows in blocks.values()]
    lefts = np.cumsum([0, *(width + step // 3 for width in widths[:-1])]).tolist()
    canvas = Image.new("RGBA", (lefts[-1] + widths[-1], len(row_names) * step))
    for left, rows in zip(lefts, blocks.values(), strict=True):
        for row, pictures in enumerate(rows):
            for column, picture in enumerate(pictures):
                canvas.paste(enlarged(picture, _TILE), (left + column * step, row * step))
    figure = styled(
        go.Figure(go.Image(source=as_source(canvas), hoverinfo="skip")), height=len(row_names) * row_height + 40
    )
    plain = {"showgrid": False, "zeroline": False, "fixedrange": True}
    middles = [left + width / 2 for left, width in zip(lefts, widths, strict=True)]
    figure.update_xaxes(side="top", tickvals=middles, ticktext=list(map(literal, blocks)), **plain)
    middles = [row * step + _TILE / 2 for row in range(len(row_names))]
    return figure.update_yaxes(tickvals=middles, ticktext=list(map(literal, row_names)), **plain)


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


def ranked_sheet(source: Source, rows: Rows, title: str, columns: int = 6, start: int = 1) -> go.Figure:
    """Draw the images in reading order, with each row's ranks beside it."""
    pictures = source.pictures(rows)
    firsts = range(0, len(pictures), columns)
    ranks = [f"{start + first} to {start - 1 + min(first + columns, len(pictures))}" for first in firsts]
    return sheet({title: [pictures[first : first + columns] for first in firsts]}, ranks, 90)
