"""auto beside its tuned rivals and a retraining of the same length, on seeds that none of them was tuned on.

python -m benchmarks.auto [--tuned-on CLASS...] [--classes CLASS...] [--set a.b=VALUE]...

With --set forget.fraction=0.1, the request is for samples. Runs go to a store of their own, unless UNLEARN_LAB_HOME
names one.
"""

import argparse
from collections import Counter
from statistics import mean
from typing import Any

from benchmarks.common import own_store, print_table
from unlearn_core import run
from unlearn_core.spec.loading import parse_override
from unlearn_core.spec.methods import registered_methods
from unlearn_core.store.result import Result

Method = dict[str, Any]

_TUNING_SEED = 100
_OURS: dict[str, Method] = {
    "`auto`": {"name": "auto"},
    "`auto` at a tenth": {"name": "auto", "depth": 0, "budget": 0.1},
}
_RIVALS = ("saul", "finetune", "neggrad-plus", "salun", "scrub", "bad-teacher", "delete", "cupid")
# With every layer drawn afresh and no teacher, auto is a retraining on a short schedule.
_SHORT: Method = {"name": "auto", "depth": 1, "teacher_weight": 0}
_RATES = {"rate_factor": {"low": 1, "high": 16, "log": True}}
_RETRAINS: dict[str, tuple[Method, dict[str, Any]]] = {
    "Short retraining": ({**_SHORT, "hard_repeats": 0}, _RATES),
    "Short retraining, hard samples repeated": (
        _SHORT,
        {**_RATES, "hard_repeats": {"low": 2, "high": 40, "log": True}},
    ),
}


def tuned(method: Method, space: dict[str, Any], args: argparse.Namespace, overrides: dict[str, Any]) -> Result:
    goal = {"require": "retain_accuracy >= retrained - 0.01", "objectives": "distance_to_retrained"}
    tune = {**goal, "trials": args.trials, "confirm": 0, "space": space, "classes": args.tuned_on}
    request = {"forget.classes": args.tuned_on[0]} if args.tuned_on else {}
    return run(
        "cupid-fashion", {**overrides, **request, "kind": "tune", "seed": _TUNING_SEED, "method": method, "tune": tune}
    )


def standing(study: Result) -> tuple[float, float]:
    """On validation data: by how much it misses the goal, and then its distance."""
    own, retrained = study.summary["chosen"]["metrics"], study.summary["chosen"]["retrained"]
    return max(0, retrained["retain_accuracy"] - 0.01 - own["retain_accuracy"]), own["distance_to_retrained"]


def row_of(label: str, pairs: list[tuple[Result, Result]]) -> dict[str, str]:
    """Each pair is a run with three references, as in the preset, and the same with a full audit."""

    def gap(key: str) -> str:
        own, theirs = (mean(it.metrics[role][key] or 0 for it, _ in pairs) for role in ("unlearned", "retrained"))
        return f"{100 * (own - theirs):+.1f}"

    distances = [it.metrics["unlearned"]["distance_to_retrained"] or 0 for it, _ in pairs]
    verdicts = Counter(audited.summary["verdict"] for _, audited in pairs)
    return {
        "Method": label,
        "Distance": f"{mean(distances):.2f} ({min(distances):.2f} to {max(distances):.2f})",
        "Retain": gap("retain_accuracy"),
        "Forget": gap("forget_accuracy"),
        "Time": f"{mean((it.seconds['unlearn'] or 0) / (it.seconds['retrain'] or 1) for it, _ in pairs):.2f}",
        "Verdicts": ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", nargs="+", default=[])
    parser.add_argument("--tuned-on", nargs="+", default=[])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--trials", type=int, default=15)
    parser.add_argument("--rivals", nargs="+", default=_RIVALS)
    parser.add_argument("--set", action="append", default=[])
    args = parser.parse_args()
    overrides = dict(map(parse_override, args.set))
    with own_store():
        # Longer than this, a rival would cost more than retraining.
        studies = {name: tuned({"name": name, "steps": 150}, {}, args, overrides) for name in args.rivals}
        print({name: [round(part, 3) for part in standing(study)] for name, study in studies.items()}, flush=True)
        best = min(studies, key=lambda name: standing(studies[name]))
        finalists = {f"Best tuned rival: {registered_methods()[best].title}": studies[best]}
        finalists |= {label: tuned(*each, args, overrides) for label, each in _RETRAINS.items()}
        methods = {label: {**it.spec["method"], **it.summary["chosen"]["settings"]} for label, it in finalists.items()}
        print({label: study.summary["chosen"]["settings"] for label, study in finalists.items()}, flush=True)
        requests = [{"forget.classes": name} for name in args.classes] or [{}]
        results: dict[str, list[tuple[Result, Result]]] = {}
        # Case by case, so that a method and its references are timed under the same load.
        for case in ({**overrides, **request, "seed": seed} for seed in args.seeds for request in requests):
            for label, method in {**_OURS, **methods}.items():
                quick, audited = (
                    run("cupid-fashion", {**case, "method": method, "audit.level": it}) for it in ("quick", "full")
                )
                results.setdefault(label, []).append((quick, audited))
        print_table([row_of(label, pairs) for label, pairs in results.items()])
        print(
            "auto by case:",
            [(it.name, round(it.metrics["unlearned"]["distance_to_retrained"] or 0, 2)) for it, _ in results["`auto`"]],
        )


if __name__ == "__main__":
    main()
