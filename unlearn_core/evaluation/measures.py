"""The figures of a result, from a model's logits on the rows of a dataset."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from unlearn_core.data.dataset import ALIGNED, CONFLICTING, Rows, SampleSet
from unlearn_core.data.request import Request
from unlearn_core.evaluation.membership import matched_attack_auc, matching, mia_efficacy
from unlearn_core.spec.measures import Metrics

# A model's role, and its number among the retrained ones.
ModelKey = tuple[str, int]
ORIGINAL, UNLEARNED = ("original", 0), ("unlearned", 0)


@dataclass(frozen=True, eq=False)
class Outputs:
    """One model's answers. Rows that were not evaluated hold NaN."""

    data: SampleSet
    logits: NDArray[np.float32]
    sets: Mapping[str, "Outputs"] = field(default_factory=dict)  # on each of `evaluation.sets`

    @classmethod
    def of_rows(cls, data: SampleSet, rows: Rows, logits: NDArray[np.float32]) -> "Outputs":
        every = np.full((len(data.labels), len(data.classes)), np.nan, np.float32)
        every[rows] = logits
        return cls(data, every)

    def predictions(self, rows: Rows) -> NDArray[np.int64]:
        predicted: NDArray[np.int64] = self.logits[rows].argmax(1)
        return predicted

    def accuracy(self, rows: Rows) -> float | None:
        if not len(rows) or np.isnan(self.logits[rows, 0]).any():
            return None
        return float(np.mean(self.predictions(rows) == self.data.labels[rows]))

    def accuracy_by_group(self, rows: Rows) -> Metrics:
        groups = self.data.groups
        return {} if groups is None else {g: self.accuracy(rows[groups[rows] == g]) for g in np.unique(groups[rows])}

    def probabilities(self, rows: Rows) -> NDArray[np.float64]:
        logits = self.logits[rows].astype(np.float64)
        return np.asarray(np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)))

    def true_probability(self, rows: Rows) -> NDArray[np.float64]:
        with np.errstate(invalid="ignore"):
            return np.asarray(self.probabilities(rows)[np.arange(len(rows)), self.data.labels[rows]])

    def confidence(self, rows: Rows) -> NDArray[np.float64]:
        """The negative margin. It ranks samples as the loss does, and does not round to zero as the loss does."""
        logits = self.logits[rows].astype(np.float64)
        true = np.arange(len(rows)), self.data.labels[rows]
        own = logits[true]
        logits[true] = -np.inf
        return np.asarray(own - np.logaddexp.reduce(logits, axis=1))


def measure(outputs: Outputs, request: Request) -> Metrics:
    """Every figure that needs no other model."""
    efficacy = mia_efficacy(*map(outputs.true_probability, (request.retain, request.retain_test, request.forget)))
    return {**accuracies_and_attack(outputs, request, outputs.confidence), "mia_efficacy": efficacy}


def set_accuracies(outputs: Outputs) -> Metrics:
    return {f"{name}_accuracy": each.accuracy(each.data.splits["test"]) for name, each in outputs.sets.items()}


def accuracies_and_attack(outputs: Outputs, request: Request, confidence: Callable[[Rows], NDArray[Any]]) -> Metrics:
    """`confidence` ranks rows as the model's own loss does, the best fitted highest."""
    by_group = outputs.accuracy_by_group(request.forget_test)
    accuracies = [value for value in by_group.values() if value is not None]
    unseen = request.unseen_test
    return {
        "retain_accuracy": outputs.accuracy(request.retain_test),
        "forget_accuracy": outputs.accuracy(request.forget_test),
        "retain_train_accuracy": outputs.accuracy(request.retain),
        "forget_train_accuracy": outputs.accuracy(request.forget),
        "attack_auc": matched_attack_auc(
            confidence(request.forget),
            strata_of(outputs.data, request.forget),
            confidence(unseen),
            strata_of(outputs.data, unseen),
        ),
        "forget_accuracy_aligned": by_group.get(ALIGNED),
        "forget_accuracy_conflicting": by_group.get(CONFLICTING),
        "group_gap": max(accuracies) - min(accuracies) if len(accuracies) > 1 else None,
        "max_group_accuracy": max(accuracies, default=None),
        **set_accuracies(outputs),
    }


def mean_metrics(entries: Sequence[Metrics]) -> Metrics:
    columns = {key: [value for entry in entries if (value := entry[key]) is not None] for key in entries[0]}
    return {key: float(np.mean(values)) if values else None for key, values in columns.items()}


def prediction_counts(models: Mapping[ModelKey, Outputs]) -> pd.DataFrame:
    """Test images counted by model (role and number), class, group and predicted class."""
    lines = []
    for (role, number), outputs in models.items():
        data = outputs.data
        rows, names = data.splits["test"], np.array(data.classes)
        groups = np.full(len(rows), "all") if data.groups is None else data.groups[rows]
        columns = (names[data.labels[rows]], groups, names[outputs.predictions(rows)])
        counts = Counter(zip(*(column.tolist() for column in columns), strict=True))
        lines += [(role, number, *cell, count) for cell, count in counts.items()]
    return pd.DataFrame(lines, columns=["role", "number", "class", "group", "predicted", "count"])


def likeness_of(data: SampleSet, request: Request) -> NDArray[np.float64]:
    """The weights that give the unseen validation rows the forget set's mix of class and group."""
    return matching(strata_of(data, request.forget), strata_of(data, request.unseen_validation))[1]


def strata_of(data: SampleSet, rows: Rows) -> NDArray[Any]:
    labels = data.labels[rows].astype(str)
    return labels if data.groups is None else np.strings.add(np.strings.add(labels, "/"), data.groups[rows])


_GAP_MEASURES = ("forget_train_accuracy", "retain_train_accuracy", "retain_accuracy", "mia_efficacy")


def mean_gap(figures: Mapping[str, float | None], retrained: Mapping[str, float | None]) -> float | None:
    pairs = [(figures.get(key), retrained.get(key)) for key in _GAP_MEASURES]
    gaps = [abs(own - target) for own, target in pairs if own is not None and target is not None]
    return sum(gaps) / len(gaps) if len(gaps) == len(pairs) else None


Probabilities = NDArray[np.float64]


def total_variation(a: Probabilities, b: Probabilities) -> float:
    return float(np.abs(a - b).sum(1).mean() / 2)


def distance_to_retrained(model: Probabilities, references: Sequence[Probabilities]) -> float | None:
    """A reference is compared with the other references only, so the references' mean is 1."""
    if len(references) < 2 or not len(model):
        return None
    spread = np.mean([total_variation(a, b) for a, b in combinations(references, 2)])
    distance = np.mean([total_variation(model, other) for other in references if other is not model])
    return float(distance / spread) if spread else None


def by_role(every: Mapping[ModelKey, Metrics]) -> tuple[dict[str, Metrics], list[Metrics]]:
    """A result's `metrics`, with the retrained models' mean, and its `references`."""
    metrics = {"original": every[ORIGINAL], "unlearned": every[UNLEARNED]}
    references = [each for (role, _), each in every.items() if role == "retrained"]
    return metrics | ({"retrained": mean_metrics(references)} if references else {}), references
