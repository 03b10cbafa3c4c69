"""`kind = "source-free"`: forget with the weights and the forget set alone, and compare with retraining."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from unlearn_core.convex.certified import gaussian
from unlearn_core.convex.closed_form import Removal
from unlearn_core.convex.objective import Dense, gram, norm, with_ridge
from unlearn_core.data.request import Request
from unlearn_core.evaluation.measures import mean_metrics
from unlearn_core.models.devices import clock
from unlearn_core.monitor import Relay
from unlearn_core.runs.context import RunContext
from unlearn_core.runs.heads.own_head import UNLIKE, forget_from_own_head, save_hessians
from unlearn_core.runs.heads.problem import HeadProblem
from unlearn_core.runs.heads.removal import RemovalSplit, drawn_split, sweeps
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.convex import ESTIMATORS
from unlearn_core.spec.measures import Metrics
from unlearn_core.spec.run_spec import Spec
from unlearn_core.wording import some_of

T = TypeVar("T")

_BASELINES = ("true-hessian", "neggrad", "random-labels", "nothing")


def run_source_free(spec: Spec, context: RunContext) -> None:
    head = HeadProblem(spec, context)
    if spec.source_free.weights:
        forget_from_own_head(head)
        return
    data, recorder, settings = head.data, head.recorder, spec.source_free
    is_dense, chosen = not spec.head.linearised_layers, settings.estimator
    rivals = ["closed-form", *["public"] * bool(len(data.splits["val"])), "factorised"] if is_dense else ["closed-form"]
    estimators = [name for name in ESTIMATORS if name in (chosen, *rivals, *_BASELINES)]
    varies = spec.forget.fraction or (settings.train_size or len(data.ids)) < len(data.splits["train"])
    splits = settings.splits if varies else 1
    test = data.splits["test"], head.objective(data.splits["test"])
    public = head.dense(data.splits["val"]) if is_dense else None
    rows: list[dict[str, Any]] = []
    references: list[Metrics] = []
    retraining = []
    for number in range(splits):
        train, request = drawn_split(spec, data, spec.forget, number)
        _warn_of(head, request)
        is_forgotten = torch.tensor(np.isin(train, request.forget), device=head.device)
        seed = derive_seed(spec.seed_for("method_seed"), f"removal/{number}")
        trial = RemovalSplit(head.objective(train), is_forgotten, settings, public, seed, Relay(recorder))
        recorder.begin(f"Split {number + 1} of {splits}", 2 + len(estimators))
        parts, removals = [(train, trial.whole), test], {}
        _timed(head, getattr, trial, "forget")
        retraining.append(_timed(head, getattr, trial, "retrained")[1])
        references.append(head.measures(trial.retrained, request, parts))
        for name in estimators:
            (weights, hessian), seconds = _timed(head, trial.removal, name)
            weights = weights + gaussian(weights, settings.noise) if name == chosen else weights
            removals[name] = Removal(weights, hessian)
            found = {"estimator": name, "split": number, "seconds": seconds, "distance_ratio": trial.ratio(weights)}
            found["gradient_norm"] = float(norm(trial.retained.at(weights).gradient))
            found["papers_bound"] = trial.papers_bound(weights)
            rows.append({**found, **head.measures(weights, request, parts)})
        if not number:
            _save_first(head, trial, removals, request)
    _record(head, rows, references, float(np.mean(retraining)))
    if settings.sweeps and is_dense:
        recorder.files.write_table("sweeps", sweeps(head, rivals))


def _timed(head: HeadProblem, work: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    start = clock(head.device)
    value = work(*arguments)
    seconds = clock(head.device) - start
    head.recorder.advance()
    return value, seconds


def _warn_of(head: HeadProblem, request: Request) -> None:
    forget, data = head.spec.forget, head.data
    head.recorder.warn(request.warnings, about="samples")
    emptied = sorted(
        {*data.labels[request.forget].tolist()} - {*data.labels[request.retain].tolist(), *request.classes}
    )
    if emptied:
        names = some_of([data.classes[label] for label in emptied])
        warning = f"The request leaves no training {data.noun} of {names}. Forget less, or name it in forget.classes."
        head.recorder.warn([warning], about="samples")
    if not (forget.fraction or forget.ids) or forget.within or emptied:
        head.recorder.warn([UNLIKE])


def _save_first(head: HeadProblem, trial: RemovalSplit, removals: Mapping[str, Removal], request: Request) -> None:
    """The first split's weights and Hessians stand for the run."""
    unlearned = removals[head.spec.source_free.estimator].weights
    for role, weights in (("original", trial.original), ("unlearned", unlearned), ("retrained", trial.retrained)):
        head.save(role, weights, trial.whole.design)
    head.save_ids(request)
    if isinstance(design := trial.retained.design, Dense):
        true = with_ridge(
            gram(design.features, trial.retained.at(trial.original).row_curvature()), trial.retained.penalty
        )
        hessians: dict[str, Tensor] = {name: it.hessian for name, it in removals.items() if it.hessian is not None}
        save_hessians(head, {"true-hessian": true, **hessians})
    sizes = {"forget_samples": len(request.forget), "training_samples": len(trial.is_forgotten)}
    head.recorder.add(summary={**sizes, "dimension": trial.original.shape[1]})


def _record(head: HeadProblem, rows: list[dict[str, Any]], references: list[Metrics], retraining: float) -> None:
    chosen = head.spec.source_free.estimator
    names, keys = (
        dict.fromkeys(row["estimator"] for row in rows),
        [k for k in rows[0] if k not in ("estimator", "split")],
    )
    means = {
        name: mean_metrics([{k: row[k] for k in keys} for row in rows if row["estimator"] == name]) for name in names
    }
    roles = {"original": "nothing", "unlearned": chosen}
    metrics = {role: {key: means[name][key] for key in references[0]} for role, name in roles.items()}
    if (means[chosen]["distance_ratio"] or 0) >= 1:
        head.recorder.warn(["The estimate ended no nearer to retraining than doing nothing."])
    head.recorder.files.write_table("estimators", pd.DataFrame(rows))
    head.recorder.add(
        metrics={**metrics, "retrained": mean_metrics(references)},
        references=references,
        summary={"distance_ratio": means[chosen]["distance_ratio"], "estimators": means, "splits": len(references)},
        seconds={"unlearn": means[chosen]["seconds"], "retrain": retraining},
    )
