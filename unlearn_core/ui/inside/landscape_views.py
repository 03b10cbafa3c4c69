"""The views of the Landscape screen: each one's own controls, what it asks for, and the words that go with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pandas as pd
import streamlit as st

from unlearn_core.plots.landscape import TITLES, Places
from unlearn_core.spec.inspections import ROLES, Role, Surface
from unlearn_core.stages import Arrays
from unlearn_core.store.files import Folder

OPENED_SAMPLE = "landscape/sample"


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
            + ("" if as_slices else " The path is projected onto the plane, so the loss beneath it is not its own.")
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


def random_directions(base: Surface, files: Folder, as_slices: bool) -> Layout:
    centre = "original" if as_slices else _centre(files)
    base = _with(base, seed=st.number_input("Draw", 1, 999, help="Another number draws other directions.", width=130))
    roles = [role for role in ROLES if files.has(role)]
    lines = [Line(role.capitalize(), role, _with(base, centre=role, direction=0), {}) for role in roles]
    caption = (
        "Each filter of a direction is as long as the model's own, so that models can be compared. Biases and "
        "BatchNorm stay as they are (Li et al., 2018). A random direction mostly misses the few that matter."
    )
    axes = ("First direction", "Second direction")
    return Layout(lines, "Along the direction", lambda _: caption, _with(base, centre=centre), axes, {centre: (0, 0)})


def cupids_directions(base: Surface, files: Folder, as_slices: bool) -> Layout:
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


def eigenvectors(base: Surface, files: Folder, as_slices: bool) -> Layout:
    centre = _centre(files)
    loss = st.segmented_control(
        "Hessian of", ["forget", "retain"], default="forget", required=True, format_func="{} loss".format
    )
    base, axes = _with(base, centre=centre, curvature_of=loss), ("First eigenvector", "Second eigenvector")
    lines = [
        Line(name, colour, _with(base, direction=number), {centre: (0,)})
        for number, (name, colour) in enumerate(zip(axes, ("aligned", "conflicting"), strict=True))
    ]

    def caption(found: Sequence[Arrays]) -> str:
        first, second = found[0]["eigenvalues"]
        return f"The {loss} loss curves most along these two, with eigenvalues of {first:.3g} and {second:.3g}."

    return Layout(lines, "Distance in the weights", caption, base, axes, {centre: (0, 0)})


def two_samples(base: Surface, files: Folder, as_slices: bool) -> Layout:
    ranked = files.read_table("samples").sort_values("sharpness", ascending=False, ignore_index=True)
    count, opened = len(ranked), ranked.index[ranked["id"] == st.session_state.get(OPENED_SAMPLE)]
    starts = {"Sharp sample": 1, "Flat sample": count}
    if len(opened):
        starts["Sharp sample" if opened[0] < count / 2 else "Flat sample"] = int(opened[0]) + 1
    advice = f"Its rank by sharpness, from 1, the sharpest, to {count:,}."
    pair = ranked.iloc[[st.number_input(name, 1, count, at, help=advice, width=150) - 1 for name, at in starts.items()]]
    lines = [
        Line(f"{name}, ω = {omega:.1e}", colour, _with(base, direction=0, sample=sample), {})
        for name, colour, sample, omega in zip(starts, ("causal", "bias"), pair["id"], pair["sharpness"], strict=True)
    ]
    caption = "The original's weights move along each sample's own gradient. Sharpness is the rise in the first 0.001."
    titles = ("The sample's own loss", TITLES[1])
    return Layout(lines, "Distance along its gradient", lambda _: caption, titles=titles, samples=pair)


def _centre(files: Folder) -> Role:
    roles = [role for role in ROLES if files.has(role)]
    return st.segmented_control("Around", roles, default=roles[0], required=True, format_func=str.capitalize)


def _with(surface: Surface, **changes: object) -> Surface:
    return surface.model_copy(update=changes)
