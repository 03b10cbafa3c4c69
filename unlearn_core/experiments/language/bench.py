"""A spec's text and language model on its device."""

import pandas as pd

from unlearn_core.audit.text import examination
from unlearn_core.audit.text.relearning import relearn
from unlearn_core.data.text.corpus import digest_of_texts
from unlearn_core.errors import RunError
from unlearn_core.experiments.datasets import read_corpus
from unlearn_core.experiments.executor import Site, Station
from unlearn_core.experiments.language.examination import check_fit
from unlearn_core.experiments.language.material import Material
from unlearn_core.experiments.language.shop import TextShop
from unlearn_core.experiments.language.supply import LIBRARIES, Supplied, TextSupply
from unlearn_core.experiments.provenance import setting_of
from unlearn_core.experiments.recorder import Recorder
from unlearn_core.methods.goal import UNLIKELY_LOSS, Goal
from unlearn_core.models.devices import free_bytes
from unlearn_core.models.language.network import language_model
from unlearn_core.models.language.task import Answering
from unlearn_core.models.modes import working_copy
from unlearn_core.models.task import score
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.files import replacing

VOCABULARY_FILE = "tokenizer.json"
# Of the recipe's peak rate: enough to learn the taught half in a few steps.
_RELEARNING_SHARE, _MOST_RELEARNED = 0.25, 64


class TextBench:
    material: Material

    def __init__(self, spec: Spec, station: Station, shared: Material | None = None) -> None:
        device, store, recorder, executor = self.station = station
        self.spec, self.device, self.store, self.recorder, self.executor = spec, device, store, recorder, executor
        recorder.begin("Reading the text", 1)
        self.corpus = corpus = read_corpus(spec, store, recorder)
        is_same = shared and (shared.corpus.parts == corpus.parts)
        self.material = shared if shared and is_same else Material(spec, corpus, device)
        if not shared:
            check_fit(self.material.loader, corpus, free_bytes(device), device)
        self.shop = TextShop(spec, self.material, Site(device, store, recorder))
        self.models = TextSupply(self.shop, recorder, executor)
        self.forget_count = len(self.material.forget)
        self.request_key = (spec.seed, digest_of_texts(corpus.parts["forget"]))
        seen = {"data_digest": corpus.digest, "seeds": self.models.seeds, "reused": self.models.reused}
        recorder.add(provenance={**setting_of(device, LIBRARIES), **seen, "answer_tokens": self.material.answer_tokens})
        recorder.add(summary={"parts": {name: len(part) for name, part in corpus.parts.items()}})
        recorder.warn([spec.note] if spec.note else [])
        recorder.warn([*corpus.warnings, *self.material.truncation], about="samples")
        if (largest := max(map(len, corpus.parts.values()))) > spec.text.evaluated:
            sampled = [name for name, part in corpus.parts.items() if len(part) > spec.text.evaluated]
            if sampled != ["replayed"]:
                recorder.warn(
                    [
                        f"Measured on {spec.text.evaluated:,} examples of each of these parts: {', '.join(sampled)}. "
                        f"For all, set text.evaluated = {largest}."
                    ]
                )

    def beside(self, spec: Spec, recorder: Recorder) -> "TextBench":
        bench = TextBench(spec, self.station._replace(recorder=recorder), self.material)
        bench.models.saved = self.models.saved
        return bench

    def train_shared(self) -> list[float | None]:
        """The original and the references, for a comparison's runs to find. Gives what the references cost."""
        self.models.original()
        return [reference.seconds for reference in self.models.references()]

    def save_request(self) -> None:
        files, parts = self.recorder.files, self.corpus.parts
        splits = {"forget": "train", "replayed": "train", "kept": "train", "validation": "val", "unseen": "test"}
        rows = [(text.id, split) for name, split in splits.items() for text in parts[name]]
        files.write_table("splits", pd.DataFrame(rows, columns=["id", "split"]))
        files.write_table("forgotten", pd.DataFrame({"id": [text.id for text in parts["forget"]]}))
        if self.material.vocabulary:
            with replacing(files.path / VOCABULARY_FILE) as temporary:
                temporary.write_text(self.material.vocabulary, encoding="utf-8")

    def goal(self, original: Supplied) -> Goal:
        text, loss = self.spec.text, self.spec.text.forgotten_loss
        if loss is None and self.corpus.parts["validation"]:
            loss = score(Answering(), original.model, self.material.sample("validation", text.evaluated)).loss
        return Goal(of_samples=True, unseen_loss=loss or UNLIKELY_LOSS, watched=text.watched)

    def answers(self, of: Supplied, original: Supplied, label: str, remedy: str) -> pd.DataFrame:
        codec, text = self.material.codec, self.material.asking

        def compute() -> pd.DataFrame:
            judge = self.material.judge(original.model)
            table = examination.examine(of.model, codec, self.corpus, text, judge, self.recorder, label)
            if not table["loss"][table["part"] == "forget"].lt(float("inf")).all():
                raise RunError(f"The model diverged: its outputs hold NaN or infinity. {remedy}.")
            return table

        inputs = [examination.VERSION, original.key, text.evaluated, text.answer_tokens]
        return self.models.table("answers", of, inputs, compute)

    def relearning(self, of: Supplied, *, spare: bool) -> pd.DataFrame:
        """Empty if there is no such test. Unless told to `spare` the model, it teaches the model itself."""
        spec, steps = self.spec, self.spec.text.relearning_steps
        forget = self.material.sample("forget", _MOST_RELEARNED)
        if not steps or len(forget) < 2:
            return pd.DataFrame()
        recipe = spec.recipe.model_copy(update={"learning_rate": _RELEARNING_SHARE * spec.recipe.learning_rate})

        def compute() -> pd.DataFrame:
            pupil = language_model(working_copy(of.model)) if spare else of.model
            return relearn(pupil, forget, self.material.replayed, recipe, steps, self.recorder)

        return self.models.table("relearning", of, [2, recipe.model_dump(), steps], compute)
