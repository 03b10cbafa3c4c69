import numpy as np
import pandas as pd
import pytest

from tests.support import TOY
from unlearn_core import run
from unlearn_core.plots import accuracy, pathways
from unlearn_core.plots.sharpness import histogram
from unlearn_core.plots.traces import multiplier_chart, resting
from unlearn_core.plots.trade_offs import front_of

PREDICTIONS = pd.DataFrame(
    [
        ("retrained", 1, "<b>a", "all", "<b>a", 1),
        ("retrained", 1, "<b>a", "all", "b", 3),
        ("retrained", 2, "<b>a", "all", "b", 4),
        ("retrained", 1, "b", "all", "b", 2),
        ("retrained", 2, "b", "all", "b", 2),
    ],
    columns=["role", "number", "class", "group", "predicted", "count"],
)


def test_a_class_that_one_model_never_predicts_counts_as_zero():
    table = accuracy.destinations(PREDICTIONS, ["<b>a"]).set_index("predicted")
    assert table.loc["<b>a", ["mean", "min", "max"]].tolist() == [0.125, 0, 0.25]


def test_bars_hold_the_accuracies_and_show_names_as_text():
    bars = accuracy.by_class(PREDICTIONS, None).data[0]
    assert (list(bars.x), list(bars.y)) == (["&lt;b&gt;a", "b"], [0.125, 1])


@pytest.mark.parametrize("values", [[1e-300, 0, -1e-9, 1e-3, 2.0], [0.0, 0.0], [0.5]])
def test_the_histogram_loses_no_sample(values):
    sharpness = np.array(values)
    causal = np.arange(len(values)) == sharpness.argmax()
    figure = histogram(sharpness, np.where(causal, "causal", "bias"), causal)
    assert sum(sum(bars.y) for bars in figure.data) == len(values)


@pytest.mark.parametrize("values", [[2.70e-4, 2.71e-4], [0.5, 3.0], [1e-5, 2.0]])
def test_the_histogram_has_ticks_however_narrow_it_is(values):
    axis = histogram(np.array(values), np.array(["bias", "causal"]), np.array([False, True])).layout.xaxis
    low, high = np.log10(values)
    assert len(set(axis.ticktext)) == len(axis.tickvals) > 1 and all(low <= at <= high for at in axis.tickvals)


@pytest.mark.parametrize("shape", [(), (7,), (5, 3, 3), (9, 1, 1)])
def test_tiling_shows_every_weight_once(shape):
    weights = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    tiles = pathways.tiled(weights)
    assert sorted(tiles[~np.isnan(tiles)]) == list(weights.flat)


def test_stretches_of_rest():
    assert resting({"forgetting": [0, 1, 1, 0, 0, 1, 0]}) == [(2, 4), (5, 6)]
    assert resting({}) == []


def test_neither_the_original_nor_a_control_is_on_the_front():
    rows = [("cupid", 0, 0.7, 0.99), ("cupid", 9, 0.1, 0.7), ("saul", 9, 0.2, 0.6), ("head-only", 1, 0.0, 0.9)]
    points = pd.DataFrame(rows, columns=["name", "step", "forget_accuracy", "retain_accuracy"]).assign(final=True)
    points["is_control"] = points["name"] == "head-only"
    bands = {"forget_accuracy": (0, 0), "retain_accuracy": (0.7, 0.8)}
    assert front_of(points, "forget_accuracy", "retain_accuracy", bands).index.tolist() == [1]


def test_a_band_joins_the_measured_steps_and_has_no_gap(shared_home):
    result = run("cupid-fashion", {**TOY, "method": {"name": "finetune", "stop": "budget", "steps": 47}})
    band, steps = multiplier_chart(result, []).data[0], [*range(41), 45, 47]
    assert list(band.x) == [*steps, *steps[::-1]] and None not in band.y
    assert (band.y[42], band.y[43]) == (result.traces["forget_loss_min"][47], result.traces["forget_loss_max"][47])
