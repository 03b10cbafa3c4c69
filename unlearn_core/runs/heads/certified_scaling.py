"""`kind = "certified-scaling"`: how the cost of Gaussian and of Laplace noise changes with p, m and ε."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from unlearn_core.convex import scaling
from unlearn_core.convex.features import narrowed
from unlearn_core.convex.newton import fit, preconditioner
from unlearn_core.convex.objective import Dense, EmpiricalRisk, require_memory
from unlearn_core.convex.trade_off import largest_gap
from unlearn_core.models.devices import CPU
from unlearn_core.monitor import Relay
from unlearn_core.runs.context import RunContext
from unlearn_core.runs.heads.dimensions import scaling_sizes
from unlearn_core.runs.heads.problem import HeadProblem
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.convex import MECHANISMS
from unlearn_core.spec.run_spec import Spec

_FRESH_ROWS, _HELD_REQUESTS, _DRAWS = 500, 20, 50_000
_EPSILON_FACTORS = (0.25, 0.5, 1, 2, 4)


def run_scaling(spec: Spec, context: RunContext) -> None:
    head, study, recorder, quiet = HeadProblem(spec, context), spec.scaling, context.recorder, Relay(context.recorder)
    data = head.data if spec.reads_a_dataset() else None
    sizes = scaling_sizes(spec, data, head.features.values.shape[1] - 1 if data else None)
    requests, outputs = _HELD_REQUESTS + study.calibration, len(data.classes) if data else 1
    needed = sizes[-1] * (7 * sizes[-1] + 30 * requests * outputs)
    require_memory(needed, head.device, "scaling.sizes: the largest", "Use smaller sizes, or fewer requests")
    epsilons, rows = [study.epsilon * factor for factor in _EPSILON_FACTORS], []
    recorder.begin("Calibrating and comparing", study.repeats * len(study.removed) * sum(size**2 for size in sizes))
    for repeat in range(study.repeats):
        for size in sizes:
            rng = np.random.default_rng(derive_seed(spec.seed, f"scaling/{repeat}/{size}"))
            train, fresh = _risks(head, size, rng)
            original = fit(train, monitor=quiet)
            precondition = preconditioner(original)
            for removed in study.removed:
                drawn = np.array([rng.choice(size, removed, replace=False) for _ in range(requests)])
                found = scaling.outcomes_of(original, head.index(drawn), precondition, quiet)
                place = {"size": size, "removed": removed, "repeat": repeat}
                measured = scaling.divergences(original, fresh, found, _HELD_REQUESTS, epsilons, rng)
                rows += [{**place, **row} for row in measured]
                if (repeat, size, removed) == (0, sizes[-1], study.removed[0]):
                    _measure_trade_off(head, found, rng)
                recorder.advance(size**2)
    table = pd.DataFrame(rows)
    recorder.files.write_table("divergences", table)
    recorder.add(summary={"sizes": sizes, "removed": study.removed, **_slopes(table, study.epsilon)})


def _risks(head: HeadProblem, size: int, rng: np.random.Generator) -> tuple[EmpiricalRisk, EmpiricalRisk]:
    """The training rows, and fresh ones."""
    penalty = head.spec.scaling.penalty
    if head.spec.reads_a_dataset():
        train, test = (rng.permutation(head.data.splits[split]) for split in ("train", "test"))
        rows = np.concatenate([train[:size], test[:_FRESH_ROWS]])
        columns = head.index(rng.permutation(head.features.values.shape[1] - 1)[: size - 1])
        both = replace(head.objective(rows, penalty), design=Dense(narrowed(head.dense(rows), columns)))
    else:
        both = scaling.simulated(size, _FRESH_ROWS, penalty, rng, head.device)
    every = head.index(np.arange(len(both.design)))
    return both.rows(every[:size]), both.rows(every[size:])


def _measure_trade_off(head: HeadProblem, found: scaling.Removals, rng: np.random.Generator) -> None:
    """For the request that set r. The noise's direction does not depend on ε, so the draws serve for any."""
    errors = found.errors(found.one_step)[_HELD_REQUESTS:]
    difference = (found.one_step - found.retrained)[_HELD_REQUESTS + int(errors.argmax())]
    sides = [scaling.projected_noise(difference, _DRAWS, rng, Relay(head.recorder)).to(CPU).numpy() for _ in range(2)]
    head.recorder.files.write_arrays("draws", {"retrained": sides[0], "unlearned": sides[1]})
    worst = found.rows.shape[1] ** -0.5  # r is √m times its error
    gap = largest_gap(sides[0], sides[1], worst, head.spec.scaling.epsilon)
    typical = worst * float(errors.median() / errors.max().clamp(min=1e-300))
    over_radius = {"worst": worst, "median": typical}
    head.recorder.add(summary={"trade_off_gap": gap, "error_over_radius": over_radius})


def _slopes(table: pd.DataFrame, epsilon: float) -> dict[str, Any]:
    """Of the mean GED and UED on log-log axes: in p and in ε for each m, and in m. The last two at the largest p."""
    at_epsilon, at_largest = table["epsilon"] == epsilon, table["size"] == table["size"].max()
    by_mechanism = {name: table["mechanism"] == name for name in MECHANISMS}

    def for_each_m(chosen: pd.Series, across: str, measure: str) -> dict[str, list[float | None]]:
        parts = {name: table[chosen & own].groupby("removed") for name, own in by_mechanism.items()}
        return {name: [_slope(part, across, measure) for _, part in groups] for name, groups in parts.items()}

    slopes: dict[str, Any] = {}
    for measure, prefix in (("ged", ""), ("ued", "ued_")):
        slopes[f"{prefix}slopes"] = for_each_m(at_epsilon, "size", measure)
        slopes[f"{prefix}slopes_in_epsilon"] = for_each_m(at_largest, "epsilon", measure)
        slopes[f"{prefix}slopes_in_removed"] = {
            name: _slope(table[at_epsilon & at_largest & own], "removed", measure) for name, own in by_mechanism.items()
        }
    beyond = table[at_epsilon & by_mechanism["gaussian"]].groupby("removed")["beyond"].mean()
    return {**slopes, "beyond_radius": beyond.tolist()}


def _slope(table: pd.DataFrame, across: str, measure: str) -> float | None:
    means = table.groupby(across)[measure].mean()
    if len(means) < 2 or not (means > 0).all():
        return None
    return float(np.polyfit(np.log(means.index.to_numpy(float)), np.log(means.to_numpy()), 1)[0])
