"""Measuring a study's trials on a classifier, with validation rows where the test rows were."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from torch import nn

from unlearn_core.data.dataset import digest_of
from unlearn_core.data.request import on_validation
from unlearn_core.errors import RunError
from unlearn_core.evaluation.measures import Outputs, accuracies_and_attack, distance_to_retrained
from unlearn_core.evaluation.repair_measures import repair_metrics
from unlearn_core.models.architectures import Weights, weights_of
from unlearn_core.models.pruning import attach_masks
from unlearn_core.models.task import Classification, score
from unlearn_core.problems.classification.validation import check_methods
from unlearn_core.problems.problem import PreparedJob, TrainedModel, Validator
from unlearn_core.spec.measures import Metrics
from unlearn_core.spec.run_spec import Spec

if TYPE_CHECKING:
    from unlearn_core.problems.classification.problem import ClassificationProblem


_WATCHED = 512


class ClassifierValidator(Validator):
    def __init__(self, problem: "ClassificationProblem", original: TrainedModel) -> None:
        self._problem, self.original = problem, original
        self._request = on_validation(problem.request, problem.data)
        self.data_digest = problem.data.digest + digest_of(self._request.retain)
        self.data_digest += "".join(each.digest for each in problem.sets.values())

    def predict(self, model: nn.Module) -> Outputs:
        rows = np.concatenate([self._problem.data.splits["val"], self._request.forget])
        outputs = self._problem.outputs(model, rows, self._problem.monitor)
        if not np.isfinite(outputs.logits[rows]).all():
            raise RunError("The model diverged: its outputs hold NaN or infinity.")
        return outputs

    def metrics(self, predictions: Outputs, references: Sequence[Outputs]) -> Metrics:
        if self._request.reason != "erasure":
            return repair_metrics(predictions, self._request)
        metrics = accuracies_and_attack(predictions, self._request, predictions.confidence)
        del metrics["retain_train_accuracy"]
        own = {each: each.probabilities(self._request.forget_test) for each in (*references, predictions)}
        return {
            **metrics,
            "distance_to_retrained": distance_to_retrained(own[predictions], [own[each] for each in references]),
        }

    def prepare(self, spec: Spec, seed: int) -> PreparedJob:
        check_methods(spec, self._request, has_validation=True)
        return self._problem.prepare(self.original, spec.method, seed, self._request)

    def retained_accuracy(self, model: nn.Module) -> float:
        rows = self._request.retain_validation
        return score(
            Classification(), model, self._problem.inputs.examples.subset(rows[:: -(-len(rows) // _WATCHED)])
        ).accuracy

    def portable(self) -> Callable[[Any], Validator]:
        return partial(_reopened, weights_of(self.original.model), self._problem.masks, self.original.key)

    def models_digest(self, references: Sequence[Outputs]) -> str:
        return self.original.key + "".join(
            digest_of(each.probabilities(self._request.forget_test)) for each in references
        )


def _reopened(weights: Weights, masks: Weights, key: str, problem: "ClassificationProblem") -> Validator:
    model = problem.network.holding(weights, problem.device)
    attach_masks(model, masks)
    return ClassifierValidator(problem, TrainedModel(model, key))
