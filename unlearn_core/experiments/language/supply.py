"""The original and the references of a run on text, and each one's tables, from the cache where they can be."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from unlearn_core.data.dataset import digest_of
from unlearn_core.data.text.corpus import digest_of_texts
from unlearn_core.experiments.executor import Executor, train_elsewhere
from unlearn_core.experiments.language.shop import FineTuning, TextShop
from unlearn_core.experiments.recorder import Recorder
from unlearn_core.experiments.trainings import library_versions
from unlearn_core.models.architectures import load_weights, weights_of
from unlearn_core.models.language.network import LanguageModel
from unlearn_core.seeds import derive_seed
from unlearn_core.store.cache import stage_key
from unlearn_core.store.files import Folder

LIBRARIES = ("torch", "transformers", "tokenizers", "peft")
# Raise this when a change to the prompts, the built-in model or the training changes the weights.
_VERSION = 1


@dataclass(frozen=True)
class Supplied:
    model: LanguageModel
    source: str  # what it was loaded from, before any training
    key: str = ""  # of all that decides what it computes, for those that runs share
    seconds: float | None = None  # of its fine-tuning, if that was here
    is_trained: bool = True


class TextSupply:
    def __init__(self, shop: TextShop, recorder: Recorder, executor: Executor) -> None:
        self._shop, self._recorder, self._executor = shop, recorder, executor
        self._spec, self._material, self._loader = shop.spec, shop.material, shop.material.loader
        self._device, self._cache = shop.site.device, shop.cache
        self.seeds: dict[str, int] = {}
        self.reused: list[str] = []
        self.saved: dict[str, Path] = {}  # shared among the runs of a comparison, which then keep one copy

    def original(self) -> Supplied:
        if self._spec.language.fine_tune:
            tuning = self._tuning("original", "Training the original", with_forget=True)
            return next(self._each_fine_tuned({"original": tuning}))
        return self._published(self._loader.name, "language.model")

    def references(self) -> Iterator[Supplied]:
        for name in self._spec.language.retrained:
            yield self._published(name, "language.retrained")
        count = self._spec.references_to_train()
        labels = {f"reference {number}": f"Retraining {number} of {count}" for number in range(1, count + 1)}
        yield from self._each_fine_tuned(
            {role: self._tuning(role, label, with_forget=False) for role, label in labels.items()}
        )

    def table(self, stage: str, of: Supplied, inputs: object, compute: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        def write(folder: Path) -> float:
            start = time.perf_counter()
            Folder(folder).write_table(stage, compute())
            return time.perf_counter() - start

        if not of.key:
            return compute()
        key = stage_key(stage, {"model": of.key, "data": self._material.corpus.digest, "inputs": inputs})
        return self._cache.fetch(key, write, lambda folder: Folder(folder).read_table(stage), self._recorder).value

    def save(self, role: str, supplied: Supplied) -> None:
        """A published model is not copied, and of an adapted one only the adapters are."""
        files, shared = self._recorder.files, self.saved.get(supplied.key)
        if supplied.is_trained and not (shared and files.link_arrays(role, shared)):
            files.write_arrays(role, weights_of(supplied.model), {"format": "pt"})
        if supplied.is_trained and supplied.key:
            self.saved[supplied.key] = files.arrays_path(role)
        source = {"name": supplied.source, "version": self._loader.version_of(supplied.source)}
        self._recorder.add(provenance={f"{role}_source": source})

    def _identity(self, name: str) -> dict[str, object]:
        language = self._spec.language
        return {
            "version": _VERSION,
            "libraries": library_versions(LIBRARIES),
            "device": self._device.type,
            "source": self._loader.version_of(name),
            "tokenizer": self._material.vocabulary or self._loader.version_of(language.tokenizer or self._loader.name),
            "settings": language.model_dump(include={"chat_template", "system", "lora_rank", "precision"}),
            "tokens": self._material.codec.max_tokens,
        }

    def _published(self, name: str, named_by: str) -> Supplied:
        self._recorder.begin(f"Loading {Path(name).name}", 1)
        model = self._loader.load(name, derive_seed(self._spec.seed, "adapters"), self._device, named_by)
        # The seed draws adapters that change nothing yet, but that relearning starts from.
        key = stage_key("language-model", {**self._identity(name), "seed": self._spec.seed})
        return Supplied(model, name, key, is_trained=False)

    def _tuning(self, role: str, label: str, *, with_forget: bool) -> FineTuning:
        spec, seed = self._spec, derive_seed(self._spec.seed, role)
        texts = self._material.corpus.training(with_forget=with_forget)
        inputs = {"texts": digest_of_texts(texts), "recipe": spec.recipe.model_dump(), "seed": seed}
        inputs |= {"passes": spec.language.micro_batch, "device": self._executor.device_type}
        return FineTuning(
            label, with_forget, seed, stage_key("fine-tuning", {**self._identity(self._loader.name), **inputs})
        )

    def _each_fine_tuned(self, tunings: dict[str, FineTuning]) -> Iterator[Supplied]:
        """By role."""
        fresh = train_elsewhere(
            self._executor,
            self._shop.kit,
            TextShop.timed_training,
            tunings.values(),
            self._shop.cache_of,
            self._recorder,
        )
        for role, tuning in tunings.items():
            self.seeds[role] = tuning.seed
            self.reused += [role] * (self._cache.has(tuning.key) and tuning.key not in fresh)
            yield self._fine_tuned(tuning)

    def _fine_tuned(self, tuning: FineTuning) -> Supplied:
        name, model = self._loader.name, self._shop.starting_model(tuning.seed)
        staged = self._shop.cache_of(tuning).costed_arrays(
            tuning.key, partial(self._shop.timed_training, tuning, model), self._recorder
        )
        load_weights(model, staged.value)
        # Training again on a GPU need not give the same bits, so later stages hang on the weights themselves.
        content = {weight: digest_of(value) for weight, value in staged.value.items()}
        return Supplied(model, name, stage_key("language-model", {**self._identity(name), **content}), staged.seconds)
