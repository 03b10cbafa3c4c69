"""The figures of a repair, and the symptoms of its harm, from the models' logits."""

from collections.abc import Iterator, Sequence

import numpy as np

from unlearn_core.data.dataset import Rows, SampleSet
from unlearn_core.data.request import Request
from unlearn_core.evaluation.harm import (
    Symptom,
    bad_label_rate,
    breaks_the_shortcut,
    error_symptom,
    listed_symptom,
    target_labels,
)
from unlearn_core.evaluation.measures import Outputs, set_accuracies
from unlearn_core.evaluation.membership import Array
from unlearn_core.spec.measures import Metrics


def repair_metrics(outputs: Outputs, request: Request) -> Metrics:
    """They also serve a run without a request."""
    metrics = {"retain_accuracy": outputs.accuracy(request.retain_test), **set_accuracies(outputs)}
    if request.reason == "shortcut":
        aligned, conflicting = by_shortcut(outputs.data, request)
        metrics |= {
            "aligned_accuracy": outputs.accuracy(aligned),
            "conflicting_accuracy": outputs.accuracy(conflicting),
        }
    elif request.reason == "bad-data":
        targets = _targets(outputs.data, request)
        metrics["forget_accuracy"] = outputs.accuracy(request.forget)
        for name, each in outputs.sets.items():
            rows = _exposed(each, targets)
            metrics[f"{name}_bad_label"] = _rate(each, rows, targets) if len(rows) else None
    return metrics


def by_shortcut(data: SampleSet, request: Request) -> tuple[Rows, Rows]:
    """The test rows on which the shortcut holds, and those on which it misleads. Both are empty without groups."""
    rows = request.retain_test
    if data.groups is None:
        return rows[:0], rows[:0]
    breaks = breaks_the_shortcut(data.labels, data.groups, request.retain)[rows]
    return rows[~breaks], rows[breaks]


def symptoms(models: Sequence[Outputs], request: Request, *, is_retrained: bool) -> list[Symptom]:
    """`models` are the original and the repaired one. `is_retrained` says that nothing of the original is left."""
    return list(
        _of_shortcut(models, request) if request.reason == "shortcut" else _of_bad_data(models, request, is_retrained)
    )


def _of_bad_data(models: Sequence[Outputs], request: Request, is_retrained: bool) -> Iterator[Symptom]:
    data, targets = models[0].data, _targets(models[0].data, request)
    usual = request.retain_test if len(request.retain_test) else request.retain
    # A backdoor could outlast the correction of a few of its samples. A label that was only memorised cannot.
    taught = np.isin(request.forget, list(request.so_far.relabelled)) & np.isin(data.labels[request.forget], targets)
    listed = request.forget if taught.all() else request.forget[~taught]
    answers = ([each.predictions(rows) for each in models] for rows in (listed, usual))
    is_independent = is_retrained and not taught.all()
    yield listed_symptom(
        data.labels[listed], next(answers), data.labels[usual], next(answers), is_independent=is_independent
    )
    for name, own in models[0].sets.items():
        if len(rows := _exposed(own, targets)):
            before, after = (_rate(each.sets[name], rows, targets) for each in models)
            usual_before, usual_after = (_rate(each, usual, targets) for each in models)
            what = f"the share of the set '{name}' that gets the bad label"
            if (symptom := Symptom(what, len(rows), before, after, usual_before, usual_after)).state != "absent":
                yield symptom
                continue
        yield _error_on(name, models, usual)  # its fault may be another than the listed samples show


def _error_on(name: str, models: Sequence[Outputs], usual: Rows) -> Symptom:
    on_set = [_right(each.sets[name], each.sets[name].data.splits["test"]) for each in models]
    return error_symptom(f"the set '{name}'", on_set, [_right(each, usual) for each in models])


def _of_shortcut(models: Sequence[Outputs], request: Request) -> Iterator[Symptom]:
    aligned, conflicting = by_shortcut(models[0].data, request)
    if not len(usual := aligned if len(aligned) else np.setdiff1d(request.retain_test, conflicting)):
        return
    on_usual = [_right(each, usual) for each in models]
    if len(conflicting):
        yield error_symptom(
            "samples where the shortcut misleads", [_right(each, conflicting) for each in models], on_usual
        )
    yield from (_error_on(name, models, usual) for name in models[0].sets)


def _targets(data: SampleSet, request: Request) -> Rows:
    return target_labels(data.labels[request.forget], data.labels[request.retain])


def _exposed(outputs: Outputs, targets: Rows) -> Rows:
    """The samples of a set for which a target label would be wrong."""
    rows = outputs.data.splits["test"]
    return np.asarray(rows[(outputs.data.labels[rows, None] != targets).any(1)])


def _rate(outputs: Outputs, rows: Rows, targets: Rows) -> float:
    return bad_label_rate(outputs.predictions(rows), outputs.data.labels[rows], targets)


def _right(outputs: Outputs, rows: Rows) -> Array:
    return np.asarray(outputs.predictions(rows) == outputs.data.labels[rows])
