"""A run's loss surfaces: the directions of each view, and the grid, from coarse to fine."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import torch

from unlearn_core.errors import InputError
from unlearn_core.geometry.curvature import top_eigenvectors
from unlearn_core.geometry.landscape import (
    Direction,
    Landscape,
    filter_normalised,
    gradient_of,
    inner,
    length_of,
    toward,
    unit,
)
from unlearn_core.geometry.partition import pathway_mask
from unlearn_core.methods.cupid import climbed_task
from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Examples
from unlearn_core.models.task import Classification, score
from unlearn_core.runs.inspections.reopening import ReopenedRun
from unlearn_core.spec.inspections import GRID, ROLES, STRIDES, Surface
from unlearn_core.stages import Arrays

_TASK = Classification()
# On the grid from one of these to the other, 0 and 1 are points of even the coarsest stride.
_AROUND_THE_MODELS = (-0.25, 1.25)


def fill(run: ReopenedRun, surface: Surface, arrays: Arrays) -> Iterator[float]:
    """Adds to `arrays` what they lack, and yields the share that is done.

    `forget` and `retain` are losses over `axes`, NaN until known. `at/ROLE` holds a model's own two losses.
    """
    sets = loss_sets(run, surface)
    landscape = Landscape(run.model(surface.centre), _TASK, sets)
    directions, ends, facts = _view(run, surface, sets, landscape)
    if surface.direction is not None:
        directions, ends = [directions[surface.direction]], [ends[surface.direction]]
    if not arrays:
        arrays |= {name: np.full([GRID] * len(directions), np.nan) for name in sets}
        arrays |= {
            "axes": np.array([np.linspace(*pair, GRID) for pair in ends]),
            "samples": np.array(list(map(len, sets.values()))),
        }
        arrays |= {name: np.array(value, np.float64) for name, value in facts.items()}
    for place in _coarse_to_fine(len(directions)):
        if np.isnan(arrays["forget"][place]):
            lengths = [float(axis[at]) for axis, at in zip(arrays["axes"], place, strict=True)]
            for name, loss in landscape.losses(directions, lengths).items():
                arrays[name][place] = math.inf if math.isnan(loss) else loss
            yield float(np.mean(~np.isnan(arrays["forget"])))


def loss_sets(run: ReopenedRun, surface: Surface) -> dict[str, Examples]:
    """Training samples, the same for every view."""
    forget = run.forget() if surface.sample is None else run.rows([surface.sample])
    if not len(retain := run.retain()):
        raise InputError("A landscape needs retained data, and this run's data holds only what was forgotten.")
    sides = {"forget": forget, "retain": retain}
    return {name: _some(run, rows, surface.samples) for name, rows in sides.items()}


def _some(run: ReopenedRun, rows: np.ndarray, most: int) -> Examples:
    return run.inputs.examples.subset(rows).sample(most, torch.Generator(CPU).manual_seed(0))


def _coarse_to_fine(dimensions: int) -> Iterator[tuple[int, ...]]:
    for stride in STRIDES:
        yield from product(range(0, GRID, stride), repeat=dimensions)


def _view(
    run: ReopenedRun, surface: Surface, sets: dict[str, Examples], landscape: Landscape
) -> tuple[list[Direction], list[tuple[float, float]], dict[str, Any]]:
    """The directions, the ends of their axes, and what a caption needs."""
    model, roles = run.model(surface.centre), [surface.centre]
    facts: dict[str, Any] = {}
    if surface.view == "models":
        roles = list(ROLES[: 2 if surface.direction == 0 else 3])
        directions = [toward(model, run.model(role)) for role in roles[1:]]
        weights = [{name: each[name] for name, _ in model.named_parameters()} for each in directions]
        facts = {"lengths": list(map(length_of, weights)), "cosine": inner(unit(weights[0]), unit(weights[-1]))}
    elif surface.view == "random":
        generator = torch.Generator(CPU).manual_seed(surface.seed)
        directions = [filter_normalised(model, generator) for _ in range(2)]
    elif surface.view == "hessian":
        pairs = top_eigenvectors(model, _TASK, sets[surface.curvature_of])
        directions, facts = [vector for _, vector in pairs], {"eigenvalues": [value for value, _ in pairs]}
    elif surface.view == "cupid":
        directions = _cupids(run, surface, sets["forget"])
    else:
        directions = [unit(gradient_of(model, _TASK, sets["forget"]))]
    facts |= {f"at/{role}": [score(_TASK, run.model(role), each).loss for each in sets.values()] for role in roles}
    if surface.view == "models":
        return directions, [_AROUND_THE_MODELS] * 2, facts
    if surface.view == "samples":  # any two samples share their axis
        reaches = [_usual_reach(run, surface) / 4]
    else:
        reaches = [1.0 if surface.view == "random" else landscape.reach(direction) for direction in directions]
    return directions, [(-reach * surface.zoom, reach * surface.zoom) for reach in reaches], facts


def _usual_reach(run: ReopenedRun, surface: Surface) -> float:
    model, forget = run.model(surface.centre), _some(run, run.forget(), surface.samples)
    return Landscape(model, _TASK, {"forget": forget}).reach(unit(gradient_of(model, _TASK, forget)))


def _cupids(run: ReopenedRun, surface: Surface, forget: Examples) -> list[Direction]:
    """g_proj on the causal pathway and g_bias off it, as at the method's first step."""
    if not run.files.has("saliency"):
        raise InputError("This run has no pathways, which are CUPID's.")
    model, settings = run.model("original"), run.result.current_spec["method"]
    causal = _some(run, run.forget()[run.files.read_table("samples")["causal"].to_numpy()], surface.samples)
    task = climbed_task(settings["loss"], model)
    gradient, along = gradient_of(model, task, forget), unit(gradient_of(model, task, causal))
    masks = pathway_mask(run.files.read_arrays("saliency"), settings["mask_share"], settings["mask_scope"])
    inside = {name: torch.as_tensor(masks[name], device=run.device) for name in gradient}
    length = inner(gradient, along)
    return [
        unit({name: length * along[name] * mask for name, mask in inside.items()}),
        unit({name: (gradient[name] - length * along[name]) * ~mask for name, mask in inside.items()}),
    ]
