"""A study's trials of a method. They share the original and the references, and never touch test data."""

from collections.abc import Callable
from functools import partial
from typing import Any

from unlearn_core.executors.executor import WorkerContext
from unlearn_core.problems.problem import Problem, Validator
from unlearn_core.runs.context import RunContext
from unlearn_core.runs.provider import shared_problem
from unlearn_core.runs.tune.pruning import run_or_prune
from unlearn_core.runs.tune.trials import TrialCase
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.tuning.table import TuneSpec
from unlearn_core.store.trials import TrialMetrics


def method_case(spec: Spec, context: RunContext) -> TrialCase:
    models = context.open(spec)
    validator = models.problem.validator(models.original())
    retrained = [(validator.predict(each.model), each.seconds) for each in models.references()]
    references = [predictions for predictions, _ in retrained]
    baselines = TrialMetrics(
        original=validator.metrics(validator.predict(validator.original.model), references),
        references=[
            {**validator.metrics(predictions, references), "seconds": seconds} for predictions, seconds in retrained
        ],
    )
    runner = partial(_MethodTrials, shared_problem(models.problem), validator.portable(), references, baselines)
    return TrialCase(spec, runner, validator.data_digest, validator.models_digest(references))


class _MethodTrials:
    def __init__(
        self,
        problem: Callable[[WorkerContext], Problem],
        validator: Callable[[Problem], Validator],
        references: list[Any],
        baselines: TrialMetrics,
        worker: WorkerContext,
    ) -> None:
        self._validator, self._references, self._baselines = validator(problem(worker)), references, baselines

    def __call__(self, spec: Spec, tune: TuneSpec) -> tuple[TrialMetrics, str]:
        validator = self._validator
        prepared = validator.prepare(spec, derive_seed(spec.seed_for("method_seed"), "method"))
        ending = run_or_prune(prepared.job, prepared.preparation, tune, self._baselines, validator.retained_accuracy)
        metrics = validator.metrics(validator.predict(prepared.job.model), self._references)
        metrics["seconds"] = prepared.seconds + ending.seconds
        return self._baselines.model_copy(update={"metrics": metrics}), ending.pruned
