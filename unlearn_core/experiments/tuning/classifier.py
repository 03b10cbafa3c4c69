"""Trials of a method on a classifier. They share the original and the references, and never touch test data."""

from dataclasses import dataclass

import numpy as np
from torch import nn

from unlearn_core.audit.distance import Probabilities, distance_to_retrained
from unlearn_core.audit.measures import Outputs, accuracies_and_attack
from unlearn_core.data.dataset import digest_of
from unlearn_core.data.request import Request, on_validation
from unlearn_core.errors import RunError
from unlearn_core.experiments.admission import check_methods
from unlearn_core.experiments.executor import Site
from unlearn_core.experiments.tuning.pruning import run_or_prune
from unlearn_core.experiments.workbench import Workbench
from unlearn_core.experiments.workshop import Workshop, WorkshopKit
from unlearn_core.models.architectures import Weights, weights_of
from unlearn_core.models.task import Classification, score
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.tuning.table import TuneSpec
from unlearn_core.store.result import Metrics
from unlearn_core.store.trials import Reading

_WATCHED = 512


@dataclass(frozen=True, eq=False)
class ClassifierCase:
    spec: Spec
    kit: WorkshopKit
    request: Request  # with validation rows where the test rows were
    weights: Weights
    masks: Weights
    key: str
    answers: list[Probabilities]  # the references'
    baselines: Reading

    @property
    def ground(self) -> str:
        return self.kit.data.digest + digest_of(self.request.retain)

    @property
    def models(self) -> str:
        return self.key + "".join(map(digest_of, self.answers))

    def open(self, site: Site) -> "_Arena":
        shop = self.kit.open(site)
        return _Arena(self, shop, shop.load(self.weights, self.masks))


def case_of(bench: Workbench) -> ClassifierCase:
    request, original, files = on_validation(bench.request, bench.data), bench.models.original(), bench.recorder.files
    retrained = [(_outputs(bench.shop, it.model, request), it.seconds) for it in bench.models.references(bench.request)]
    answers = [outputs.probabilities(request.forget_test) for outputs, _ in retrained]
    references = [
        {**_figures(outputs, request, answers, own), "seconds": seconds}
        for (outputs, seconds), own in zip(retrained, answers, strict=True)
    ]
    before = _figures(_outputs(bench.shop, original.model, request), request, answers)
    masks = files.read_arrays("masks") if files.has("masks") else {}
    baselines = Reading(original=before, references=references)
    return ClassifierCase(
        bench.spec, bench.shop.kit, request, weights_of(original.model), masks, original.key, answers, baselines
    )


@dataclass(frozen=True)
class _Arena:
    case: ClassifierCase
    shop: Workshop
    original: nn.Module

    def attempt(self, spec: Spec, tune: TuneSpec) -> tuple[Reading, str]:
        case, shop, request = self.case, self.shop, self.case.request
        check_methods(spec, request, has_validation=True)
        seed = derive_seed(spec.seed_for("method_seed"), "method")
        prepared = shop.prepared(self.original, case.key, request, spec.method, seed, shop.site.monitor)
        ending = run_or_prune(prepared.job, prepared.preparation, tune, case.baselines, self._retained)
        figures = _figures(_outputs(shop, prepared.job.model, request), request, case.answers)
        metrics = {**figures, "seconds": prepared.seconds + ending.seconds}
        return case.baselines.model_copy(update={"metrics": metrics}), ending.pruned

    def _retained(self, model: nn.Module) -> float:
        rows = self.case.request.retain_validation
        watched = self.shop.inputs.examples.subset(rows[:: -(-len(rows) // _WATCHED)])
        return score(Classification(), model, watched).accuracy


def _outputs(shop: Workshop, model: nn.Module, request: Request) -> Outputs:
    rows = np.concatenate([shop.data.splits["val"], request.forget])
    outputs = shop.outputs(model, rows, shop.site.monitor)
    if not np.isfinite(outputs.logits[rows]).all():
        raise RunError("The model diverged: its outputs hold NaN or infinity.")
    return outputs


def _figures(
    outputs: Outputs, request: Request, references: list[Probabilities], own: Probabilities | None = None
) -> Metrics:
    """`own` is a reference's entry among the `references`."""
    figures = accuracies_and_attack(outputs, request, outputs.confidence)
    del figures["retain_train_accuracy"]
    answers = outputs.probabilities(request.forget_test) if own is None else own
    return {**figures, "distance_to_retrained": distance_to_retrained(answers, references)}
