"""Methods with their default settings, on every class in turn.

python -m benchmarks.defaults [--methods NAME...] [--seeds 0 1] [--set a.b=VALUE]...

Runs go to a store of their own, unless UNLEARN_LAB_HOME names one.
"""

import argparse
from statistics import mean

from benchmarks.common import own_store, print_table
from unlearn_core import run
from unlearn_core.spec.loading import load_spec, parse_override
from unlearn_core.spec.methods import self_contained_methods
from unlearn_core.store.datasets import read_source
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result


def figures(result: Result) -> dict[str, float | None]:
    def retain(role: str) -> float:
        return 100 * (result.metrics[role]["retain_accuracy"] or 0)

    peak = max(loss for loss in result.traces["forget_loss"] if loss is not None)
    target, multiplier = result.summary["forget_target"], result.traces.get("multiplier")
    return {
        "Forget %": 100 * (result.metrics["unlearned"]["forget_accuracy"] or 0),
        "Retain, against the original": retain("unlearned") - retain("original"),
        "Retain, against retraining": retain("unlearned") - retain("retrained") if result.references else None,
        "Steps": result.summary["steps"],
        "Sharpness AUC %": (auc := result.summary.get("sharpness_auc")) and 100 * auc,
        "Peak forget loss over α": target and peak / target,
        "Last λ": multiplier[-1] if multiplier else None,
    }


def spread(values: list[float]) -> str:
    return f"{mean(values):.1f} ({min(values):.1f} to {max(values):.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--methods", nargs="+", default=[m for m in self_contained_methods() if m not in ("none", "retrain")]
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--set", action="append", default=[])
    args = parser.parse_args()
    overrides = {"reference.seeds": 0, **dict(map(parse_override, args.set))}
    data = load_spec("cupid-fashion", overrides).data
    with own_store():
        classes, rows = read_source(data, 0, Store(), "never").data.classes, []
        for method in args.methods:
            changes = ({"method.name": method, "seed": s, "forget.classes": c} for s in args.seeds for c in classes)
            runs = [figures(run("cupid-fashion", {**overrides, **change})) for change in changes]
            columns = {key: [value for each in runs if (value := each[key]) is not None] for key in runs[0]}
            rows.append({"Method": f"`{method}`", **{key: spread(values) for key, values in columns.items() if values}})
    print(f"Mean (least to most) of {len(classes) * len(args.seeds)} runs\n")
    print_table(rows)


if __name__ == "__main__":
    main()
