"""One method on one case, as a line of the benchmark's record."""

from dataclasses import dataclass
from statistics import mean
from typing import Any

from benchmarks.real.problems import PROBLEMS, Table
from unlearn_core import RunError, run
from unlearn_core.evaluation.attack_scores import Attack, models_in
from unlearn_core.evaluation.measures import UNLEARNED
from unlearn_core.spec.methods import registered_methods, self_contained_methods
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result

CONTROLS = ("retrain", "none", "head-only")
SHORT = "short-retrain"
# The short retraining gets the better of these on validation data.
_RATE_FACTORS = (1, 3)


@dataclass(frozen=True)
class Line:
    problem: str
    request: str
    seed: int
    method: str
    verdict: str  # or "failed"
    accuracy: float | None = None
    retrained_accuracy: float | None = None
    attack: float | None = None  # the calibrated one's AUC
    cost: float | None = None  # its time over a retraining's
    has_power: bool = False
    forgotten: bool | None = None
    account: str | None = None


def methods_for(problem: str, spec: Table) -> list[str]:
    """`auto` comes first, since the short retraining is given its cost."""
    names = dict.fromkeys(["auto", *CONTROLS, *(PROBLEMS[problem].rivals or self_contained_methods())])
    return [name for name in names if "classes" in spec["forget"] or "classes" not in registered_methods()[name].needs]


def measured(case: tuple[str, str, int], spec: Table, method: str, cost_of_auto: float | None) -> Line:
    def audited(**settings: Any) -> Result:
        return run(spec, {"method": {"name": method, **settings}, "audit.level": "full"})

    try:
        if method == SHORT:
            tries = [audited(share=cost_of_auto, rate_factor=factor) for factor in _RATE_FACTORS]
            result = max(tries, key=lambda each: each.traces["retain_validation_accuracy"][-1] or 0)
        else:
            result = audited()
    except RunError as error:
        return Line(*case, method, "failed", account=str(error))
    scores, summary = Store().runs.files(result.id).read_table("scores"), result.summary
    return Line(
        *case,
        method,
        summary["verdict"],
        accuracy=result.metrics["unlearned"]["retain_accuracy"],
        retrained_accuracy=mean(each["retain_accuracy"] or 0 for each in result.references),
        attack=Attack.of(scores, "calibrated", UNLEARNED).figures([])[0] if models_in(scores, "calibrated") else None,
        cost=(result.seconds["unlearn"] or 0) / (result.seconds["retrain"] or 1),
        has_power=any(test["has_power"] for test in summary["tests"]),
        forgotten=summary["forgotten"],
        account=summary["account"],
    )
