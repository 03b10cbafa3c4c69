"""Measuring the classifiers of one run, and recording the tables that its screens show."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from torch import nn

from unlearn_core.data.dataset import ALIGNED, CONFLICTING
from unlearn_core.evaluation.attack_scores import score_table
from unlearn_core.evaluation.case import audit_case_of
from unlearn_core.evaluation.measures import (
    ORIGINAL,
    UNLEARNED,
    ModelKey,
    Outputs,
    Probabilities,
    distance_to_retrained,
    mean_gap,
    measure,
    prediction_counts,
)
from unlearn_core.evaluation.membership import auc
from unlearn_core.evaluation.outcome import Outcome
from unlearn_core.evaluation.verdict import Judgement
from unlearn_core.geometry.partition import entry_percent, purity
from unlearn_core.methods.job import Preparation
from unlearn_core.methods.loop import Observer, Stepped
from unlearn_core.problems.classification.audit import Auditor
from unlearn_core.problems.classification.drift import drift_elsewhere, drift_on_test
from unlearn_core.problems.classification.observer import StepObserver
from unlearn_core.problems.classification.outcome import outcome_of
from unlearn_core.problems.classification.warnings import accuracy_warnings
from unlearn_core.problems.problem import Evaluation, ModelSource, PreparedJob, TrainedModel
from unlearn_core.problems.recorder import Files, Recorder
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.measures import Metrics
from unlearn_core.stages import Arrays

if TYPE_CHECKING:
    from unlearn_core.problems.classification.problem import ClassificationProblem


class ClassifierEvaluation(Evaluation):
    def __init__(self, problem: "ClassificationProblem", recorder: Recorder) -> None:
        self._problem, self._recorder, self._files = problem, recorder, recorder.files
        self._spec, self._data, self._request = problem.spec, problem.data, problem.request
        self._case = audit_case_of(problem.data, problem.request, derive_seed(problem.spec.seed, "audit"))
        self._auditor = Auditor(problem, self._case, recorder) if problem.spec.is_fully_audited else None
        self._outputs: dict[ModelKey, Outputs] = {}
        self._observer: StepObserver | None = None

    def add(self, key: ModelKey, model: TrainedModel) -> None:
        self._outputs[key] = self._problem.all_outputs(model)
        if key == ORIGINAL:
            self._original = model.model
            self._record_original()
        elif key[1] <= 1 and self._observer:  # landscapes show the first retrained model
            steps, reference = len(self._stepped.traces["step"]) - 1, model.model if key[1] else None
            self._files.write_table("trail", self._observer.trail.projected(steps, self._stepped.model, reference))

    def add_preparation(self, prepared: PreparedJob) -> None:
        self._preparation_seconds = prepared.seconds
        self.record_samples(prepared.preparation)

    def record_samples(self, preparation: Preparation) -> None:
        data, rows = self._data, self._request.forget
        samples = pd.DataFrame({"id": data.ids[rows], "class": np.array(data.classes)[data.labels[rows]]})
        for column, names in (("group", data.groups), ("subject", data.subjects)):
            if names is not None:
                samples[column] = names[rows]
        # For a shortcut, a method's samples end with any relabelled ones.
        samples = samples.assign(**{name: values[: len(rows)] for name, values in preparation.samples.items()})
        self._files.write_table("samples", samples)
        if preparation.saliency:
            self._record_pathways(preparation.saliency)
        summary = _partition_summary(samples) if "sharpness" in samples else {}
        if "exact_sharpness" in samples:
            summary |= _estimate_summary(samples.dropna(subset="exact_sharpness"))
        self._recorder.add(summary=summary)

    def observer(self, *, keep_path: bool) -> Observer:
        self._observer = StepObserver(self._problem, self._original, keep_path=keep_path)
        return self._observer

    def add_steps(self, stepped: Stepped) -> None:
        self._stepped, self._drifts = stepped, drift_elsewhere(self._problem, self._original, stepped.model)
        if self._observer:
            self._files.write_table("replay", self._observer.replay(len(stepped.traces["step"]) - 1, stepped.model))

    def metrics(self) -> dict[ModelKey, Metrics]:
        own = {key: outputs.probabilities(self._request.forget_test) for key, outputs in self._outputs.items()}
        retrained = [each for (role, _), each in own.items() if role == "retrained"]
        return {key: self._metrics(outputs, own[key], retrained) for key, outputs in self._outputs.items()}

    def publish(self, metrics: Mapping[str, Metrics]) -> None:
        notes, outputs = self._stepped.notes, self._outputs
        gap = mean_gap(metrics["unlearned"], metrics.get("retrained", {}))
        summary: dict[str, Any] = {"account": notes.account, "exact": notes.exact, "mean_gap": gap}
        if len(rows := self._request.earlier_test):
            earlier = {
                role: [outputs[key].accuracy(rows) or 0 for key in outputs if key[0] == role] for role in metrics
            }
            summary["earlier_forget_accuracy"] = {role: float(np.mean(values)) for role, values in earlier.items()}
        rows = np.concatenate([self._request.forget, self._data.splits["test"]])
        said = {"id": self._data.ids[rows], "label": self._data.labels[rows]}
        self._files.write_table(
            "sample_predictions", pd.DataFrame({**said, "predicted": outputs[UNLEARNED].predictions(rows)})
        )
        self._files.write_table("movement", _movement(self._original, self._stepped.model))
        self._files.write_table("predictions", prediction_counts(outputs))
        drifts = [each.share for each in (drift_on_test(self._problem, outputs), *self._drifts) if each.samples]
        self._recorder.add(summary={**summary, "drift": max(drifts, default=None), **self._judged()})

    def audit(self, key: ModelKey, model: TrainedModel) -> None:
        if self._auditor:
            self._auditor.examine(key, model)

    def path(self) -> list[Metrics]:
        rows, steps = self._request.forget_test, len(self._stepped.traces["step"]) - 1
        retrained = [each.probabilities(rows) for (role, _), each in self._outputs.items() if role == "retrained"]
        return [
            {
                "step": at.step,
                "seconds": self._preparation_seconds + at.seconds if at.step else 0.0,
                **self._metrics(at.outputs, at.outputs.probabilities(rows), retrained),
            }
            for at in (self._observer.path if self._observer else ())
            if at.step < steps
        ]

    def conclude(self, metrics: Mapping[str, Metrics], models: ModelSource | None) -> None:
        scores = score_table(self._data, self._request, self._outputs)
        self._files.write_table("scores", scores)
        if self._auditor:
            judgement = self._auditor.judgement(self._outputs, scores, models)
            outcome = self._outcome(judgement)
            self._recorder.add(summary={**judgement.to_summary(), **outcome.to_summary()})

    def _judged(self) -> dict[str, Any]:
        return self._outcome().to_summary()

    def _outcome(self, judgement: Judgement | None = None) -> Outcome:
        """Two good trainings differ on many answers. So drift is damage only where accuracy cannot show that."""
        problem, drifts = self._problem, self._drifts
        if self._spec.model.is_from_elsewhere and problem.has_untested_outputs:
            drifts = [drift_on_test(problem, self._outputs), *drifts]
        return outcome_of(self._case, self._outputs, self._spec, self._stepped, drifts, judgement)

    def _metrics(self, outputs: Outputs, probabilities: Probabilities, retrained: list[Probabilities]) -> Metrics:
        return {
            **measure(outputs, self._request),
            "distance_to_retrained": distance_to_retrained(probabilities, retrained),
        }

    def _record_original(self) -> None:
        data, request, outputs, recorder = self._data, self._request, self._outputs[ORIGINAL], self._recorder
        if (earlier := self._problem.earlier) and (variant := self._spec.model.variant):
            memory, counts = _purged_memory(earlier.files, variant, data.ids[request.so_far.rows].tolist())
            self._files.write_table("memory", memory)
            recorder.add(summary={"memory": counts})
        if new := request.so_far.relabelled:
            self._files.write_table("relabelled", pd.DataFrame({"row": list(new), "label": list(new.values())}))
        self._files.write_table("predictions", prediction_counts(self._outputs))
        accuracy, by_group = outputs.accuracy(data.splits["test"]), outputs.accuracy_by_group(data.splits["test"])
        recorder.add(
            summary={
                "forget_samples": len(request.forget),
                "forget_classes": [data.classes[label] for label in request.classes],
                "original_accuracy": accuracy,
                **{f"original_accuracy_{group}": value for group, value in by_group.items()},
            }
        )
        recorder.warn([] if accuracy is None else accuracy_warnings(self._spec, data, accuracy), "original")

    def _record_pathways(self, saliency: Arrays) -> None:
        """Every mask that the slider can ask for, and their counts by layer, so that a screen never has to rank."""
        entry = entry_percent(saliency, getattr(self._spec.method, "mask_scope", "global"))
        layers = [
            {"layer": name, "weights": percents.size, "inside": np.bincount(percents.ravel(), minlength=101).cumsum()}
            for name, percents in entry.items()
        ]
        self._files.write_arrays("saliency", saliency)
        self._files.write_arrays("entry_percent", entry)
        self._files.write_table("layers", pd.DataFrame(layers))


def _partition_summary(samples: pd.DataFrame) -> dict[str, Any]:
    sharpness, causal = samples["sharpness"].to_numpy(), samples["causal"].to_numpy()
    summary = {"causal_samples": int(causal.sum()), "sharpness_auc": None, "causal_purity": None, "causal_recall": None}
    if "group" not in samples or not samples["group"].isin([ALIGNED, CONFLICTING]).all():
        return summary
    conflicting = (samples["group"] == CONFLICTING).to_numpy()
    precision, recall = purity(causal, conflicting)
    found = auc(sharpness[conflicting], sharpness[~conflicting])
    return {**summary, "sharpness_auc": found, "causal_purity": precision, "causal_recall": recall}


def _estimate_summary(checked: pd.DataFrame) -> dict[str, Any]:
    estimate, exact = checked["sharpness"].to_numpy(), checked["exact_sharpness"].to_numpy()
    errors = np.abs(estimate - exact) / np.where(exact == 0, 1, np.abs(exact))
    return {"sharpness_error": float(np.median(errors)), "sharpness_worst_error": float(errors.max())}


def _purged_memory(earlier: Files, variant: str, forgotten: list[str]) -> tuple[pd.DataFrame, dict[str, int]]:
    """The variant's memory without the forgotten images, and how many stay and go."""
    memory = earlier.read_table("memory")
    memory = memory[memory["variant"] == variant]
    kept = memory[~memory["id"].isin(forgotten)]
    return kept, {"kept": len(kept), "purged": len(memory) - len(kept)}


def _movement(before: nn.Module, after: nn.Module) -> pd.DataFrame:
    """Empty for models of different architectures."""
    rows: list[dict[str, Any]] = []
    if [each.shape for each in before.parameters()] != [each.shape for each in after.parameters()]:
        return pd.DataFrame(rows)
    for (name, old), new in zip(before.named_parameters(), after.parameters(), strict=True):
        change = (new - old).detach()
        rows.append(
            {"layer": name, "weights": old.numel(), "change": float(change.norm()), "norm": float(old.detach().norm())}
        )
    return pd.DataFrame(rows)
