"""`kind = "unlearn"`: make the original forget, and compare it with models retrained without the data."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from unlearn_core.audit.attacks import score_table
from unlearn_core.audit.case import case_of
from unlearn_core.audit.distance import Probabilities, distance_to_retrained
from unlearn_core.audit.efficacy import mean_gap
from unlearn_core.audit.measures import (
    ORIGINAL,
    UNLEARNED,
    Metrics,
    ModelKey,
    Outputs,
    mean_metrics,
    measure,
    prediction_counts,
)
from unlearn_core.experiments.audit_views import complete_views
from unlearn_core.experiments.auditing import Auditor
from unlearn_core.experiments.explore import look_inside
from unlearn_core.experiments.observer import StepObserver
from unlearn_core.experiments.outcomes import outcome_of
from unlearn_core.experiments.standings import about
from unlearn_core.experiments.supply import Evaluated
from unlearn_core.experiments.workbench import Workbench
from unlearn_core.methods.loop import controller_target, run_steps
from unlearn_core.seeds import derive_seed

Models = dict[ModelKey, Outputs]


def conduct(bench: Workbench, *, keep_path: bool = False) -> None:
    recorder = bench.recorder
    original, prepared = look_inside(bench)
    recorder.add(summary={"forget_target": controller_target(prepared.job)})
    observer = StepObserver(bench, original.model, keep_path=keep_path)
    unlearned = run_steps(prepared.job, prepared.preparation, observer)
    result = Evaluated(unlearned.model, bench.models.evaluate(unlearned.model, "Lower method.learning_rate"))
    models: Models = {ORIGINAL: original.outputs, UNLEARNED: result.outputs}
    bench.models.save("unlearned", result)
    recorder.files.write_table("movement", _movement(original.model, unlearned.model))
    steps = len(unlearned.traces["step"]) - 1
    method = bench.spec.method
    case = case_of(bench.data, bench.request, derive_seed(bench.spec.seed, "audit"))
    outcome = partial(outcome_of, case, models, bench.spec, unlearned)
    # Loading a checkpoint is not what making it cost.
    seconds = dict(method)["seconds"] if "checkpoint" in method.needs else prepared.seconds + unlearned.seconds
    recorder.add(
        summary={
            "steps": steps,
            "method": about(method),
            "account": unlearned.notes.account,
            "exact": unlearned.notes.exact,
            **outcome().to_summary(),
        },
        seconds={"unlearn": seconds, "retrain": None},
        warnings=unlearned.warnings,
    )
    recorder.files.write_table("trail", observer.trail.projected(steps, result.model, None))
    _compare(bench, models)

    # The references come last: everything above is on the screen while they train.
    auditor = Auditor(bench, case) if bench.spec.audit.level == "full" else None
    costs = []
    for number, reference in enumerate(bench.models.references(bench.request), 1):
        models["retrained", number] = reference.outputs
        costs.append(reference.seconds)
        if number == 1:  # the one that landscapes and attributions show
            recorder.files.write_table("trail", observer.trail.projected(steps, result.model, reference.model))
            bench.models.save("retrained", reference)
        if auditor:
            auditor.examine(("retrained", number), reference)
    scores = score_table(bench.data, bench.request, models)
    recorder.files.write_table("scores", scores)
    if costs:
        recorder.add(seconds={"retrain": mean_seconds(costs)}, summary=outcome().to_summary())
        _compare(bench, models)
    if keep_path:
        points = [(at.step, prepared.seconds + at.seconds, at.outputs) for at in observer.path if at.step < steps]
        _save_path(bench, models, [*points, (steps, seconds, result.outputs)])
    if auditor:
        auditor.examine(ORIGINAL, original)
        auditor.examine(UNLEARNED, result)
        judgement = auditor.conclude(models, scores)
        recorder.add(summary={**judgement.to_summary(), **outcome(judgement).to_summary()})
        if bench.spec.audit.views:
            complete_views(bench.store, recorder.run_id, recorder, recorder.files)


def mean_seconds(costs: list[float | None]) -> float | None:
    known = [seconds for seconds in costs if seconds is not None]
    return float(np.mean(known)) if known else None


def _answers(bench: Workbench, models: Models) -> dict[ModelKey, Probabilities]:
    return {key: outputs.probabilities(bench.request.forget_test) for key, outputs in models.items()}


def _compare(bench: Workbench, models: Models) -> None:
    answers = _answers(bench, models)
    retrained = [key for key in models if key[0] == "retrained"]

    def figures(key: ModelKey) -> Metrics:
        distance = distance_to_retrained(answers[key], [answers[other] for other in retrained])
        return {**measure(models[key], bench.request), "distance_to_retrained": distance}

    metrics = {role: figures((role, 0)) for role in ("original", "unlearned")}
    references = [figures(key) for key in retrained]
    if references:
        metrics["retrained"] = mean_metrics(references)
    summary: dict[str, Any] = {"mean_gap": mean_gap(metrics["unlearned"], metrics.get("retrained", {}))}
    if len(rows := bench.request.earlier_test):
        earlier = {role: [models[key].accuracy(rows) or 0 for key in models if key[0] == role] for role in metrics}
        summary["earlier_forget_accuracy"] = {role: float(np.mean(values)) for role, values in earlier.items()}
    bench.recorder.files.write_table("predictions", prediction_counts(models))
    bench.recorder.add(metrics=metrics, references=references, summary=summary)


def _save_path(bench: Workbench, models: Models, points: list[tuple[int, float | None, Outputs]]) -> None:
    references = [answers for (role, _), answers in _answers(bench, models).items() if role == "retrained"]
    rows = [
        {
            "step": step,
            "seconds": seconds if step else 0.0,
            **measure(outputs, bench.request),
            "distance_to_retrained": distance_to_retrained(
                outputs.probabilities(bench.request.forget_test), references
            ),
        }
        for step, seconds, outputs in points
    ]
    bench.recorder.files.write_table("path", pd.DataFrame(rows, dtype=float))


def _movement(before: nn.Module, after: nn.Module) -> pd.DataFrame:
    rows = []
    for (name, old), new in zip(before.named_parameters(), after.parameters(), strict=True):
        change = (new - old).detach()
        rows.append(
            {"layer": name, "weights": old.numel(), "change": float(change.norm()), "norm": float(old.detach().norm())}
        )
    return pd.DataFrame(rows)
