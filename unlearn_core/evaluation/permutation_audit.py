"""The audit for fewer than three retrained models: the forgotten data is set against unseen data like it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.nn import functional

from unlearn_core.data.dataset import Rows
from unlearn_core.evaluation.case import AuditCase
from unlearn_core.evaluation.full_audit import Evidence, scores_on_test
from unlearn_core.evaluation.measures import ORIGINAL, UNLEARNED, ModelKey, Outputs, strata_of
from unlearn_core.evaluation.membership import Array
from unlearn_core.evaluation.permutation import Permutation, chance_interval
from unlearn_core.evaluation.relearning import proxy_reference, trained_on_retained
from unlearn_core.evaluation.verdict import (
    TESTS_ALARM_RATE,
    ChanceBasis,
    Judgement,
    ScoresOnTest,
    TestResult,
    judge_by_chance,
)
from unlearn_core.models.bundle import tensors_of
from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Examples
from unlearn_core.models.task import evaluation_size, margins, predict
from unlearn_core.monitor import SILENT, Monitor
from unlearn_core.wording import counted

_MOST_FORGOTTEN, _MOST_UNSEEN, _LEAST_UNSEEN, _UNSEEN_FOR_EACH = 2000, 4000, 500, 4
# The chance that data of one population is taken for two, by the inputs and by each retrained model.
_SHIFT_ALARM_RATE = 0.01
# A retrained model was never taught to name the class, so it does so next to never.
_STRAY_ANSWERS = 0.05
_HASHED_TOKENS, _CELLS = 64, 4
_NO_UNSEEN = "There is no unseen data of the same class and group to set the forgotten data against."
_SHIFTED = (
    "The unseen data differs from the forgotten data in more than having been trained on, so the two cannot be "
    "compared. Give unseen data from the training population, or name the groups in which they differ."
)


@dataclass(frozen=True, eq=False)
class PermutationAudit:
    """`pools` are the sets of held-out splits that may stand for the training population, the likeliest first."""

    case: AuditCase
    examples: Examples  # every row of the data
    relearning_rate: float
    pools: Sequence[Sequence[str]]
    needs_proxy: bool  # since there is no retrained model to say how hard each sample is

    @cached_property
    def rows(self) -> Rows:
        """Some forgotten samples, and the held-out ones like them. They are sorted."""
        case, forget = self.case, self.case.some(self.case.request.forget, _MOST_FORGOTTEN, "permuted")
        most = min(max(_LEAST_UNSEEN, _UNSEEN_FOR_EACH * len(forget)), _MOST_UNSEEN)
        sides = [forget]
        for split in dict.fromkeys(split for pool in self.pools for split in pool):
            rows = case.data.splits[split]
            if (people := case.data.people) is not None:  # a forgotten person cannot stand for the unseen ones too
                rows = rows[~np.isin(people[rows], np.setdiff1d(people[forget], ["", *people[case.request.retain]]))]
            sides.append(case.some(rows[np.isin(self._strata(rows), self._strata(forget))], most, f"permuted/{split}"))
        return np.sort(np.concatenate(sides))

    def examine(self, key: ModelKey, model: nn.Module, monitor: Monitor = SILENT) -> Evidence:
        """The log-odds of the true class on `rows`: as they are, and after each kind of training on retained data."""
        found = {"plain": self._confidence(model)}
        if key[0] != "retrained" and len(self.case.request.retain) > 1:
            with trained_on_retained(model, self.examples, self.case, self.relearning_rate, monitor) as copy:
                found["resurfaced"] = self._confidence(copy)
            if self.needs_proxy:
                with proxy_reference(model, self.examples, self.case, monitor) as copy:
                    found["proxy"] = self._confidence(copy)
        return found

    def judgement(
        self, outputs: Mapping[ModelKey, Outputs], evidence: Mapping[ModelKey, Evidence], scores: pd.DataFrame
    ) -> Judgement:
        case, references = self.case, [each["plain"] for key, each in evidence.items() if key[0] == "retrained"]
        findings, obstacle, compared = [], _NO_UNSEEN, None
        for pool in self.pools:
            if (chosen := self._matched(pool)).any():
                test = self._permutation(self.rows[chosen])
                if self._is_shifted(test, chosen, references):
                    obstacle = _SHIFTED
                    continue
                findings, compared = self._findings(test, chosen, evidence, references), self._sides(test)
                break
        answers = ["class_accuracy"] if case.request.classes else ["attack", "residual"]
        if case.request.classes:
            findings = [self._class_accuracy(outputs), *findings]
        retained = scores_on_test(outputs, lambda each: each.accuracy(case.retained_test), len(case.retained_test))
        basis = ChanceBasis(compared, obstacle, len(references), bool(case.request.classes))
        return judge_by_chance(findings, answers, retained, basis)

    def _strata(self, rows: Rows) -> Array:
        """A model knows a person better if some of their samples stay, so that counts as a group."""
        data = self.case.data
        if data.people is None:
            return strata_of(data, rows)
        stays = np.isin(data.people[rows], np.setdiff1d(data.people[self.case.request.retain], [""]))
        return np.asarray(np.strings.add(strata_of(data, rows), np.where(stays, "/known", "")))

    def _matched(self, pool: Sequence[str]) -> Array:
        """Which of `rows` take part: those of the strata that have both sides."""
        strata, member = self._strata(self.rows), np.isin(self.rows, self.case.request.forget)
        unseen = np.isin(self.rows, np.concatenate([self.case.data.splits[split] for split in pool]))
        return np.asarray((member | unseen) & np.isin(strata, strata[unseen]))

    def _permutation(self, rows: Rows) -> Permutation:
        case, people = self.case, self.case.data.people
        member, whose = np.isin(rows, case.request.forget), None if people is None else people[rows]
        return Permutation.of(member, self._strata(rows), whose, case.generator("swaps"))

    def _sides(self, test: Permutation) -> str:
        nouns = ("sample", "samples") if len(test.is_member) == len(test.units) else ("person", "people")
        sizes = (("forgotten", test.is_member.sum()), ("unseen", (~test.is_member).sum()))
        return " against ".join(counted(int(size), *(f"{side} {noun}" for noun in nouns)) for side, size in sizes)

    def _is_shifted(self, test: Permutation, chosen: Array, references: list[Array]) -> bool:
        """Neither the inputs themselves nor a model that saw neither side may tell the sides apart."""
        distances = test.distances(_sketches(self.examples.subset(self.rows[chosen])))
        if distances[0] > chance_interval(distances, _SHIFT_ALARM_RATE)[1]:
            return True
        for aucs in (test.aucs(each[chosen]) for each in references):
            low, high = chance_interval(aucs, _SHIFT_ALARM_RATE / 2)
            if not low <= aucs[0] <= high:
                return True
        return False

    def _findings(
        self, test: Permutation, chosen: Array, evidence: Mapping[ModelKey, Evidence], references: list[Array]
    ) -> list[TestResult]:
        from scipy.special import expit

        def figures(found: Evidence) -> dict[str, Array]:
            own = {"attack": test.aucs(found["plain"][chosen])}
            if guides := references or ([found["proxy"]] if "proxy" in found else []):
                # Probabilities, since log-odds differ most where every model is sure, which says nothing.
                own["residual"] = test.residual_gaps(expit(found["plain"][chosen]), expit(guides).mean(0)[chosen])
            return own | ({"resurfacing": test.aucs(found["resurfaced"][chosen])} if "resurfaced" in found else {})

        before, after = figures(evidence[ORIGINAL]), figures(evidence[UNLEARNED])
        tail, findings = TESTS_ALARM_RATE / len(after) / 2, []
        for key, own in after.items():
            reading = ScoresOnTest(
                float(before[key][0]), float(own[0]), [], 1, by_chance=0 if key == "residual" else 0.5
            )
            findings.append(TestResult(key, reading, *chance_interval(own, tail), chance_interval(before[key], tail)))
        return findings

    def _class_accuracy(self, outputs: Mapping[ModelKey, Outputs]) -> TestResult:
        rows = np.union1d(self.case.request.forget, self.case.request.forget_test)
        before, after, *retrained = (each.accuracy(rows) or 0.0 for each in outputs.values())
        reading = ScoresOnTest(before, after, retrained, len(rows), by_chance=0)
        return TestResult("class_accuracy", reading, 0, _STRAY_ANSWERS + max(retrained, default=0))

    def _confidence(self, model: nn.Module) -> Array:
        labels = torch.as_tensor(self.case.data.labels[self.rows], device=CPU)
        return -margins(predict(model, self.examples.subset(self.rows)).double(), labels).numpy()


def _sketches(examples: Examples) -> Array:
    """A short description of each input that needs no model: a row itself, a coarse image, or counts of tokens."""
    parts = []
    for batch in examples.batches(evaluation_size(examples)):
        values = tensors_of(batch.inputs)[0].to(CPU)
        if not values.is_floating_point():
            tokens = values.reshape(len(values), -1).long()
            counts = torch.zeros(len(values), _HASHED_TOKENS, device=CPU)
            values = counts.scatter_add(1, tokens % _HASHED_TOKENS, (tokens > 0).float())
        elif values.ndim == 4:
            values = functional.adaptive_avg_pool2d(values, _CELLS)
        elif values.ndim == 3:
            values = functional.adaptive_avg_pool2d(values[:, None], _CELLS**2)
        parts.append(values.reshape(len(values), -1).double())
    return torch.cat(parts).numpy()
