"""`kind = "certified-stream"`: requests that keep coming to a real ledger, each checked against exact retraining."""

import shutil

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from unlearn_core.convex.losses import logits_of
from unlearn_core.convex.newton import fit, minimise, preconditioner
from unlearn_core.convex.objective import norm
from unlearn_core.data.request import resolve_request
from unlearn_core.errors import RunError
from unlearn_core.ledger.folder import LedgerFolder
from unlearn_core.ledger.ledger import Ledger
from unlearn_core.models.devices import clock
from unlearn_core.monitor import Relay
from unlearn_core.runs.context import RunContext
from unlearn_core.runs.heads.ledgers import start_ledger
from unlearn_core.runs.heads.problem import HeadProblem
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.sections import ForgetSpec

# Retraining counts as exact within this share of the radius.
_EXACT = 1e-5


def run_stream(spec: Spec, context: RunContext) -> None:
    head = HeadProblem(spec, context, is_certified=True)
    data = head.data
    train, scratch = data.splits["train"], head.recorder.files.path / "ledger"
    folder, values = LedgerFolder(scratch, "stream"), head.dense(train)
    try:
        with folder.creating():
            start_ledger(folder, spec, data, train, values, head.features)
        _serve(head, Ledger(folder, head.device))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _serve(head: HeadProblem, ledger: Ledger) -> None:
    spec, data, recorder, quiet = head.spec, head.data, head.recorder, Relay(head.recorder)
    train, radius, stream = data.splits["train"], spec.certified.radius, spec.stream
    whole, test = head.objective(train, spec.certified.penalty), head.objective(data.splits["test"])
    order = np.random.default_rng(derive_seed(spec.seed_for("request_seed"), "stream")).permutation(len(train))
    requests = order[: stream.requests * stream.request_size].reshape(stream.requests, -1)
    exact = fit(whole, _EXACT * radius, quiet)
    original, precondition, kept, rows = exact.weights, preconditioner(exact), torch.ones_like(whole.targets[:1]), []

    def accuracy(weights: Tensor) -> float:
        predicted = logits_of(test.design.outputs(weights)).argmax(1)
        return float((predicted == logits_of(test.targets).argmax(1)).double().mean())

    recorder.begin("Deleting, and retraining to check", len(requests))
    for positions in requests:
        start = clock(head.device)
        receipt = ledger.delete(data.ids[train[positions]].tolist(), allow_empty_class=True)
        seconds = clock(head.device) - start
        kept = kept.index_fill(1, head.index(positions), 0)
        exact = minimise(whole.keeping(kept).at(exact.weights), _EXACT * radius, precondition, quiet)[0]
        noiseless, released = (
            torch.tensor(ledger.folder.array(it), device=head.device) for it in ("weights", "released")
        )
        rows.append(
            {
                **receipt.model_dump(include={"request", "bound", "steps", "composed_epsilon"}),
                "error": float(norm(noiseless - exact.weights)),
                "idle_error": float(norm(original - exact.weights)),
                "released_accuracy": accuracy(released),
                "retrained_accuracy": accuracy(exact.weights),
                "seconds": seconds,
            }
        )
        recorder.advance()

    start = clock(head.device)
    retrained = fit(whole.rows(head.index(order[requests.size :])), _EXACT * radius, quiet).weights
    retraining, table = clock(head.device) - start, pd.DataFrame(rows)
    request = resolve_request(ForgetSpec(ids=data.ids[train[requests.ravel()]].tolist()), data, 0)
    metrics = {}
    for role, weights in (("original", original), ("unlearned", released), ("retrained", retrained)):
        head.save(role, weights, whole.design)
        metrics[role] = head.measures(weights, request, [(train, whole), (data.splits["test"], test)])
    if not (found := ledger.verify()).ok:
        raise RunError(f"The stream's ledger does not verify. {found.sentence()}")
    head.save_ids(request)
    recorder.files.write_table("stream", table)
    summary = {
        "requests": len(table),
        "certified": int((table["bound"] <= radius).sum()),
        "radius": radius,
        "epsilon": spec.certified.epsilon,
        "composed_epsilon": receipt.composed_epsilon,
        "max_error_over_radius": float(table["error"].max() / radius),
        "idle_error_over_radius": float(table["idle_error"].max() / radius),
        "released_accuracy": accuracy(released),
        "retrained_accuracy": accuracy(retrained),
        "mean_steps": float(table["steps"].mean()),
    }
    costs = {"unlearn": float(table["seconds"].mean()), "retrain": retraining}
    recorder.add(metrics=metrics, references=[metrics["retrained"]], summary=summary, seconds=costs)
