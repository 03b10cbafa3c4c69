"""Source-free removal on one split of the data, and sweeps over the probes, the forget set's size and the features."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from unlearn_core.convex import baselines
from unlearn_core.convex.closed_form import Removal
from unlearn_core.convex.features import narrowed
from unlearn_core.convex.newton import fit, newton_step, preconditioner
from unlearn_core.convex.objective import Dense, EmpiricalRisk, Point, norm
from unlearn_core.convex.source_free import estimate
from unlearn_core.data.dataset import Rows, SampleSet
from unlearn_core.data.request import Request, resolve_request
from unlearn_core.monitor import Monitor, Relay
from unlearn_core.runs.heads.problem import HeadProblem
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.convex import SourceFreeSpec
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.sections import ForgetSpec


def drawn_split(spec: Spec, data: SampleSet, forget: ForgetSpec, number: int) -> tuple[Rows, Request]:
    """The training rows, with the classes in their shares and every listed sample among them, and the request."""
    train = data.splits["train"]
    if size := spec.source_free.train_size:
        shuffled = np.random.default_rng(derive_seed(spec.seed, f"split/{number}")).permutation(train)
        place, labels = np.zeros(len(train)), data.labels[shuffled]
        for label, count in zip(*np.unique(labels, return_counts=True), strict=True):
            place[labels == label] = np.arange(count) / count
        listed = resolve_request(forget, data, 0).forget if forget.ids or forget.subjects else train[:0]
        train = np.union1d(shuffled[np.argsort(place, kind="stable")[:size]], listed)
    seed = derive_seed(spec.seed_for("request_seed"), f"split/{number}")
    return train, resolve_request(forget, replace(data, splits={**data.splits, "train": train}), seed)


@dataclass(frozen=True, eq=False)
class RemovalSplit:
    whole: EmpiricalRisk  # on the training rows
    is_forgotten: Tensor
    settings: SourceFreeSpec
    public: Tensor | None
    seed: int
    monitor: Monitor

    @cached_property
    def original(self) -> Tensor:
        objective = replace(self.whole, penalty=len(self.is_forgotten) * self.settings.penalty)
        return fit(objective, monitor=self.monitor).weights

    @cached_property
    def retrained(self) -> Tensor:
        return fit(self.retained, monitor=self.monitor).weights

    @cached_property
    def retained(self) -> EmpiricalRisk:
        return self._part(~self.is_forgotten)

    @cached_property
    def forget(self) -> Point:
        return self._part(self.is_forgotten).at(self.original)

    def removal(self, estimator: str) -> Removal:
        match estimator:
            case "nothing":
                return Removal(self.original)
            case "true-hessian":
                start = self.retained.at(self.original)
                return Removal(newton_step(start, preconditioner(start), monitor=self.monitor))
            case "neggrad":
                return Removal(baselines.neggrad(self.forget, self.retrained, self.monitor))
            case "random-labels":
                return Removal(baselines.random_labels(self.forget, self.retrained, self.seed, self.monitor))
        settings = self.settings.model_copy(update={"estimator": estimator})
        return estimate(self.forget, len(self.is_forgotten), settings, self.public, self.seed, self.monitor)

    def ratio(self, weights: Tensor) -> float:
        return float(norm(weights - self.retrained) / norm(self.original - self.retrained).clamp(min=1e-300))

    def papers_bound(self, weights: Tensor) -> float:
        """γ n_r ‖step‖², on the retained gradient. It leaves out the estimate's own error, (H − Ĥ) · step."""
        return self.whole.loss.lipschitz * len(self.retained.design) * float(norm(weights - self.original)) ** 2

    def _part(self, chosen: Tensor) -> EmpiricalRisk:
        rows = torch.nonzero(chosen).flatten()
        return self.whole.rows(rows, len(rows) * self.settings.penalty)


_SPLITS = 3
_SHARES = (0.02, 0.05, 0.1, 0.2, 0.4)
# Few enough features for the probes to pin H down, which takes d(d + 1) of them.
_PROBED_DIMENSION, _PROBE_FACTORS = 24, (1 / 16, 1 / 4, 1 / 2, 1, 2, 4)


def sweeps(head: HeadProblem, estimators: list[str]) -> pd.DataFrame:
    spec, width = head.spec, head.features.values.shape[1] - 1
    small = min(width, _PROBED_DIMENSION)
    probes = sorted({max(2, round(factor * (small + 1) * (small + 2))) for factor in _PROBE_FACTORS})
    usual = spec.source_free.probes
    points = [
        *(("probes", count, spec.forget, small, count) for count in probes),
        *(("share", share, ForgetSpec(fraction=share), width, usual) for share in _SHARES),
        *(("dimension", d, spec.forget, d, usual) for d in sorted({max(2, width >> half) for half in range(6)})),
    ]
    splits, rows = min(_SPLITS, spec.source_free.splits), []
    head.recorder.begin("Sweeping", splits * len(points))
    for number in range(splits):
        seed = derive_seed(spec.seed, f"sweep/{number}")
        order = head.index(np.random.default_rng(seed).permutation(width))
        for sweep, value, forget, dimension, count in points:
            train, request = drawn_split(spec, head.data, forget, number)
            whole = replace(head.objective(train), design=Dense(narrowed(head.dense(train), order[:dimension])))
            public = narrowed(head.dense(head.data.splits["val"]), order[:dimension])
            settings = spec.source_free.model_copy(update={"probes": count})
            is_forgotten = torch.tensor(np.isin(train, request.forget), device=head.device)
            trial = RemovalSplit(whole, is_forgotten, settings, public, seed, Relay(head.recorder))
            point = {"sweep": sweep, "value": value, "dimension": dimension + 1, "split": number}
            rows += [{**point, "estimator": it, "ratio": trial.ratio(trial.removal(it).weights)} for it in estimators]
            head.recorder.advance()
    return pd.DataFrame(rows)
