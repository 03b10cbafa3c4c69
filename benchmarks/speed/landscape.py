"""The loss surface around a model, against setting the weights and looping over a DataLoader."""

import copy
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader

from benchmarks.speed.racing import FLOOR, OURS, Row, fastest, race, require_agreement, row
from benchmarks.speed.subjects import Pictures, Subject, bare_passes, plain_copy
from unlearn_core.geometry.landscape import Direction, Landscape, filter_normalised
from unlearn_core.models.task import Classification
from unlearn_core.spec.inspections import GRID, Surface

Places = Sequence[tuple[float, float]]


def by_loader(
    model: nn.Module, loaders: Sequence[DataLoader[tuple[Tensor, int]]], directions: list[Direction], places: Places
) -> list[list[float]]:
    moving, losses = copy.deepcopy(model), []
    origin, (u, v), device = dict(model.named_parameters()), directions, next(model.parameters()).device
    with torch.no_grad():
        for a, b in places:
            for name in u:
                moving.get_parameter(name).copy_(origin[name]).add_(u[name], alpha=a).add_(v[name], alpha=b)
            each = [
                [functional.cross_entropy(moving(x.to(device)), y.to(device), reduction="none") for x, y in loader]
                for loader in loaders
            ]
            losses.append([float(torch.cat(parts).mean()) for parts in each])
    return losses


def rows(subject: Subject, rounds: int) -> Iterator[Row]:
    """Every point costs the same, so a round takes an even share of the grid, and both sides pay for their set-up."""
    model, train, count = subject.model, subject.data.splits["train"], Surface.parse({"view": "random"}).samples
    sets = dict(zip(("forget", "retain"), np.random.default_rng(0).choice(len(train), (2, count), False), strict=True))
    generator = torch.Generator().manual_seed(subject.seed)
    directions = [filter_normalised(model, generator) for _ in range(2)]
    grid = list(product(np.linspace(-1, 1, GRID).tolist(), repeat=2))
    places = grid[:: len(grid) // (3 * subject.lightness)]
    examples = {name: subject.examples().subset(positions) for name, positions in sets.items()}
    inputs = torch.cat([each.fetch(each.rows)[0] for each in examples.values()])

    def ours() -> list[list[float]]:
        landscape = Landscape(model, Classification(), examples)
        return [list(landscape.losses(directions, place).values()) for place in places]

    def theirs(batch: int) -> list[list[float]]:
        loaders = [DataLoader(Pictures(subject.data, train[positions]), batch) for positions in sets.values()]
        return by_loader(plain, loaders, plain_directions, places)

    plain, plain_directions = plain_copy(model), [{n: d.contiguous() for n, d in each.items()} for each in directions]
    baseline = fastest((partial(theirs, batch) for batch in (64, 256)), subject.device)
    floor = partial(bare_passes, model, inputs, forwards=len(places), backwards=0)
    timings = race({OURS: ours, "DataLoader": baseline, FLOOR: floor}, rounds, subject.device)
    error = float(np.abs(np.divide(timings[OURS].answer, timings["DataLoader"].answer) - 1).max())
    work = f"Landscape, {len(places)} of {len(grid)} points"
    yield row(work, str(subject), timings, "DataLoader", 3, require_agreement("Landscape", error, 1e-3))
