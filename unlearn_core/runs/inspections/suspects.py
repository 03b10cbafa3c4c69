"""A run's wrong answers and its suspects, both of its original."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from unlearn_core.data.dataset import Rows, SampleSet
from unlearn_core.errors import InputError
from unlearn_core.evaluation.suspects import ranking
from unlearn_core.models.examples import Examples
from unlearn_core.models.task import predict
from unlearn_core.monitor import SILENT, Monitor
from unlearn_core.runs.inspections.reopening import ReopenedRun
from unlearn_core.spec.inspections import Mistakes, Suspicion
from unlearn_core.stages import Arrays
from unlearn_core.store.suspects import suspects_table


def fill_mistakes(run: ReopenedRun, asked: Mistakes, arrays: Arrays) -> Iterator[float]:
    """For the test split, which is called "", and for each set: `NAME/rows`, `NAME/answers` and `NAME/confidence`."""
    for name, (data, examples) in _parts(run).items():
        rows = data.splits["test"]
        confidence, answers = predict(run.model("original"), examples.subset(rows)).softmax(1).max(1)
        is_wrong = answers.numpy() != data.labels[rows]
        found = {"rows": rows, "answers": answers.numpy(), "confidence": confidence.numpy()}
        arrays |= {f"{name}/{key}": values[is_wrong] for key, values in found.items()}
    yield 1.0


def mistakes_in(run: ReopenedRun, name: str) -> list[str]:
    """The ids of a set's samples that get its commonest wrong answer."""
    found: Arrays = {}
    list(fill_mistakes(run, Mistakes(), found))
    if not len(answers := found[f"{name}/answers"]):
        raise InputError(f"The model gets all of the set {name} right.")
    return list(run.sets()[name][0].ids[found[f"{name}/rows"][answers == np.bincount(answers).argmax()]].tolist())


def fill(run: ReopenedRun, asked: Suspicion, arrays: Arrays, monitor: Monitor = SILENT) -> Iterator[float]:
    """Adds the `rows` that were searched, each one's `score` and whether it is `flagged`, and any `suggested` label."""
    model, rows = run.model("original"), _searched(run)
    if asked.question == "like":  # a known sample is of use even if the model was not trained on it
        rows = np.union1d(rows, known := run.rows(asked.ids))
        if (run.data.labels[known] < 0).any():
            raise InputError("Some of these samples have no class that the model has, or cannot be read.")
    training = run.inputs.examples.subset(rows)
    if asked.question == "labels":
        arrays |= ranking.by_label(model, training, monitor)
    elif asked.question == "wrong":
        arrays |= ranking.by_influence(model, _named(run, asked.ids), training, monitor)
    else:
        arrays |= ranking.by_likeness(model, np.flatnonzero(np.isin(rows, known)), training, monitor)
    arrays["rows"] = rows
    yield 1.0


def table_of(run: ReopenedRun, asked: Suspicion, monitor: Monitor) -> pd.DataFrame:
    """Works it out unless the run has it."""
    if not (arrays := run.derived.read_if_sound(asked.file_name())):
        list(fill(run, asked, arrays, monitor))
        run.derived.write_arrays(asked.file_name(), {**arrays, "done": np.array(1.0)})
    return suspects_table(run.data, arrays, run.data.classes)


def _searched(run: ReopenedRun) -> Rows:
    """A model from elsewhere may have learnt from the splits that were cut here too. Earlier requests took theirs."""
    data, model = run.data, run.result.spec["model"]
    is_from_elsewhere = bool(model.get("checkpoint") or model.get("pretrained"))
    rows = np.sort(np.concatenate([data.splits[split] for split in ("train", *data.cut * is_from_elsewhere)]))
    return np.setdiff1d(rows, run.forgotten_before())


def _parts(run: ReopenedRun) -> dict[str, tuple[SampleSet, Examples]]:
    return {"": (run.data, run.inputs.examples), **run.sets()}


def _named(run: ReopenedRun, ids: list[str]) -> Examples:
    for data, examples in _parts(run).values():
        if (rows := data.rows_of(ids)) is not None and ids:
            return examples.subset(rows)
    raise InputError("The wrong answers should all be of the run's data, or all of one of its sets, as SET:ID.")
