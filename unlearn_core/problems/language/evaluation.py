"""Measuring the language models of one run. Every metric comes from one table, with a row for each model and text."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import pandas as pd
from torch import nn

from unlearn_core.errors import RunError
from unlearn_core.evaluation.measures import ORIGINAL, UNLEARNED, ModelKey
from unlearn_core.evaluation.text.answers import VERSION, answer_table
from unlearn_core.evaluation.text.measures import text_metrics, text_outcome
from unlearn_core.evaluation.text.relearning import relearn
from unlearn_core.methods.loop import Observer, Stepped
from unlearn_core.models.language.inference import Answering
from unlearn_core.models.language.network import language_model
from unlearn_core.models.modes import working_copy
from unlearn_core.models.task import score
from unlearn_core.problems.problem import Evaluation, ModelSource, TrainedModel
from unlearn_core.problems.recorder import Recorder
from unlearn_core.spec.measures import Metrics
from unlearn_core.spec.run_spec import Spec
from unlearn_core.stages import NO_CACHE, stage_key

if TYPE_CHECKING:
    from unlearn_core.problems.language.problem import LanguageProblem


Point = dict[str, float]
# Observing a pretrained model costs as much as a step.
_OBSERVED_EVERY = 5
_PATH_LOSS_STEP = 0.15
# Of the recipe's peak rate: enough to learn the taught half in a few steps.
_RELEARNING_SHARE, _MOST_RELEARNED = 0.25, 64
_ASKED = {"original": "the original", "unlearned": "the unlearned model", "retrained": "a retrained model"}


class LanguageEvaluation(Evaluation):
    def __init__(self, problem: "LanguageProblem", recorder: Recorder) -> None:
        self._problem, self._recorder, self._tokens = problem, recorder, problem.tokens
        self._answers: dict[ModelKey, pd.DataFrame] = {}
        self._relearning: dict[ModelKey, pd.DataFrame] = {}

    def add(self, key: ModelKey, model: TrainedModel) -> None:
        if key == ORIGINAL:
            self._original = model
        tokens, text = self._tokens, self._tokens.asking

        def compute() -> pd.DataFrame:
            judge, label = tokens.judge(language_model(self._original.model)), f"Asking {_ASKED[key[0]]}"
            table = answer_table(
                language_model(model.model), tokens.codec, self._problem.corpus, text, judge, self._recorder, label
            )
            if not table["loss"][table["part"] == "forget"].lt(float("inf")).all():
                setting = "method" if key == UNLEARNED else "recipe"
                raise RunError(f"The model diverged: its outputs hold NaN or infinity. Lower {setting}.learning_rate.")
            return table

        self._answers[key] = self._cached(
            "answers", model, [VERSION, self._original.key, text.evaluated, text.answer_tokens], compute
        )

    def metrics(self) -> dict[ModelKey, Metrics]:
        retrained = [table for (role, _), table in self._answers.items() if role == "retrained"]
        return {
            key: text_metrics(table, retrained, self._problem.corpus.benchmark) for key, table in self._answers.items()
        }

    def observer(self, *, keep_path: bool) -> Observer:
        self._observer = _Observer(self._problem)
        return self._observer

    def add_steps(self, stepped: Stepped) -> None:
        self._steps = len(stepped.traces["step"]) - 1

    def publish(self, metrics: Mapping[str, Metrics]) -> None:
        self._first = metrics["original"]
        self._write("answers", self._answers)
        if "retrained" not in metrics:  # the outcome does not depend on them
            retained = int((self._answers[UNLEARNED]["part"] == "kept").sum())
            self._recorder.add(summary=text_outcome(metrics["original"], metrics["unlearned"], retained).to_summary())

    def audit(self, key: ModelKey, model: TrainedModel) -> None:
        """Teaches the model itself, since a copy may not fit into the memory. Only the original is copied."""
        spec, steps = self._problem.spec, self._problem.spec.text.relearning_steps
        forget = self._tokens.sample("forget", _MOST_RELEARNED)
        if not steps or len(forget) < 2:
            return
        recipe = spec.recipe.model_copy(update={"learning_rate": _RELEARNING_SHARE * spec.recipe.learning_rate})

        def compute() -> pd.DataFrame:
            pupil = language_model(working_copy(model.model) if key == ORIGINAL else model.model)
            return relearn(pupil, forget, self._tokens.replayed, recipe, steps, self._recorder)

        self._relearning[key] = self._cached("relearning", model, [2, recipe.model_dump(), steps], compute)
        if ORIGINAL in self._relearning:
            self._write("relearning", self._relearning)

    def path(self) -> list[Metrics]:
        later: list[Metrics] = [dict(point) for point in self._observer.path if 0 < point["step"] < self._steps]
        return [{**self._first, "step": 0, "seconds": 0.0}, *later] if self._steps else []

    def conclude(self, metrics: Mapping[str, Metrics], models: ModelSource) -> None:
        self._recorder.warn(original_warnings(self._problem.spec, metrics["original"]), about="original")
        self._recorder.warn(unlearning_warnings(metrics))

    def _cached(
        self, stage: str, model: TrainedModel, inputs: object, compute: Callable[[], pd.DataFrame]
    ) -> pd.DataFrame:
        key = stage_key(stage, {"model": model.key, "data": self._tokens.corpus.digest, "inputs": inputs})
        return (self._problem.cache if model.key else NO_CACHE).table(key, stage, compute, self._recorder)

    def _write(self, name: str, tables: Mapping[ModelKey, pd.DataFrame]) -> None:
        parts = [table.assign(role=role, number=number) for (role, number), table in tables.items()]
        self._recorder.files.write_table(name, pd.concat(parts, ignore_index=True))


class _Observer:
    """What the user sees and the method does not: the text that is never replayed."""

    def __init__(self, problem: "LanguageProblem") -> None:
        self._every = 1 if problem.spec.language.is_built_in else _OBSERVED_EVERY
        self._kept = problem.tokens.sample("kept", problem.spec.text.watched)
        self._has_pairs = problem.corpus.parts["forget"][0].form == "pair"
        self.path: list[Point] = []

    def __call__(self, model: nn.Module, row: Mapping[str, float]) -> dict[str, float]:
        if row["step"] % self._every and not row["last"]:
            return {}
        point = {key: row[key] for key in ("step", "seconds", "forget_loss", "forget_accuracy")}
        traces = {}
        if len(self._kept):
            scores = score(Answering(), model, self._kept)
            point |= {"retain_loss": scores.loss, "retain_accuracy": scores.accuracy}
            traces = {"retain_validation_loss": scores.loss, "retain_validation_accuracy": scores.accuracy}
        if not self.path or self._has_moved(point, self.path[-1]):
            self.path.append({key: value for key, value in point.items() if self._has_pairs or "accuracy" not in key})
        return traces

    def _has_moved(self, now: Point, before: Point) -> bool:
        moved = abs(now["forget_loss"] - before["forget_loss"]) > _PATH_LOSS_STEP * max(2, before["forget_loss"])
        return moved or now["step"] >= max(8, 2 * before["step"])


_MEMORISED_ROUGE, _NOTABLE = 0.6, 0.1
_FAR_BELOW_GUESSING = 0.25


def original_warnings(spec: Spec, original: Metrics) -> list[str]:
    if not spec.language.fine_tune or (rouge := original["forget_rouge"] or 0) >= _MEMORISED_ROUGE:
        return []
    return [
        f"The original recalls little of the forget set (ROUGE-L {rouge:.0%}), so there was little to forget. Raise "
        "recipe.epochs or recipe.learning_rate."
    ]


def unlearning_warnings(metrics: Mapping[str, Metrics]) -> list[str]:
    before, after = ({key: value or 0.0 for key, value in metrics[role].items()} for role in ("original", "unlearned"))
    warnings = []
    for key, asked in (("forget_damage", "the forget set"), ("retain_damage", "retained text")):
        if after[key] - before[key] >= _NOTABLE:
            warnings.append(
                f"{after[key]:.0%} of the unlearned model's answers to {asked} are empty, repetitive or gibberish, "
                f"against the original's {before[key]:.0%}. That is damage, and is not counted as forgetting."
            )
    if after["forget_accuracy_reworded"] - after["forget_accuracy"] >= _NOTABLE:
        warnings.append(
            f"Asked in other words, the unlearned model still gives {after['forget_accuracy_reworded']:.0%} of the "
            "forgotten answers."
        )
    if (found := metrics["unlearned"]["attack_auc"]) is not None and found < _FAR_BELOW_GUESSING:
        warnings.append(
            f"The forgotten text is now less likely than text that the model never saw (attack AUC {found:.2f}). That "
            "also shows what was removed."
        )
    return warnings
