"""Fine-tuning a language model, given the text. It reads no run, so it works on any machine."""

from dataclasses import dataclass
from pathlib import Path

from unlearn_core.data.text.corpus import Corpus
from unlearn_core.experiments.executor import Site
from unlearn_core.experiments.language.material import Material
from unlearn_core.experiments.origins import cache_for
from unlearn_core.experiments.resumption import Resumption
from unlearn_core.models.architectures import Weights, weights_of
from unlearn_core.models.devices import clock
from unlearn_core.models.language.network import LanguageModel
from unlearn_core.models.language.task import Answering
from unlearn_core.models.training import train
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.cache import StageCache


@dataclass(frozen=True)
class FineTuning:
    label: str
    with_forget: bool
    seed: int
    key: str


@dataclass(frozen=True, eq=False)
class TextKit:
    spec: Spec
    corpus: Corpus

    def open(self, site: Site) -> "TextShop":
        return TextShop(self.spec, Material(self.spec, self.corpus, site.device), site)


class TextShop:
    def __init__(self, spec: Spec, material: Material, site: Site) -> None:
        self.spec, self.material, self.site = spec, material, site
        self.kit = TextKit(spec, material.corpus)
        self.cache = cache_for(site.store, spec, material.corpus.digest)

    def cache_of(self, tuning: FineTuning) -> StageCache:
        return self.cache.of_model([text.id for text in self.material.corpus.training(with_forget=tuning.with_forget)])

    def starting_model(self, seed: int) -> LanguageModel:
        loader = self.material.loader
        self.site.monitor.begin(f"Loading {Path(loader.name).name}", 1)
        return loader.load(loader.name, seed, self.site.device)

    def timed_training(self, tuning: FineTuning, model: LanguageModel | None = None) -> tuple[Weights, float]:
        """`model` is the starting model, if the caller has loaded it."""
        model, site = model or self.starting_model(tuning.seed), self.site
        start, keeper = clock(site.device), Resumption(self.cache_of(tuning), tuning.key)
        examples = self.material.examples(self.material.corpus.training(with_forget=tuning.with_forget))
        recipe = self.spec.recipe.model_copy(update={"precision": "float32"})  # the model applies its own
        train(model, Answering(), examples, recipe, tuning.seed, None, site.monitor, tuning.label, keeper)
        keeper.discard()
        return weights_of(model), clock(site.device) - start + keeper.correction
