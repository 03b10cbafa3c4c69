"""Measuring a study's trials on a language model. Some replayed text is held back to judge them by."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
from torch import nn

from unlearn_core.data.text.corpus import spread_sample
from unlearn_core.data.text.division import on_validation
from unlearn_core.evaluation.text.answers import answer_table
from unlearn_core.evaluation.text.measures import text_metrics
from unlearn_core.models.architectures import Weights, load_weights, weights_of
from unlearn_core.models.language.inference import Answering
from unlearn_core.models.language.network import language_model
from unlearn_core.models.task import score
from unlearn_core.monitor import Relay
from unlearn_core.problems.problem import PreparedJob, TrainedModel, Validator
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.measures import Metrics
from unlearn_core.spec.run_spec import Spec

if TYPE_CHECKING:
    from unlearn_core.problems.language.problem import LanguageProblem


class LanguageValidator(Validator):
    def __init__(self, problem: "LanguageProblem", original: TrainedModel) -> None:
        self._problem, self._tokens, self.original = problem, problem.tokens, original
        self._corpus = on_validation(problem.corpus, problem.spec)
        self._judge, self.data_digest = problem.tokens.judge(language_model(original.model)), self._corpus.digest

    def predict(self, model: nn.Module) -> pd.DataFrame:
        tokens, quiet = self._tokens, Relay(self._problem.monitor)
        return answer_table(language_model(model), tokens.codec, self._corpus, tokens.asking, self._judge, quiet, "")

    def metrics(self, predictions: pd.DataFrame, references: Sequence[pd.DataFrame]) -> Metrics:
        return text_metrics(predictions, [], None)

    def prepare(self, spec: Spec, seed: int) -> PreparedJob:
        return self._problem.prepare(
            self.original, spec.method, seed, self._tokens.examples(self._corpus.parts["replayed"])
        )

    def retained_accuracy(self, model: nn.Module) -> float:
        kept = self._tokens.examples(spread_sample(self._corpus.parts["kept"], self._problem.spec.text.watched))
        return score(Answering(), model, kept).accuracy

    def portable(self) -> Callable[[Any], Validator]:
        return partial(
            _reopened, weights_of(self.original.model) if self.original.has_own_weights else None, self.original.key
        )


def _reopened(weights: Weights | None, key: str, problem: "LanguageProblem") -> Validator:
    model = problem.starting_model(derive_seed(problem.spec.seed, "original" if weights else "adapters"))
    return LanguageValidator(problem, TrainedModel(load_weights(model, weights) if weights else model, key))
