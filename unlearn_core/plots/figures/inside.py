"""The figures of a classifier that are worked out from its models after the run."""

from collections.abc import Iterator

import numpy as np

from unlearn_core.errors import InputError, suggest
from unlearn_core.plots import attribution
from unlearn_core.plots.figures.scene import DATA_MOVED, Scene
from unlearn_core.plots.landscape_views import VIEWS, common_stride, layout_of
from unlearn_core.plots.panel import Panel
from unlearn_core.spec.inspections import ROLES, Attribution, AttributionMethod, Surface

_SHOWN = {"row": 48, "image": 8, "text": 4}


def pending(title: str, screen: str) -> Panel:
    remedy = f"Open it on the {screen} screen first, or ask for it with figure() in Python."
    return Panel(title, f"This view has not been worked out. {remedy}", None, is_pending=True)


def landscape(
    scene: Scene, view: str = "", shape: str = "contours", centre: str = "original", samples: int = 256
) -> Iterator[Panel]:
    """The loss as "contours", "3D" or "slices". The `view` is "models", "random", "cupid", "hessian" or "samples"."""
    files = scene.files
    base = Surface.parse(
        {"view": view or ("models" if files.has("unlearned") else "random"), "centre": centre, "samples": samples}
    )
    if shape not in (shapes := ("contours", "3D", "slices")):
        raise InputError(f"shape: {shape!r} is not known. {suggest(shape, shapes)}")
    title, needed = VIEWS[base.view]
    has_retained = (scene.read("splits")["split"] == "train").sum() > len(scene.read("forgotten"))
    if (
        not has_retained
        or not files.has(needed)
        or (base.view == "models" and scene.has("movement") and scene.read("movement").empty)
    ):
        return
    layout = layout_of(base, files, shape == "slices")
    if common_stride(found := list(map(scene.inspected, layout.asked(shape == "slices")))):
        figure, text = layout.drawn(found, log=base.view != "samples", solid=shape == "3D")
        yield Panel(f"The loss landscape: {title[0].lower()}{title[1:]}", text, figure)
    else:
        yield pending("The loss landscape", "Landscape")


def attributions(scene: Scene, method: AttributionMethod = "Integrated Gradients") -> Iterator[Panel]:
    """What speaks for the true class in forgotten samples. The other methods are "Occlusion" and "Grad-CAM"."""
    run, title = scene.run, "Attributions"
    noun = run.provenance.get("looks_like", run.provenance["noun"])
    if noun not in _SHOWN or (noun != "row" and not scene.named):
        return
    table = scene.read("samples")
    table = table.iloc[np.random.default_rng(0).permutation(len(table))[: _SHOWN[noun]]]
    roles = [role for role in ROLES if scene.files.has(role)]
    found = scene.inspected(Attribution.parse({"method": method, "roles": roles, "ids": table["id"].tolist()}))
    if found.get("done", 0) < 1:
        yield Panel(
            title, "Ask for them with figure() in Python, or see the Attribution screen.", None, is_pending=True
        )
        return
    maps, answers, headings = (
        found["maps"],
        np.array(run.provenance["classes"])[found["predicted"]],
        table["class"].tolist(),
    )
    if noun == "row":
        names = attribution.text_in(found["features"])
        figure = attribution.feature_bars(maps, roles, names)
    elif noun == "text":
        figure = attribution.token_sheet(attribution.text_in(found["tokens"]), maps, roles, headings, answers)
    else:
        figure = attribution.heat_sheet(
            found["pictures"] if "pictures" in found else _pictures(scene, table["id"].tolist()),
            maps,
            roles,
            headings,
            answers,
        )
    yield Panel(title, f"By {method}, on {len(table)} forgotten samples.", figure)


def _pictures(scene: Scene, ids: list[str]) -> np.ndarray:
    source = scene.source()
    if (rows := source.data.rows_of(ids)) is None:
        raise InputError(DATA_MOVED)
    return source.pictures(rows)
