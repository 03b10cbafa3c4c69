"""The figures of the runs on a linear head."""

from collections.abc import Iterator

import numpy as np

from unlearn_core.convex.trade_off import gaussian_curve
from unlearn_core.plots.figures.scene import FigureList, Scene
from unlearn_core.plots.heads import certified, source_free, tables
from unlearn_core.plots.panel import Panel, ResultTable
from unlearn_core.store.result import Result

DIVERGENCES = {
    "ged": "GED is the mean absolute difference in loss from the retrained model, on fresh rows. Noise is worth its "
    "while only below the line for doing nothing. A second step leaves so little error that any noise is cheap.",
    "ued": "UED is the mean absolute difference in loss from the retrained model, on the deleted rows.",
}
TRADE_OFF = (
    "No test that sees one release gets below the blue curve. The dots are the best test there is, on 50,000 noised "
    "releases a side. Here r is a sampled maximum, and so no certificate; a ledger's is one."
)


def estimators(scene: Scene) -> Iterator[Panel]:
    """Each estimator of the Hessian, against retraining."""
    if scene.files.has("estimators"):
        figure = source_free.against_retraining(scene.run, scene.read("estimators"))
        if scene.brief:
            figure.for_each_annotation(lambda title: title.update(text=title.text.partition(" to ")[0]))
            figure.update_xaxes(nticks=3, tickangle=0)
        text = "The target is green: the retrained models of the splits. Doing nothing has a ratio of 1."
        yield Panel("Beside retraining", text, figure)


def hessians(scene: Scene) -> Iterator[Panel]:
    """The estimated Hessians of the retained data, beside the true one."""
    run, files = scene.run, scene.files
    if not files.has("hessians"):
        yield Panel("Hessians", "A mixed-linear model has too many weights for its Hessian to be formed.", None)
        return
    arrays = files.read_arrays("hessians")
    mean = " For logistic loss each is the mean over outputs." * (run.spec["head"]["loss"] == "logistic")
    corner = f"The first {len(next(arrays[key] for key in arrays if key.startswith('corner')))} features"
    yield Panel("Hessians of the retained data", f"{corner}, on one scale.{mean}", source_free.heatmaps(arrays))
    text = "An estimate that is too flat where the truth is steep overshoots; one that is too steep barely moves."
    yield Panel("Their eigenvalues", text, source_free.spectra(arrays))


def bound(scene: Scene) -> Iterator[Panel]:
    """The paper's bound on the retained gradient, beside the gradient itself."""
    run = scene.run
    if "estimators" in run.summary:
        squared = ", which is 0 for squared loss" * (run.spec["head"]["loss"] == "squared")
        text = (
            f"The retained data's gradient is 0 at retraining. The paper bounds it by γ n_r ‖step‖²{squared}. That "
            "leaves out the estimate's own error, so it is no certificate."
        )
        yield Panel("The paper's bound", text, source_free.bound_and_gradient(run))


def sweeps(scene: Scene) -> Iterator[Panel]:
    """The distance to retraining as one setting at a time changes."""
    run, files = scene.run, scene.files
    if files.has("sweeps"):
        text = "Means of up to three splits. Probes pin the Hessian down once there are d(d + 1) of them."
        yield Panel("Sweeps", text, source_free.sweeps(files.read_table("sweeps")))
    elif run.active:
        yield Panel("Sweeps", "They come last, and are on their way.", None)
    elif "estimators" in run.summary:
        why = "A mixed-linear model has none." if run.spec["head"]["linearised_layers"] else "Run again with Sweeps on."
        yield Panel("Sweeps", f"This run has no sweeps. {why}", None)


def guarantee(scene: Scene, epsilon: float | None = None) -> Iterator[Panel]:
    """The trade-off curve that no test can beat at `epsilon`, which is the run's own unless given."""
    epsilon = epsilon or scene.run.spec["scaling"]["epsilon"]
    figure = certified.trade_off(epsilon, scene.run, scene.files.read_arrays("draws"))
    values = {"caught": 1 - float(gaussian_curve(np.array([0.05]), epsilon)[0])}
    yield Panel("What any test can do", TRADE_OFF, figure, values)


def divergences(scene: Scene) -> Iterator[Panel]:
    """GED and UED against the model's size and against ε."""
    for measure, text in DIVERGENCES.items():
        figure = certified.divergences(scene.run, scene.read("divergences"), measure, scene.run.summary["removed"][0])
        yield Panel(measure.upper(), text, figure)


def noise_cost(scene: Scene, removed: int = 1) -> Iterator[Panel]:
    """GED against the model's size, for requests of `removed` rows."""
    table, own = scene.read("divergences"), scene.run.spec["scaling"]["epsilon"]
    means = table[(table["epsilon"] == own) & (table["removed"] == removed)].pivot_table("ged", "size", "mechanism")
    values = {
        end: {"size": int(means.index[at]), **means.iloc[at].to_dict()} for end, at in (("small", 0), ("large", -1))
    }
    yield Panel("What the noise costs", DIVERGENCES["ged"], certified.cost_by_size(means), values)


def requests(scene: Scene) -> Iterator[Panel]:
    """The certified bound and the true distance to retraining, request by request."""
    text = "Weights are released only once the bound is within the radius. The true distance is to exact retraining."
    yield Panel("Every request", text, certified.stream_errors(scene.run, scene.read("stream")))


def released(scene: Scene) -> Iterator[Panel]:
    """The test accuracy of the released weights, request by request."""
    figure = certified.stream_accuracy(scene.read("stream"))
    yield Panel("What the noise costs", "The released weights carry the noise.", figure)


class _HeadFigures(FigureList):
    def setting(self, run: Result) -> dict[str, str]:
        return {**super().setting(run), "Model": f"A linear head, {run.spec['head']['loss']} loss"}


class SourceFreeFigures(_HeadFigures):
    """A removal without the retained data."""

    reported = (estimators, hessians, bound, sweeps)

    def summary_tables(self, run: Result) -> list[ResultTable]:
        table = tables.estimators_table if "estimators" in run.summary else tables.own_head_table
        return [table(run)] if run.status == "done" else []


class ScalingFigures(_HeadFigures):
    """The cost of certified noise as models grow."""

    reported, others = (guarantee, divergences), (noise_cost,)

    def summary_tables(self, run: Result) -> list[ResultTable]:
        return [tables.slopes_table(run, measure) for measure in DIVERGENCES] if run.status == "done" else []


class StreamFigures(_HeadFigures):
    """A stream of certified deletions."""

    reported = (requests, released)

    def summary_tables(self, run: Result) -> list[ResultTable]:
        return [tables.stream_table(run)] if run.status == "done" else []
