"""`audit.level = "full"`: tests every model of a run, trains U-LiRA's shadow models, and reaches the verdict."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from unlearn_core.data.dataset import Rows, digest_of
from unlearn_core.data.request import Request
from unlearn_core.evaluation import full_audit as full
from unlearn_core.evaluation.attack_scores import column
from unlearn_core.evaluation.case import AuditCase
from unlearn_core.evaluation.likelihood_ratio import log_ratio, plan
from unlearn_core.evaluation.measures import ORIGINAL, ModelKey, Outputs
from unlearn_core.evaluation.permutation_audit import PermutationAudit
from unlearn_core.evaluation.verdict import Judgement
from unlearn_core.methods.loop import run_steps
from unlearn_core.models.architectures import Weights, weights_of
from unlearn_core.monitor import Relay
from unlearn_core.problems.classification.plans import training_on
from unlearn_core.problems.problem import ModelSource, TrainedModel
from unlearn_core.problems.recorder import Recorder
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.audit import LEAST_REFERENCES
from unlearn_core.stages import NO_CACHE, stage_key

if TYPE_CHECKING:
    from unlearn_core.problems.classification.problem import ClassificationProblem


_ROW_SETS = [field.name for field in fields(Request) if field.name not in ("classes", "so_far", "warnings", "reason")]


class Auditor:
    def __init__(self, problem: "ClassificationProblem", case: AuditCase, recorder: Recorder) -> None:
        self._problem, self._case, self._recorder = problem, case, recorder
        spec, request, groups = problem.spec, problem.request, problem.data.groups
        given, references = (case, problem.inputs.examples, spec.relearning_rate()), problem.reference_count
        self._audit: full.FullAudit | PermutationAudit = full.FullAudit(*given)
        rows = (request.forget, request.retain, request.retain_test, case.forgotten, case.rivals)
        self._given = {
            "version": full.VERSION,
            "seed": case.seed,
            "rate": spec.relearning_rate(),
            "classes": [request.classes, request.so_far.classes],
            "rows": list(map(digest_of, rows)),
            "groups": None if groups is None else digest_of(groups),
        }
        if references < LEAST_REFERENCES:
            self._audit = PermutationAudit(*given, _unseen_pools(problem), needs_proxy=not references)
            self._given |= {"permuted": digest_of(self._audit.rows), "proxy": not references}
        self._evidence: dict[ModelKey, full.Evidence] = {}

    def examine(self, key: ModelKey, trained: TrainedModel) -> None:
        """Collects what the verdict needs of one model besides its outputs. The model stays unchanged."""
        self._recorder.begin(f"Auditing retrained model {key[1]}" if key[1] else f"Auditing the {key[0]} model", 1)
        examine = partial(self._audit.examine, key, trained.model, Relay(self._recorder))
        cache, stage = (
            self._problem.cache if trained.key else NO_CACHE,
            stage_key("audit", {**self._given, "weights": trained.key}),
        )
        self._evidence[key] = cache.arrays(stage, examine, self._recorder).value

    def judgement(
        self, outputs: Mapping[ModelKey, Outputs], scores: pd.DataFrame, models: ModelSource | None
    ) -> Judgement:
        """The verdict on the examined models. `scores` is the table of the membership attacks."""
        self._save_case([plan.key for plan in self._problem.reference_plans(models.device_type)] if models else [])
        if models and self._problem.spec.audit.shadows:
            scores = scores.join(self._ulira_scores(outputs, models), on="id")
            self._recorder.files.write_table("scores", scores)
        return self._audit.judgement(outputs, self._evidence, scores)

    def _save_case(self, reference_keys: list[str]) -> None:
        """For the audit's views. A request's own list may be gone by the time that one is opened."""
        request = self._case.request
        rows = {name: getattr(request, name) for name in _ROW_SETS} | {"so_far": request.so_far.rows}
        about = {"seed": self._case.seed, "classes": request.classes, "classes_so_far": request.so_far.classes}
        about |= {"relearning_rate": self._problem.spec.relearning_rate(), "references": reference_keys}
        self._recorder.files.write_arrays("audit_case", rows, {key: json.dumps(value) for key, value in about.items()})

    def _ulira_scores(self, outputs: Mapping[ModelKey, Outputs], models: ModelSource) -> pd.DataFrame:
        """By id. Each shadow model is trained with a forget set of its own, and then unlearned by the method.

        The original is set against the shadows as trained, and the other models against the unlearned shadows.
        """
        problem, count = self._problem, self._problem.spec.audit.shadows
        planned, before = plan(self._case, count), []
        if not len(targets := planned.targets):
            self._recorder.warn(["U-LiRA was left out: no test sample has the class and group of a forgotten one."])
            return pd.DataFrame(index=pd.Index([], dtype=str))
        trainings = [
            training_on(
                problem.spec,
                problem.data,
                models.device_type,
                f"Shadow model {number} of {count}",
                np.union1d(problem.request.retain, forget),
                derive_seed(problem.spec.seed, f"shadow/{number}"),
            )
            for number, forget in enumerate(planned.forget_sets, 1)
        ]

        shadows = models.trained(trainings)

        def unlearnings() -> Iterator[tuple[Any, ...]]:
            for shadow, training, forget in zip(shadows, trainings, planned.forget_sets, strict=True):
                before.append(problem.all_outputs(shadow).confidence(targets))
                self._recorder.begin(f"{training.label} forgets", 1)
                request, seed = replace(problem.request, forget=forget), derive_seed(training.seed, "method")
                yield weights_of(shadow.model), shadow.key, request, seed, targets

        after = models.map(_confidence_after_unlearning, unlearnings())
        scores = {
            column("ulira", key): log_ratio(
                each.confidence(targets), np.array(before if key == ORIGINAL else after), planned.inside
            )
            for key, each in outputs.items()
        }
        return pd.DataFrame(scores, index=problem.data.ids[targets])


def _unseen_pools(problem: "ClassificationProblem") -> list[tuple[str, ...]]:
    """A split that was cut here is surely of the training population, but a model from elsewhere may have seen it."""
    data, spec = problem.data, problem.spec
    given = tuple(split for split in ("val", "test") if split not in data.cut and len(data.splits[split]))
    if data.cut and not (given and spec.model.is_from_elsewhere):
        return [data.cut]
    return [given, *((split,) for split in given if len(given) > 1)] if given else []


def _confidence_after_unlearning(
    problem: "ClassificationProblem", weights: Weights, key: str, request: Request, seed: int, targets: Rows
) -> NDArray[np.float64]:
    shadow = TrainedModel(problem.network.holding(weights, problem.device), key)
    prepared = problem.prepare(shadow, problem.spec.method, seed, request)
    return problem.outputs(run_steps(prepared.job, prepared.preparation).model, targets).confidence(targets)
