"""A language model, its text and a request to forget: fine-tuning it, loading it, and starting a method on it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import pandas as pd
import torch

from unlearn_core.data.dataset import digest_of
from unlearn_core.data.sources import source_name
from unlearn_core.data.text.corpus import Corpus, digest_of_texts
from unlearn_core.methods.goal import UNLIKELY_LOSS, Goal
from unlearn_core.methods.loop import make_job, prepare
from unlearn_core.models.architectures import Weights, load_weights, weights_of
from unlearn_core.models.devices import clock, free_bytes
from unlearn_core.models.examples import Examples
from unlearn_core.models.language.inference import Answering
from unlearn_core.models.language.network import LanguageModel
from unlearn_core.models.task import score
from unlearn_core.models.training import train
from unlearn_core.monitor import SILENT, Monitor
from unlearn_core.problems.language.evaluation import LanguageEvaluation
from unlearn_core.problems.language.modality import LANGUAGE_LIBRARIES
from unlearn_core.problems.language.model_checks import check_fit
from unlearn_core.problems.language.tokenized import TokenizedCorpus
from unlearn_core.problems.language.validator import LanguageValidator
from unlearn_core.problems.modality import TrainingPlan, Workspace
from unlearn_core.problems.problem import Evaluation, PreparedJob, Problem, TrainedModel, Validator
from unlearn_core.problems.recorder import Recorder
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.method_settings import MethodSettings
from unlearn_core.spec.run_spec import Spec
from unlearn_core.stages import NO_CACHE, Cache, library_versions, stage_key

VOCABULARY_FILE = "tokenizer.json"
# Raise this when a change to the prompts, the built-in model or the training changes the weights.
_VERSION = 1
_SPLITS = {"forget": "train", "replayed": "train", "kept": "train", "validation": "val", "unseen": "test"}


def open_language(
    spec: Spec, workspace: Workspace, device: torch.device, recorder: Recorder, previous: Problem | None
) -> Problem:
    """Reads the spec's text, and tokenizes it unless `previous` has the same."""
    recorder.begin("Reading the text", 1)
    corpus = workspace.corpus(spec)
    shared = (
        previous.tokens if isinstance(previous, LanguageProblem) and previous.corpus.parts == corpus.parts else None
    )
    problem = LanguageProblem(spec, corpus, device, workspace.cache, recorder, shared)
    if previous is None:  # later, the first problem's models take some of the memory
        check_fit(problem.tokens.loader, corpus, free_bytes(device), device)
    if problem.tokens.vocabulary:
        recorder.files.write_text(VOCABULARY_FILE, problem.tokens.vocabulary)
    sizes, most = {name: len(part) for name, part in corpus.parts.items()}, spec.text.evaluated
    recorder.add(
        provenance={"data_digest": corpus.digest, "answer_tokens": problem.tokens.answer_tokens},
        summary={"parts": sizes},
    )
    recorder.warn([*corpus.warnings, *problem.tokens.truncation], about="samples")
    if (sampled := [name for name, size in sizes.items() if size > most]) not in ([], ["replayed"]):
        remedy = f"For all, set text.evaluated = {max(sizes.values())}."
        recorder.warn([f"Measured on {most:,} examples of each of these parts: {', '.join(sampled)}. {remedy}"])
    return problem


class LanguageProblem(Problem):
    """`tokens` is the corpus on the device, if it is there already."""

    def __init__(
        self,
        spec: Spec,
        corpus: Corpus,
        device: torch.device,
        cache: Cache = NO_CACHE,
        monitor: Monitor = SILENT,
        tokens: TokenizedCorpus | None = None,
    ) -> None:
        super().__init__(spec, device, cache.of_data(source_name(spec.data.source, spec.seed), corpus.digest), monitor)
        self.corpus, self.tokens = corpus, tokens or TokenizedCorpus(spec, corpus, device)
        self.forget_count, self.request_digest = len(self.tokens.forget), digest_of_texts(corpus.parts["forget"])
        self._loader = self.tokens.loader

    def portable(self) -> Callable[[torch.device, Cache, Monitor], Problem]:
        return partial(LanguageProblem, self.spec, self.corpus)

    def splits(self) -> tuple[pd.DataFrame, Sequence[str]]:
        rows = [(text.id, split) for name, split in _SPLITS.items() for text in self.corpus.parts[name]]
        return pd.DataFrame(rows, columns=["id", "split"]), [text.id for text in self.corpus.parts["forget"]]

    def original_plan(self, device_type: str) -> TrainingPlan:
        return self._plan("original", "Training the original", device_type, with_forget=True)

    def reference_plans(self, device_type: str) -> list[TrainingPlan]:
        count = self.spec.references_to_train()
        return [
            self._plan(f"reference {n}", f"Retraining {n} of {count}", device_type, with_forget=False)
            for n in range(1, count + 1)
        ]

    def train(self, plan: TrainingPlan) -> tuple[Weights, float]:
        model, checkpointer = self.starting_model(plan.seed), self.cache.of_model(plan.ids).checkpointer(plan.key)
        start, examples = clock(self.device), self.tokens.examples(self.corpus.training(with_forget=plan.subset))
        recipe = self.spec.recipe.model_copy(update={"precision": "float32"})  # the model applies its own
        train(model, Answering(), examples, recipe, plan.seed, None, self.monitor, plan.label, checkpointer)
        checkpointer.discard()
        return weights_of(model), clock(self.device) - start + checkpointer.correction

    def load(self, plan: TrainingPlan, weights: Weights) -> TrainedModel:
        name, model = self._loader.name, load_weights(self.starting_model(plan.seed), weights)
        # Training again on a GPU need not give the same bits, so later stages hang on the weights themselves.
        content = {weight: digest_of(value) for weight, value in weights.items()}
        return TrainedModel(
            model, stage_key("language-model", {**self._identity(name), **content}), source=self._source(name)
        )

    def given_original(self, recorder: Recorder) -> TrainedModel | None:
        return None if self.spec.language.fine_tune else self._published(self._loader.name, "language.model")

    def given_references(self) -> Iterator[TrainedModel]:
        return (self._published(name, "language.retrained") for name in self.spec.language.retrained)

    def prepare(
        self, original: TrainedModel, settings: MethodSettings, seed: int, replayed: Examples | None = None
    ) -> PreparedJob:
        """`replayed` takes the place of the retained text that the method may train on."""
        text, loss = self.spec.text, self.spec.text.forgotten_loss
        if loss is None and self.corpus.parts["validation"]:
            loss = score(Answering(), original.model, self.tokens.sample("validation", text.evaluated)).loss
        goal = Goal(of_samples=True, unseen_loss=loss or UNLIKELY_LOSS, watched=text.watched)
        retain = self.tokens.replayed if replayed is None else replayed
        job = make_job(
            original.model,
            Answering(),
            settings,
            self.tokens.forget,
            retain,
            goal=goal,
            seed=seed,
            monitor=self.monitor,
        )
        return PreparedJob(job, prepare(job), 0.0)

    def evaluation(self, recorder: Recorder) -> Evaluation:
        return LanguageEvaluation(self, recorder)

    def validator(self, original: TrainedModel) -> Validator:
        return LanguageValidator(self, original)

    def starting_model(self, seed: int) -> LanguageModel:
        """The spec's model before any training. The seed draws its adapters, or the built-in model's weights."""
        self.monitor.begin(f"Loading {Path(self._loader.name).name}", 1)
        return self._loader.load(self._loader.name, seed, self.device)

    def _published(self, name: str, named_by: str) -> TrainedModel:
        self.monitor.begin(f"Loading {Path(name).name}", 1)
        model = self._loader.load(name, derive_seed(self.spec.seed, "adapters"), self.device, named_by)
        # The seed draws adapters that change nothing yet, but that relearning starts from.
        key = stage_key("language-model", {**self._identity(name), "seed": self.spec.seed})
        return TrainedModel(model, key, source=self._source(name), has_own_weights=False)

    def _plan(self, role: str, label: str, device_type: str, *, with_forget: bool) -> TrainingPlan:
        spec, seed, texts = self.spec, derive_seed(self.spec.seed, role), self.corpus.training(with_forget=with_forget)
        inputs = {"texts": digest_of_texts(texts), "recipe": spec.recipe.model_dump(), "seed": seed}
        inputs |= {"passes": spec.language.micro_batch, "device": device_type}
        key = stage_key("fine-tuning", {**self._identity(self._loader.name), **inputs})
        return TrainingPlan(label, seed, key, [text.id for text in texts], with_forget)

    def _source(self, name: str) -> dict[str, str]:
        return {"name": name, "version": self._loader.version_of(name)}

    def _identity(self, name: str) -> dict[str, object]:
        language = self.spec.language
        return {
            "version": _VERSION,
            "libraries": library_versions(LANGUAGE_LIBRARIES),
            "device": self.device.type,
            "source": self._loader.version_of(name),
            "tokenizer": self.tokens.vocabulary or self._loader.version_of(language.tokenizer or self._loader.name),
            "settings": language.model_dump(include={"chat_template", "system", "lora_rank", "precision"}),
            "tokens": self.tokens.codec.max_tokens,
        }
