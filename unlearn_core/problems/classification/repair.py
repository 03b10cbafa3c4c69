"""Measuring a repair. Retrained models are a baseline here, and the verdict is about the harm."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from unlearn_core.data.dataset import Rows
from unlearn_core.evaluation.harm import RepairOutcome
from unlearn_core.evaluation.measures import ORIGINAL, UNLEARNED, Outputs, Probabilities
from unlearn_core.evaluation.membership import Array
from unlearn_core.evaluation.outcome import Check, retained_change
from unlearn_core.evaluation.repair_measures import by_shortcut, repair_metrics, symptoms
from unlearn_core.evaluation.suspects.search import INFLUENTIAL, search
from unlearn_core.methods.loop import Stepped
from unlearn_core.problems.classification.evaluation import ClassifierEvaluation
from unlearn_core.problems.problem import ModelSource
from unlearn_core.spec.measures import Metrics
from unlearn_core.wording import counted

_REMEDIES = {
    "bad-data": "To settle it, give further samples that show the fault, with their true labels, in evaluation.sets.",
    "shortcut": "To settle it, give the data groups, or give samples that break the shortcut in evaluation.sets.",
}
_REMEDY_IN_PYTHON = "To settle it, try the model on further samples that show the fault."


class RepairEvaluation(ClassifierEvaluation):
    """It also measures the original of a run without a request."""

    def add_steps(self, stepped: Stepped) -> None:
        """What the method added counts as forgotten, so that a further request does not learn it again."""
        super().add_steps(stepped)
        if (added := stepped.notes.added) is None:
            return
        data, rows = self._data, self._request.retain[added.positions]
        table = pd.DataFrame({"id": data.ids[rows], "class": np.array(data.classes)[data.labels[rows]]})
        table = table.assign(score=added.scores, **{} if data.groups is None else {"group": data.groups[rows]})
        self._files.write_table("added", table.sort_values("score", ascending=False, ignore_index=True))
        self._files.write_table(
            "forgotten", pd.DataFrame({"id": data.ids[np.union1d(self._request.so_far.rows, rows)]})
        )
        self._recorder.add(summary={"added_samples": len(rows)})

    def conclude(self, metrics: Mapping[str, Metrics], models: ModelSource | None) -> None:
        """No membership attack is made, and the verdict came with the outcome."""

    def _metrics(self, outputs: Outputs, probabilities: Probabilities, retrained: list[Probabilities]) -> Metrics:
        return repair_metrics(outputs, self._request)

    def _judged(self) -> dict[str, Any]:
        models = [self._outputs[key] for key in (ORIGINAL, UNLEARNED)]
        found = symptoms(models, self._request, is_retrained=self._stepped.notes.exact)
        remedy = _REMEDIES[self._request.reason] if self._data.inputs_digest else _REMEDY_IN_PYTHON
        return RepairOutcome(found, self._intact(models), remedy).to_summary()

    def _intact(self, models: list[Outputs]) -> Check:
        """A gain where the shortcut misleads must not hide a loss where it holds."""
        rows, what = self._request.retain_test, "accuracy on unseen data"
        if self._request.reason == "shortcut" and len(aligned := by_shortcut(self._data, self._request)[0]):
            rows, what = aligned, "accuracy where it holds"
        if not len(rows):
            return Check(None, "damage could not be measured without validation data")
        whole = _change(what, models, rows)
        if whole.holds is not False or self._request.reason != "bad-data" or not (is_like := self._like_the_bad).any():
            return whole
        rest = _change(f"without {counted(int(is_like.sum()), 'sample')} like the bad ones it", models, rows[~is_like])
        return Check(rest.holds, f"{whole.words}, and {rest.words}")

    @cached_property
    def _like_the_bad(self) -> Array:
        """Test data from the same source has bad samples too, and a repaired model is right to disagree with them."""
        request, examples = self._request, self._problem.inputs.examples
        parts = (examples.subset(rows) for rows in (request.forget, request.retain, request.retain_test))
        found = search(self._original, next(parts), next(parts), next(parts), self._recorder)
        # Only clear cases, since leaving out ordinary samples of the bad label's class would hide damage to it.
        return np.asarray(found.is_possible_unseen & (found.unseen_scores >= INFLUENTIAL))


def _change(what: str, models: list[Outputs], rows: Rows) -> Check:
    labels = models[0].data.labels[rows]
    before, after = (each.predictions(rows) == labels for each in models)
    return retained_change(what, before, after, labels)
