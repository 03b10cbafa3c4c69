"""The figures of a run on a linear head, as tables of text for the screens, the terminal and the report."""

import pandas as pd

from unlearn_core.convex.trade_off import DELTA, classic_epsilon_for
from unlearn_core.plots.panel import ResultTable
from unlearn_core.spec.convex import ESTIMATORS, MECHANISMS
from unlearn_core.spec.measures import MEASURES
from unlearn_core.store.result import Result
from unlearn_core.wording import counted

# The Gaussian paper's own slopes of GED in p, by m, for n = p from 500 to 5,000 and ε = 0.75.
PAPERS_SLOPES = {"gaussian": {1: -0.47, 5: -0.54, 10: -0.51}, "laplace": {1: 0.03, 5: -0.03, 10: -0.01}}
PAPERS_SLOPE_IN_REMOVED = 1.4


def estimators_table(run: Result) -> ResultTable:
    titles = {"retain_accuracy": "Test accuracy", "forget_accuracy": "On forgotten data", "attack_auc": "Attack AUC"}
    found = {ESTIMATORS[name]: means for name, means in run.summary["estimators"].items()}
    found["Retrained (the target)"] = {
        **run.metrics["retrained"],
        "distance_ratio": 0,
        "seconds": run.seconds["retrain"],
    }
    rows = [
        {
            "Estimator": label,
            "Distance ratio": f"{of['distance_ratio']:.2f}"
            if not 0 < of["distance_ratio"] < 0.005
            else f"{of['distance_ratio']:.0e}",
            **{title: MEASURES[key].format(of[key]) for key, title in titles.items()},
            "Seconds": f"{of['seconds']:.2f}",
        }
        for label, of in found.items()
    ]
    legend = (
        f"Means of {counted(run.summary['splits'], 'split')}. The ratio is the distance to the retrained weights, as a "
        "share of the original's. A wrecked model also has an AUC near 0.5, so read it beside the accuracy. The true "
        "Hessian needs the retained data, and NegGrad and random labels are stopped with hindsight at their best."
    )
    return ResultTable("Each estimator", pd.DataFrame(rows), legend)


def own_head_table(run: Result) -> ResultTable:
    rows = [
        {
            "Weights": role.capitalize(),
            "Accuracy on the forget set": f"{run.metrics[role]['forget_accuracy']:.1%}",
            "Its mean loss": f"{run.summary['forget_loss'][role]:.4g}",
        }
        for role in ("original", "unlearned")
    ]
    return ResultTable(
        "Your head", pd.DataFrame(rows), f"The weights moved by {run.summary['relative_step']:.1%} of their length."
    )


def slopes_table(run: Result, measure: str) -> ResultTable:
    prefix, removed = "" if measure == "ged" else "ued_", run.summary["removed"]

    def beside(slope: float | None, papers: float | None = None) -> str:
        own = "n/a" if slope is None else f"{round(slope, 2) + 0:.2f}"
        return own if papers is None or prefix else f"{own} (paper: {papers})"

    rows = []
    for name, label in MECHANISMS.items():
        in_size = zip(removed, run.summary[f"{prefix}slopes"][name], strict=True)
        in_removed = run.summary[f"{prefix}slopes_in_removed"][name]
        rows.append(
            {
                "Noise": label,
                **{f"In p, m = {m}": beside(slope, PAPERS_SLOPES.get(name, {}).get(m)) for m, slope in in_size},
                "In ε": beside(run.summary[f"{prefix}slopes_in_epsilon"][name][0]),
                "In m": beside(in_removed, PAPERS_SLOPE_IN_REMOVED if name == "gaussian" else None),
            }
        )
    legend = (
        "Fitted on log-log axes. The paper's are for its simulated data, with p from 500 to 5,000 and ε = 0.75. Of "
        "each noise's slope in m, 0.5 is the √m in our calibration of r."
    )
    return ResultTable(
        f"Slopes of {measure.upper()}", pd.DataFrame(rows), legend if not prefix else "On the deleted rows."
    )


def stream_table(run: Result) -> ResultTable:
    of = run.summary

    def in_both_forms(epsilon: float) -> str:
        return f"{epsilon:.3g}, or ({classic_epsilon_for(epsilon, DELTA):.3g}, {DELTA:g}) as (ε, δ)"

    rows = {
        "Requests certified": f"{of['certified']:,} of {of['requests']:,}",
        "Largest distance to retraining, in radii": f"{of['max_error_over_radius']:.2g}",
        "The same if the weights were never updated": f"{of['idle_error_over_radius']:,.1f}",
        "Test accuracy, released and retrained": f"{of['released_accuracy']:.1%} and {of['retrained_accuracy']:.1%}",
        "ε of one release": in_both_forms(of["epsilon"]),
        "ε of all releases together": in_both_forms(of["composed_epsilon"]),
        "Newton steps for a request": f"{of['mean_steps']:.1f}",
    }
    legend = f"The radius, {of['radius']:g}, was fixed beforehand. No seed repeats the noise."
    return ResultTable("The stream", pd.DataFrame({"Figure": list(rows), "Value": list(rows.values())}), legend)
