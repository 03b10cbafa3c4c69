"""The views of a landscape: what each asks to have worked out, and the words that go with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pandas as pd
import plotly.graph_objects as go

from unlearn_core.plots.landscape import TITLES, Places, Slice, known_stride, slices, surface
from unlearn_core.spec.inspections import GRID, ROLES, Surface, View
from unlearn_core.stages import Arrays
from unlearn_core.store.files import Folder


@dataclass(frozen=True)
class Line:
    name: str
    colour: str
    asked: Surface
    places: Places


@dataclass(frozen=True)
class Layout:
    lines: list[Line]
    across: str
    caption: Callable[[Sequence[Arrays]], str]
    plane: Surface | None = None
    axes: tuple[str, str] = ("", "")
    places: Places = field(default_factory=dict)
    trail: pd.DataFrame | None = None
    titles: tuple[str, str] = TITLES
    samples: pd.DataFrame | None = None  # to be shown below

    def asked(self, as_slices: bool) -> list[Surface]:
        return [self.plane] if self.plane and not as_slices else [line.asked for line in self.lines]

    def drawn(self, found: Sequence[Arrays], *, log: bool, solid: bool = False) -> tuple[go.Figure, str]:
        """The figure and its caption, from the arrays of what was `asked`."""
        points, (forgotten, retained) = len(range(0, GRID, common_stride(found) or 1)), found[0]["samples"]
        if len(found[0]["axes"]) == 2:
            figure = surface(found[0], self.axes, self.places, self.trail, log=log, solid=solid)
            grid = f"{points} × {points}"
        else:
            curves = [
                Slice(each.name, each.colour, arrays, each.places)
                for each, arrays in zip(self.lines, found, strict=True)
            ]
            figure, grid = slices(curves, self.across, log, self.titles), str(points)
        size = f"{grid} points, on {forgotten:,} forgotten and {retained:,} retained training samples."
        return figure, f"{self.caption(found)} {size}"


def common_stride(found: Sequence[Arrays]) -> int | None:
    """That of the coarsest, if all have one."""
    strides = list(map(known_stride, found))
    return max(filter(None, strides)) if all(strides) else None


def between_models(base: Surface, files: Folder, as_slices: bool) -> Layout:
    base = _with(base, zoom=1.0)
    ends = [role for role in ROLES[1:] if files.has(role)]
    lines = [
        Line(f"To the {role} model", role, _with(base, direction=number), {"original": (0,), role: (1,)})
        for number, role in enumerate(ends)
    ]

    def caption(found: Sequence[Arrays]) -> str:
        lengths = found[-1]["lengths"]
        if len(lengths) == 1:
            return f"Unlearning moved the weights by {lengths[0]:.3g}. A plane needs a retrained model too."
        return (
            f"The scales differ: unlearning moved the weights by {lengths[0]:.3g}, and the retrained "
            f"model is {lengths[1]:.3g} away, at a cosine of {found[-1]['cosine']:z.2f}. A barrier between separately "
            "trained networks is normal, and says nothing about forgetting."
            + (
                ""
                if as_slices or not files.has("trail")
                else " The path is projected onto the plane, so the loss beneath it is not its own."
            )
        )

    return Layout(
        lines,
        "Share of the way from the original",
        caption,
        base if len(ends) == 2 else None,
        ("Toward unlearned", "Toward retrained"),
        {"original": (0, 0), "unlearned": (1, 0), "retrained": (0, 1)},
        files.read_table("trail") if files.has("trail") else None,
    )


def random_directions(base: Surface, files: Folder) -> Layout:
    centre = base.centre
    roles = [role for role in ROLES if files.has(role)]
    lines = [Line(role.capitalize(), role, _with(base, centre=role, direction=0), {}) for role in roles]
    caption = (
        "Each filter of a direction is as long as the model's own, so that models can be compared. Biases and "
        "BatchNorm stay as they are (Li et al., 2018). A random direction mostly misses the few that matter."
    )
    axes = ("First direction", "Second direction")
    return Layout(lines, "Along the direction", lambda _: caption, base, axes, {centre: (0, 0)})


def cupids_directions(base: Surface) -> Layout:
    axes = ("Causal direction", "Bias direction")
    lines = [
        Line(name, colour, _with(base, direction=number), {"original": (0,)})
        for number, (name, colour) in enumerate(zip(axes, ("causal", "bias"), strict=True))
    ]
    caption = (
        "The two parts of CUPID's first step, at unit length: the forget gradient along the causal set's, on the "
        "causal pathway, and what is left of it, on the bias pathway. It moves the positive way on both. "
        "Each axis goes as far as it takes for a loss to rise."
    )
    return Layout(lines, "Distance in the weights", lambda _: caption, base, axes, {"original": (0, 0)})


def eigenvectors(base: Surface) -> Layout:
    centre, loss, axes = base.centre, base.curvature_of, ("First eigenvector", "Second eigenvector")
    lines = [
        Line(name, colour, _with(base, direction=number), {centre: (0,)})
        for number, (name, colour) in enumerate(zip(axes, ("aligned", "conflicting"), strict=True))
    ]

    def caption(found: Sequence[Arrays]) -> str:
        first, second = found[0]["eigenvalues"]
        return f"The {loss} loss curves most along these two, with eigenvalues of {first:.3g} and {second:.3g}."

    return Layout(lines, "Distance in the weights", caption, base, axes, {centre: (0, 0)})


def two_samples(base: Surface, pair: pd.DataFrame) -> Layout:
    """`pair` has the rows of a sharp and of a flat sample."""
    lines = [
        Line(f"{name}, ω = {omega:.1e}", colour, _with(base, direction=0, sample=sample), {})
        for name, colour, sample, omega in zip(
            ("Sharp sample", "Flat sample"), ("causal", "bias"), pair["id"], pair["sharpness"], strict=True
        )
    ]
    caption = "The original's weights move along each sample's own gradient. Sharpness is the rise in the first 0.001."
    titles = ("The sample's own loss", TITLES[1])
    return Layout(lines, "Distance along its gradient", lambda _: caption, titles=titles, samples=pair)


def _with(surface: Surface, **changes: object) -> Surface:
    return surface.model_copy(update=changes)


# Each view's title, and the file of the run that it needs.
VIEWS: dict[View, tuple[str, str]] = {
    "models": ("Between the models", "unlearned"),
    "random": ("Random directions", "original"),
    "cupid": ("Causal against bias", "saliency"),
    "hessian": ("Hessian eigenvectors", "original"),
    "samples": ("A sharp and a flat sample", "saliency"),
}


def layout_of(base: Surface, files: Folder, as_slices: bool) -> Layout:
    if base.view == "samples":
        return two_samples(base, files.read_table("samples").sort_values("sharpness").iloc[[-1, 0]])
    if base.view == "models":
        return between_models(base, files, as_slices)
    return (
        random_directions(base, files)
        if base.view == "random"
        else (cupids_directions if base.view == "cupid" else eigenvectors)(base)
    )
