"""The pictures that a step can name. Each also gives the figures that can be read off it, for the step's text."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import plotly.graph_objects as go

from unlearn_core.audit.measures import UNLEARNED
from unlearn_core.convex.trade_off import gaussian_curve
from unlearn_core.data.dataset import CONFLICTING
from unlearn_core.data.sources import Source
from unlearn_core.errors import InputError, LabError, suggest
from unlearn_core.experiments.datasets import source_of_run
from unlearn_core.geometry.partition import purity, top_count, top_mask
from unlearn_core.plots import accuracy, audit, certified, membership, pathways, samples, source_free, traces
from unlearn_core.plots.comparison import against_retraining
from unlearn_core.plots.continual.accuracy import matrix
from unlearn_core.plots.continual.variants import variant_bars
from unlearn_core.plots.forgotten_groups import forgotten_by_group
from unlearn_core.plots.multiplier import multiplier_chart
from unlearn_core.plots.sharpness import histogram
from unlearn_core.store.files import Folder
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result

Drawn = tuple[go.Figure, dict[str, Any]]

_HEIGHT = 380
_MAIN_MEASURES = ("forget_accuracy", "retain_accuracy", "distance_to_retrained")
_RANKED = 18
_SHORTER = {"Multiplier λ": "λ", "Retain loss": "Retain"}
_MOVED = "The data has moved or changed since this run, so its samples cannot be shown."


@dataclass(frozen=True)
class _Scene:
    run: Result
    files: Folder
    store: Store

    def source(self) -> Source:
        if (found := source_of_run(self.run, self.store)) is None:
            raise InputError(_MOVED)
        return found


@dataclass(frozen=True)
class Picture:
    name: str
    _draw: Callable[..., Drawn]

    def arguments(self) -> list[str]:
        return list(inspect.signature(self._draw).parameters)[1:]

    def check(self, show: Mapping[str, Any]) -> None:
        for key in show.keys() - set(self.arguments()):
            advice = suggest(key, self.arguments()) if self.arguments() else "It takes nothing."
            raise InputError(f"the picture {self.name!r} takes no {key!r}. {advice}")

    def draw(self, run: Result, store: Store, show: Mapping[str, Any]) -> Drawn:
        try:
            return self._draw(_Scene(run, store.runs.files(run.id), store), **show)
        except LabError:
            raise
        except (LookupError, OSError, TypeError, ValueError) as error:
            cause = "a file is missing" if isinstance(error, OSError) else f"{type(error).__name__}: {error}"
            raise InputError(f"The picture {self.name!r} cannot be drawn from run {run.id} ({cause}).") from None


PICTURES: dict[str, Picture] = {}


def _picture(draw: Callable[..., Drawn]) -> None:
    name = draw.__name__.strip("_").replace("_", "-")
    PICTURES[name] = Picture(name, draw)


@_picture
def _data(scene: _Scene) -> Drawn:
    return samples.samples_sheet(scene.source(), 10, 56 if len(scene.run.provenance["classes"]) < 8 else 38), {}


@_picture
def _groups(scene: _Scene) -> Drawn:
    return accuracy.original_by_group(scene.files.read_table("predictions"), _HEIGHT), {}


@_picture
def _classes(scene: _Scene) -> Drawn:
    return accuracy.by_class(scene.files.read_table("predictions"), None), {}


@_picture
def _forgotten_groups(scene: _Scene) -> Drawn:
    return forgotten_by_group(scene.files.read_table("predictions"), scene.run.summary["forget_classes"], _HEIGHT), {}


@_picture
def _destinations(scene: _Scene) -> Drawn:
    predictions, forgotten = scene.files.read_table("predictions"), scene.run.summary["forget_classes"]
    largest = accuracy.destinations(predictions, forgotten).sort_values("mean").groupby("role").last()
    seen = {str(role): {"name": row["predicted"], "share": row["mean"]} for role, row in largest.iterrows()}
    return accuracy.where_predictions_went(predictions, forgotten), seen


@_picture
def _measures(scene: _Scene) -> Drawn:
    keys = [key for key in _MAIN_MEASURES if scene.run.metrics["unlearned"].get(key) is not None]
    return against_retraining(scene.run, keys, _HEIGHT), {}


@_picture
def _membership(scene: _Scene) -> Drawn:
    figure = membership.score_histogram(scene.files.read_table("scores"), "loss", UNLEARNED, None)
    return figure.update_layout(dragmode=False), {}


@_picture
def _sharpness(scene: _Scene, percent: float = 5) -> Drawn:
    table = scene.files.read_table("samples")
    omega, groups = table["sharpness"].to_numpy(), table["group"].to_numpy(str)
    causal = top_mask(omega, top_count(percent / 100, len(omega)))
    share, found = purity(causal, groups == CONFLICTING)
    counts = {"samples": len(omega), "taken": int(causal.sum()), "conflicting": int((groups == CONFLICTING).sum())}
    figure = histogram(omega, groups, causal, height=_HEIGHT).update_layout(dragmode=False)
    return figure, {**counts, "purity": share, "found": found}


@_picture
def _ranked_samples(scene: _Scene, end: str = "sharpest") -> Drawn:
    is_rising = {"sharpest": False, "flattest": True}[end]
    table = scene.files.read_table("samples").sort_values("sharpness", ascending=is_rising).head(_RANKED)
    conflicting = int((table["group"] == CONFLICTING).sum()) if "group" in table else None
    source = scene.source()
    if (rows := source.data.rows_of(table["id"])) is None:
        raise InputError(_MOVED)
    figure = samples.ranked_sheet(source, rows, f"The {end}")
    return figure, {"shown": len(table), "conflicting": conflicting}


@_picture
def _pathways(scene: _Scene, percent: int = 50) -> Drawn:
    layers = scene.files.read_table("layers")
    shares = layers["inside"].map(lambda counts: counts[percent]) / layers["weights"]
    seen = {
        end: {"layer": layers["layer"][at], "share": shares[at]}
        for end, at in (("most", int(shares.argmax())), ("least", int(shares.argmin())))
    }
    return pathways.mask_by_layer(layers, percent, _HEIGHT), seen


@_picture
def _movement(scene: _Scene) -> Drawn:
    layers = scene.files.read_table("movement")
    overall = float((layers["change"] ** 2).sum() / (layers["norm"] ** 2).sum()) ** 0.5
    seen = {"overall": overall, "layers": len(layers), "moved": int((layers["change"] > 0).sum())}
    return pathways.movement_by_layer(layers, _HEIGHT), seen


@_picture
def _curves(scene: _Scene) -> Drawn:
    return traces.curves(scene.run.traces, "accuracy", _HEIGHT), {}


@_picture
def _multiplier(scene: _Scene) -> Drawn:
    found = scene.run.traces
    seen = {"peak": max(filter(None, found["forget_loss"])), "forgetting": sum(map(bool, found.get("forgetting", [])))}
    figure = multiplier_chart(scene.run, [])
    return figure.for_each_yaxis(
        lambda axis: axis.update(title_text=_SHORTER.get(axis.title.text, "Forget loss"))
    ), seen


@_picture
def _relearning(scene: _Scene) -> Drawn:
    figure, table = audit.relearning_panels(scene.files.read_table)[0].figure, scene.files.read_table("relearning")
    curves = table[table["way"] == "few"].pivot_table("accuracy", "step", "role")
    if figure is None:
        raise InputError("Relearning needs one forgotten sample to train on, and another to measure.")
    seen = {"start": curves.iloc[0].to_dict(), "end": curves.iloc[-1].to_dict(), "steps": int(curves.index[-1])}
    return figure, seen


@_picture
def _tests(scene: _Scene) -> Drawn:
    tests = scene.run.summary["tests"]
    seen = {"tests": len(tests), "telling": sum(each["tells_unlearned"] for each in tests)}
    figure = audit.tests_against_retraining(tests).update_xaxes(showticklabels=False, showgrid=False)
    return figure.update_traces(showlegend=False, selector={"type": "bar"}), seen


@_picture
def _estimators(scene: _Scene) -> Drawn:
    figure = source_free.against_retraining(scene.run, scene.files.read_table("estimators"))
    figure.for_each_annotation(lambda title: title.update(text=title.text.partition(" to ")[0]))
    return figure.update_xaxes(nticks=3, tickangle=0), {}


@_picture
def _guarantee(scene: _Scene, epsilon: float = 0.75) -> Drawn:
    figure = certified.trade_off(epsilon, scene.run, scene.files.read_arrays("draws"))
    return figure, {"caught": 1 - float(gaussian_curve(np.array([0.05]), epsilon)[0])}


@_picture
def _noise_cost(scene: _Scene, removed: int = 1) -> Drawn:
    table, own = scene.files.read_table("divergences"), scene.run.spec["scaling"]["epsilon"]
    held = table[(table["epsilon"] == own) & (table["removed"] == removed)]
    means = held.pivot_table("ged", "size", "mechanism")
    seen = {
        end: {"size": int(means.index[at]), **means.iloc[at].to_dict()} for end, at in (("small", 0), ("large", -1))
    }
    return certified.cost_by_size(means), seen


@_picture
def _released(scene: _Scene) -> Drawn:
    return certified.stream_accuracy(scene.files.read_table("stream")), {}


@_picture
def _tasks(scene: _Scene, variant: str = "er", measure: str = "class_clean") -> Drawn:
    cells = scene.files.read_table("accuracy")
    cells = cells[cells["variant"] == variant]
    first = cells[cells["task"] == 0].groupby("after")[measure].mean()
    seen = {"first_learnt": first.iloc[0], "first_at_the_end": first.iloc[-1]}
    return matrix(scene.run, cells, measure), seen


@_picture
def _variants(scene: _Scene, measure: str = "class_clean", variants: str = "") -> Drawn:
    found = scene.run.summary["measures"]
    names = variants.replace(",", " ").split() or scene.run.summary["variants"]
    return variant_bars(scene.run, measure, names), {name: found[name][measure] for name in names}
