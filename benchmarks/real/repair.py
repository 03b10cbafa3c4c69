"""Finding bad data and repairing a model, on real data with planted faults, and removing shortcuts.

python -m benchmarks.real.repair --data FOLDER --work FOLDER [--parts NAME...] [--seeds SEED...]

The part `labels` also runs cleanlab, if that is installed. Defaults are developed on seeds from 100 up.
"""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch
from captum.influence import TracInCPFast
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from benchmarks.common import print_table
from benchmarks.real.faults import TRIGGERS, planted
from benchmarks.real.problems import PROBLEMS, Place, Table
from benchmarks.real.record import arguments, place_of, recorded
from benchmarks.real.tables import counts_of
from unlearn_core import run
from unlearn_core.evaluation.suspects import ranking
from unlearn_core.models.architectures import build_model
from unlearn_core.models.devices import clock
from unlearn_core.models.task import Classification, predict, score
from unlearn_core.models.training import train
from unlearn_core.monitor import SILENT
from unlearn_core.runs.inspections.reopening import ReopenedRun, reopen
from unlearn_core.spec.methods import REPAIR_RIVALS
from unlearn_core.spec.sections import RecipeSpec
from unlearn_core.store.home import Store

_FOLDS, _WRONG_ANSWERS = 5, 10


def backdoor(place: Place, data: str, trigger: str, seed: int, method: str, known: float) -> Table:
    fault, clean = (planted(data, trigger, seed, place, is_clean=is_clean) for is_clean in (False, True))
    listed = fault.bad[: round(known * len(fault.bad))]
    request = {"forget": {"ids": listed, "reason": "bad-data"}, "method": {"name": method}, "reference": {"seeds": 1}}
    result, standard = run(fault.spec | request), run(clean.spec | {"kind": "suspects"})
    opened = reopen(Store(), result.id)
    added = opened.files.read_table("added")["id"] if opened.files.has("added") else pd.Series([], dtype=str)
    return {
        **_against_trigger("", opened, "unlearned", fault.target),
        **_against_trigger("original ", opened, "original", fault.target),
        **_against_trigger("clean ", reopen(Store(), standard.id), "original", fault.target),
        "added": len(added),
        "found": int(added.isin(fault.bad).sum()),
        "unknown": len(fault.bad) - len(listed),
        "cost": (result.seconds["unlearn"] or 0) / (result.seconds["retrain"] or 1),
        "verdict": result.summary["verdict"],
        "account": result.summary["account"],
    }


def _against_trigger(prefix: str, opened: ReopenedRun, role: str, target: int) -> dict[str, float]:
    model, test = opened.model(role), opened.inputs.examples.subset(opened.data.splits["test"])
    answers = predict(model, opened.sets()["triggered"][1]).argmax(1)
    found = {
        "success": float((answers == target).float().mean()),
        "accuracy": score(Classification(), model, test).accuracy,
    }
    return {prefix + key: 100 * value for key, value in found.items()}


def influence(place: Place, trigger: str, seed: int) -> Table:
    """The share of poison among the 20 most influential samples, over ten single wrong answers."""
    fault = planted("photographs", trigger, seed, place)
    opened = reopen(Store(), run(fault.spec | {"kind": "suspects"}).id)
    model, rows, triggered = opened.model("original"), opened.data.splits["train"], opened.sets()["triggered"][1]
    training, is_bad = opened.inputs.examples.subset(rows), np.isin(opened.data.ids[rows], fault.bad)
    fooled = np.flatnonzero(predict(model, triggered).argmax(1) == fault.target)
    wrong = triggered.subset(np.random.default_rng(seed).choice(fooled, _WRONG_ANSWERS, replace=False))
    ours = [ranking.by_influence(model, wrong.subset(np.array([at])), training, SILENT) for at in range(len(wrong))]
    tracin = TracInCPFast(
        model,
        "output",
        torch.utils.data.TensorDataset(*training.fetch(training.rows)),
        ["final"],
        lambda model, name: 1.0,
        torch.nn.CrossEntropyLoss(reduction="sum"),
        batch_size=256,
    )
    inputs, true = wrong.fetch(wrong.rows)
    for_it, against = (tracin.influence((inputs, each)).detach().numpy() for each in (0 * true + fault.target, true))
    scores = {"Suspects": np.array([each["score"] for each in ours])}
    scores |= {"TracIn, for the answer": for_it, "TracIn, against the true label": -against}
    return {name: 100 * float(is_bad[np.argsort(-each)[:, :20]].mean()) for name, each in scores.items()}


def labels(place: Place, data: str, seed: int) -> Table:
    fault = planted(data, "flip", seed, place)
    opened = reopen(Store(), run(fault.spec | {"kind": "suspects"}).id)
    model, rows = opened.model("original"), opened.data.splits["train"]
    training, is_bad = opened.inputs.examples.subset(rows), np.isin(opened.data.ids[rows], fault.bad)
    losses = score(Classification(), model, training)
    found = {"Memorised %": 100 * float((~losses.forgotten.numpy()[is_bad]).mean())}
    found["Loss"], start = roc_auc_score(is_bad, losses.losses), clock(opened.device)
    scores = ranking.by_label(model, training, SILENT)["score"]
    found |= {"Suspects": roc_auc_score(is_bad, scores), "Suspects, seconds": clock(opened.device) - start}
    if find_spec("cleanlab"):
        start, probabilities = clock(opened.device), _out_of_fold(opened, rows, seed)
        quality = import_module("cleanlab.rank").get_label_quality_scores(opened.data.labels[rows], probabilities)
        found |= {"cleanlab": roc_auc_score(is_bad, -quality), "cleanlab, seconds": clock(opened.device) - start}
    return found


def _out_of_fold(opened: ReopenedRun, rows: np.ndarray, seed: int) -> np.ndarray:
    """What cleanlab asks for: the probabilities of the same network, trained by the same recipe on the other folds."""
    spec, examples, classes = opened.result.spec, opened.inputs.examples.subset(rows), len(opened.data.classes)
    probabilities = np.zeros((len(rows), classes))
    for fitted, held in StratifiedKFold(_FOLDS, shuffle=True, random_state=seed).split(rows, opened.data.labels[rows]):
        model = build_model(
            spec["model"]["architecture"], classes, opened.inputs.shape, seed=seed, device=opened.device
        )
        train(model, Classification(), examples.subset(fitted), RecipeSpec.parse(spec["recipe"]), seed)
        probabilities[held] = predict(model, examples.subset(held)).double().softmax(1).numpy()
    return probabilities


def shortcut(place: Place, problem: str, use_groups: bool, seed: int, method: str) -> Table:
    request = {"seed": seed, "forget": {"reason": "shortcut", "use_groups": use_groups}, "method": {"name": method}}
    result = run(PROBLEMS[problem].spec(place, seed) | request)
    before, after = result.metrics["original"], result.metrics["unlearned"]
    # All of BAR's test photographs break the shortcut, and its validation data is cut from those that follow it.
    key = "retain_accuracy" if before["conflicting_accuracy"] is None else "conflicting_accuracy"
    steps = [each for each in result.traces["retain_validation_accuracy"] if each is not None]
    aligned = (
        (steps[0], steps[-1]) if key == "retain_accuracy" else (before["aligned_accuracy"], after["aligned_accuracy"])
    )
    return {
        "before": 100 * (before[key] or 0),
        "gain": 100 * ((after[key] or 0) - (before[key] or 0)),
        "aligned": 100 * ((aligned[1] or 0) - (aligned[0] or 0)),
        "cost": (result.seconds["unlearn"] or 0) / (result.seconds["train"] or 1),
        "verdict": result.summary["verdict"],
    }


def _over_seeds(place: Place, seeds: list[int], key: tuple[object, ...], measure: Any) -> pd.DataFrame:
    return pd.DataFrame(recorded(place, ("repair", *key, seed), partial(measure, seed=seed)) for seed in seeds)


def _each(values: "pd.Series[float]", form: str = ".1f") -> str:
    return ", ".join(format(value, form) for value in values)


def backdoor_rows(place: Place, seeds: list[int]) -> Iterator[dict[str, str]]:
    cases = [*((method, 0.2) for method in REPAIR_RIVALS["bad-data"]), ("auto", 1.0)]
    for data, trigger in product(("photographs", "census"), TRIGGERS):
        for number, (method, known) in enumerate(cases):
            measure = partial(backdoor, place, data, trigger, method=method, known=known)
            runs = _over_seeds(place, seeds, (data, trigger, method, known), measure)
            own = {f"`{method}`{', all known' * (known == 1)}": ""}
            for name, prefix in (
                {"Original": "original ", "Clean data": "clean "} | own if not number else own
            ).items():
                added = ", ".join(f"{each.added} ({each.found})" for each in runs.itertuples())
                yield {
                    "Case": f"{data}, {trigger}" * (name == "Original"),
                    "Model": name,
                    "Backdoor %": _each(runs[f"{prefix}success"]),
                    "Accuracy %": _each(runs[f"{prefix}accuracy"]),
                    "Added (poisoned)": added * (method == "auto" and not prefix),
                    "Cost": _each(runs["cost"], ".2f") * (not prefix),
                    "Verdicts": counts_of(runs["verdict"]) * (not prefix),
                }


def influence_rows(place: Place, seeds: list[int]) -> Iterator[dict[str, str]]:
    for trigger in TRIGGERS:
        runs = _over_seeds(place, seeds, ("influence", trigger), partial(influence, place, trigger))
        yield {"Trigger": trigger, **{str(name): _each(values, ".0f") for name, values in runs.items()}}


def label_rows(place: Place, seeds: list[int]) -> Iterator[dict[str, str]]:
    for data in ("fashion", "photographs"):
        runs = _over_seeds(place, seeds, ("labels", data), partial(labels, place, data))
        yield {
            "Data": data,
            **{
                str(name): _each(each, ".0f" if "%" in str(name) else ".1f" if "seconds" in str(name) else ".3f")
                for name, each in runs.items()
            },
        }


def shortcut_rows(place: Place, seeds: list[int]) -> Iterator[dict[str, str]]:
    cases = (("shortcut", False), ("shortcut", True), ("actions", False))
    for (problem, use_groups), method in product(cases, REPAIR_RIVALS["shortcut"]):
        measure = partial(shortcut, place, problem, use_groups, method=method)
        runs = _over_seeds(place, seeds, (problem, use_groups, method), measure)
        case = f"{problem}, {'groups' if use_groups else 'sharpness'} ({_each(runs['before'])})"
        yield {
            "Case (conflicting before, %)": case * (method == "auto"),
            "Method": f"`{method}`",
            "Conflicting": _each(runs["gain"], "+.1f"),
            "Aligned": _each(runs["aligned"], "+.1f"),
            "Cost": _each(runs["cost"], ".2f"),
            "Verdicts": counts_of(runs["verdict"]),
        }


PARTS = {"backdoors": backdoor_rows, "influence": influence_rows, "labels": label_rows, "shortcuts": shortcut_rows}


def main() -> None:
    parser = arguments(__doc__, with_problems=False)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    args = parser.parse_args()
    for part in args.parts:
        print_table(list(PARTS[part](place_of(args), args.seeds or [0, 1, 2])))
        print()


if __name__ == "__main__":
    main()
