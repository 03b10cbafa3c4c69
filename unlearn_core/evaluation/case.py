"""What an audit is handed besides the models: fixed samples of the data, the same for every model."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unlearn_core.data.dataset import Rows, SampleSet
from unlearn_core.data.request import Request
from unlearn_core.evaluation.measures import strata_of
from unlearn_core.evaluation.membership import matching
from unlearn_core.seeds import derive_seed

# Of the forgotten data, and of what it is compared with.
_MOST_SAMPLES = 1000


@dataclass(frozen=True, eq=False)
class AuditCase:
    data: SampleSet
    request: Request
    seed: int

    def generator(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(derive_seed(self.seed, f"audit/{purpose}"))

    def some(self, rows: Rows, most: int, purpose: str) -> Rows:
        return rows if len(rows) <= most else np.sort(self.generator(purpose).choice(rows, most, replace=False))

    def by_class(self, rows: Rows, each: int, most: int, purpose: str) -> list[Rows]:
        """Up to `each` of every class, for as many classes as `most` rows allow."""
        labels = self.data.labels[rows]
        chosen = self.some(np.unique(labels), max(1, most // each), f"{purpose}/classes")
        return [self.some(rows[labels == label], each, f"{purpose}/{label}") for label in chosen]

    def without(self, rows: Rows) -> "AuditCase":
        """Return the case with these rows taken out of the forgotten data."""
        forget, forget_test = (np.setdiff1d(each, rows) for each in (self.request.forget, self.request.forget_test))
        return replace(self, request=replace(self.request, forget=forget, forget_test=forget_test))

    @cached_property
    def kept_classes(self) -> list[int]:
        return [label for label in range(len(self.data.classes)) if label not in self.request.so_far.classes]

    @cached_property
    def forgotten(self) -> Rows:
        """Where forget accuracy is measured, or else the forgotten training samples."""
        rows = self.request.forget_test if len(self.request.forget_test) else self.request.forget
        return self.some(rows, _MOST_SAMPLES, "forgotten")

    @cached_property
    def rivals(self) -> Rows:
        """What `forgotten` is to be told from: the kept classes, or for samples, unseen ones like them."""
        request = self.request
        rows = request.retain_test if request.classes else request.unseen_test[self.unseen_weights > 0]
        return self.some(rows, _MOST_SAMPLES, "rivals")

    @cached_property
    def unseen_weights(self) -> np.ndarray:
        request = self.request
        return matching(strata_of(self.data, request.forget), strata_of(self.data, request.unseen_test))[1]

    @cached_property
    def retained_test(self) -> Rows:
        return like_the_retained(self.data, self.request, self.request.retain_test)


def like_the_retained(data: SampleSet, request: Request, rows: Rows) -> Rows:
    """Drop the rows of any class or group that was forgotten whole: the retrained models are right to be weak there."""
    strata, kept, taken = (strata_of(data, each) for each in (rows, request.retain, request.so_far.rows))
    return rows[~np.isin(strata, np.setdiff1d(taken, kept))]


def audit_case_of(data: SampleSet, request: Request, seed: int) -> AuditCase:
    """A list of samples that comes to whole classes is audited as a request for those classes."""
    taken = np.unique(data.labels[request.forget])
    if not request.classes and not np.isin(taken, data.labels[request.retain]).any():
        request = replace(
            request,
            classes=taken.tolist(),
            forget_test=data.of_classes("test", taken.tolist()),
            retain_test=request.retain_test[~np.isin(data.labels[request.retain_test], taken)],
            so_far=replace(request.so_far, classes=sorted({*request.so_far.classes, *taken.tolist()})),
        )
    return AuditCase(data, request, seed)
