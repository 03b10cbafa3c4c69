"""CUPID's paper on BAR: the methods of the preset `cupid-bar`, and what could explain a difference from the paper.

python -m benchmarks.bar --data FOLDER --work FOLDER [--classes NAME...] [--tables NAME...]

The data folder holds bar-128.zip. It goes on from the work folder if it is started again. It is quicker than the
preset, because it measures each model on the held-out photographs only, and only at the end.
"""

import argparse
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from statistics import mean
from typing import Any, cast

import numpy as np
from torch import nn

from benchmarks.common import print_table
from benchmarks.real.record import arguments, place_of, recorded
from unlearn_core.api.running import validated
from unlearn_core.executors.executor import InProcess
from unlearn_core.methods.loop import run_steps
from unlearn_core.models.devices import resolve_device
from unlearn_core.monitor import SILENT
from unlearn_core.problems.classification.problem import ClassificationProblem
from unlearn_core.problems.problem import TrainedModel
from unlearn_core.runs.context import RunContext
from unlearn_core.runs.provider import ModelProvider
from unlearn_core.runs.recorder import recording
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.compare import Terms
from unlearn_core.spec.loading import load_spec
from unlearn_core.spec.method_settings import MethodSettings
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.home import Store
from unlearn_core.store.workspace import StoreWorkspace

TABLES = ("budget", "matched", "statistics", "choices", "models")
_CHOICES = {"weighting": "raw", "curvature": "empirical-fisher", "mask_scope": "layer"}
# Without a stop rule, the watched samples only feed the traces.
_FEW = 8


def entries(spec: Spec, table: str, count: int) -> dict[str, MethodSettings]:
    def under(terms: Terms, label: str, **changes: object) -> MethodSettings:
        return spec.compare.settings_under(terms, methods[label], count).model_copy(update=changes)

    methods = {method.label(): method for method in spec.compare.methods}
    if table == "statistics":
        live = partial(under, "budget", batch_norm="live")
        no_step = live("Gradient ascent", learning_rate=1e-30)
        return {"No step at all": no_step, **{label: live(label) for label in ("CUPID", "Gradient ascent")}}
    if table == "choices":
        return {f'`{key} = "{value}"`': under("matched", "CUPID", **{key: value}) for key, value in _CHOICES.items()}
    return {label: under(cast(Terms, table), label) for label in methods}


def accuracies(problem: ClassificationProblem, model: nn.Module) -> dict[str, float]:
    """BAR's test photographs all conflict with the usual place. The validation photographs are aligned with it."""
    data, found = problem.data, {}
    for name, rows in (("conflicting", data.splits["test"]), ("aligned", data.splits["val"])):
        outputs, is_forgotten = problem.outputs(model, rows), np.isin(data.labels[rows], problem.request.classes)
        for side, own in (("Retain", rows[~is_forgotten]), ("Forget", rows[is_forgotten])):
            found[f"{side}, {name}"] = 100 * (outputs.accuracy(own) or 0)
    return found


def unlearned(problem: ClassificationProblem, original: TrainedModel, settings: MethodSettings) -> dict[str, Any]:
    prepared = problem.prepare(original, settings, derive_seed(problem.spec.seed_for("method_seed"), "method"))
    job = prepared.job
    if dict(settings).get("stop") == "budget":
        job = replace(job, goal=replace(job.goal, watched=_FEW))
    stepped = run_steps(job, prepared.preparation)
    return {**accuracies(problem, stepped.model), "Steps": len(stepped.traces["step"]) - 1}


@contextmanager
def opened(spec: Spec) -> Iterator[ModelProvider]:
    workspace = StoreWorkspace(store := Store())
    spec, device = validated(spec, workspace), resolve_device(spec.device)
    with store.runs.start(spec.to_dict(), "BAR") as run_id, recording(store.runs, run_id, SILENT) as recorder:
        yield RunContext(device, workspace, recorder, InProcess(device, workspace)).open(spec)


def figures(args: argparse.Namespace, name: str) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each table's rows for one forgotten class."""
    place = place_of(args)
    with opened(
        load_spec("cupid-bar", {"data.source": str(place.data / "bar-128.zip"), "forget.classes": name})
    ) as models:
        problem, original = cast(ClassificationProblem, models.problem), models.original()
        for table in args.tables:
            if table == "models":
                for label, model in (("Original", original), ("Retrained", next(models.references()))):
                    yield table, label, recorded(place, (name, label), partial(accuracies, problem, model.model))
                continue
            for label, settings in entries(problem.spec, table, problem.forget_count).items():
                key = name, settings.name, hashlib.sha256(settings.model_dump_json().encode()).hexdigest()[:12]
                yield table, label, recorded(place, key, partial(unlearned, problem, original, settings))


def row(label: str, runs: list[dict[str, Any]]) -> dict[str, str]:
    means = {key: f"{mean(run[key] for run in runs):.1f}" for key in runs[0] if key != "Steps"}
    gap = mean(abs(run["Forget, aligned"] - run["Forget, conflicting"]) for run in runs)
    return {
        "Method": label,
        **means,
        "Gap": f"{gap:.1f}",
        "Retain, conflicting, by class": ", ".join(f"{run['Retain, conflicting']:.0f}" for run in runs),
        **({"Steps": ", ".join(str(run["Steps"]) for run in runs)} if "Steps" in runs[0] else {}),
    }


def main() -> None:
    parser = arguments(__doc__, with_problems=False, with_seeds=False)
    parser.add_argument("--classes", nargs="+", default=["climbing", "fishing", "racing"])
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    args = parser.parse_args()
    tables: dict[str, dict[str, list[dict[str, Any]]]] = {}
    for name in args.classes:
        for table, label, found in figures(args, name):
            tables.setdefault(table, {}).setdefault(label, []).append(found)
    for table, rows in tables.items():
        print(f"\n{table}\n")
        print_table([row(label, runs) for label, runs in rows.items()])


if __name__ == "__main__":
    main()
