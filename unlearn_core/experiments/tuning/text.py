"""Trials of a method on a language model. Some replayed text is held back to judge them by."""

from dataclasses import dataclass

from torch import nn

from unlearn_core.audit.text.examination import examine
from unlearn_core.audit.text.measures import figures
from unlearn_core.data.text.corpus import Corpus, spread_sample
from unlearn_core.data.text.division import on_validation
from unlearn_core.experiments.executor import Site
from unlearn_core.experiments.language.bench import TextBench
from unlearn_core.experiments.language.shop import TextKit, TextShop
from unlearn_core.experiments.tuning.pruning import run_or_prune
from unlearn_core.methods.goal import Goal
from unlearn_core.methods.loop import make_job, prepare
from unlearn_core.models.architectures import Weights, load_weights, weights_of
from unlearn_core.models.language.network import LanguageModel, language_model
from unlearn_core.models.language.task import Answering
from unlearn_core.models.task import score
from unlearn_core.monitor import Relay
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.tuning.table import TuneSpec
from unlearn_core.store.result import Metrics
from unlearn_core.store.trials import Reading


@dataclass(frozen=True, eq=False)
class TextCase:
    spec: Spec
    kit: TextKit
    corpus: Corpus  # as the trials see it
    seed: int  # that the original was loaded with
    weights: Weights | None  # None for a published model as it is
    ground: str
    models: str
    goal: Goal
    baselines: Reading

    def open(self, site: Site) -> "_Arena":
        shop = self.kit.open(site)
        original = shop.starting_model(self.seed)
        if self.weights:
            load_weights(original, self.weights)
        return _Arena(self, _Examiner(shop, self.corpus, original))


def case_of(bench: TextBench) -> TextCase:
    spec, original = bench.spec, bench.models.original()
    corpus = on_validation(bench.corpus, spec)
    examiner = _Examiner(bench.shop, corpus, original.model)
    references = [{**examiner.figures(each.model), "seconds": each.seconds} for each in bench.models.references()]
    return TextCase(
        spec,
        bench.shop.kit,
        corpus,
        derive_seed(spec.seed, "original" if original.is_trained else "adapters"),
        weights_of(original.model) if original.is_trained else None,
        corpus.digest,
        original.key,
        bench.goal(original),
        Reading(original=examiner.figures(original.model), references=references),
    )


class _Examiner:
    def __init__(self, shop: TextShop, corpus: Corpus, original: LanguageModel) -> None:
        self.shop, self.corpus, self.original = shop, corpus, original
        self._judge = shop.material.judge(original)

    def figures(self, model: LanguageModel) -> Metrics:
        material, quiet = self.shop.material, Relay(self.shop.site.monitor)
        table = examine(model, material.codec, self.corpus, material.asking, self._judge, quiet, "")
        return figures(table, [], None)


@dataclass(frozen=True)
class _Arena:
    case: TextCase
    examiner: _Examiner

    def attempt(self, spec: Spec, tune: TuneSpec) -> tuple[Reading, str]:
        case, shop, parts = self.case, self.examiner.shop, self.case.corpus.parts
        kept = shop.material.examples(spread_sample(parts["kept"], spec.text.watched))

        def retained(model: nn.Module) -> float:
            return score(Answering(), model, kept).accuracy

        job = make_job(
            self.examiner.original,
            Answering(),
            spec.method,
            shop.material.forget,
            shop.material.examples(parts["replayed"]),
            goal=case.goal,
            seed=derive_seed(spec.seed_for("method_seed"), "method"),
            monitor=shop.site.monitor,
        )
        ending = run_or_prune(job, prepare(job), tune, case.baselines, retained)
        metrics = {**self.examiner.figures(language_model(job.model)), "seconds": ending.seconds}
        return case.baselines.model_copy(update={"metrics": metrics}), ending.pruned
