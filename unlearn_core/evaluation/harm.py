"""Whether a repair has removed the harm, and what that rests on."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import bdtrc

from unlearn_core.data.dataset import Rows, Strings
from unlearn_core.evaluation.membership import Array
from unlearn_core.evaluation.outcome import Check, Outcome
from unlearn_core.spec.audit import Verdict
from unlearn_core.wording import counted

State = Literal["absent", "gone", "reduced", "remains", "unclear"]

# Of a rate over the usual one: what the original must show, and what may be left. A trigger disturbs clean models too.
_LEAST_EXCESS, _MOST_LEFT = 0.1, 0.05
_MOST_UNSEEN_EXCESS = 0.35  # with so few samples that this could pass unseen, nothing is confirmed
_LEAST_FALL = 0.05
_BY_CHANCE, _NEARLY_ALL = 0.01, 0.9
_LEADS: dict[Verdict, str] = {
    "repaired": "Repaired",
    "reduced": "Partly repaired",
    "unrepaired": "Not repaired",
    "inconclusive": "Not confirmed",
}


def target_labels(known: Rows, others: Rows) -> Rows:
    """The labels under which the known bad samples gather, as a backdoor's do."""
    labels, counts = np.unique(known, return_counts=True)
    usual = np.bincount(others, minlength=labels.max() + 1)[labels] / max(1, len(others))
    shares, chance = counts / len(known), bdtrc(counts - 1, len(known), usual)
    gathers = (shares >= np.minimum(0.5, 3 * usual)) & (counts >= 3) & (chance < _BY_CHANCE)
    return np.asarray(labels[gathers | (shares >= _NEARLY_ALL)])


def breaks_the_shortcut(labels: Rows, groups: Strings, training: Rows) -> Array:
    """For every sample, whether its group is another than the commonest among its class's training samples."""
    names, codes = np.unique(groups, return_inverse=True)
    counts = np.zeros((labels.max() + 1, len(names)), int)
    np.add.at(counts, (labels[training], codes[training]), 1)
    return np.asarray(codes != counts.argmax(1)[labels])


@dataclass(frozen=True)
class Symptom:
    """A rate at which a model goes wrong on some samples, against the usual rate on ordinary test samples."""

    what: str  # the rate, in words
    samples: int
    before: float
    after: float
    usual_before: float
    usual_after: float
    is_independent: bool = True  # False if the method was fitted to these very samples

    @property
    def state(self) -> State:
        if self.before - self.usual_before <= max(_LEAST_EXCESS, self._chance(self.usual_before)):
            return "absent"
        if self.after - self.usual_after <= (allowance := max(_MOST_LEFT, self._chance(self.usual_after))):
            has_power = max(allowance, 3 / self.samples) <= _MOST_UNSEEN_EXCESS  # 3/n bounds a rate that was never seen
            return "gone" if self.is_independent and has_power else "unclear"
        noise = math.sqrt(
            (self.before * (1 - self.before) + self.after * (1 - self.after) + 1 / self.samples) / self.samples
        )
        return "reduced" if self.before - self.after > max(_LEAST_FALL, 2.5 * noise) else "remains"

    @property
    def words(self) -> str:
        return f"{self.what} went from {self.before:.0%} to {self.after:.0%}, where {self.usual_after:.0%} is usual"

    @property
    def sentence(self) -> str:
        unclear = "They are too few to rule it out." if self.is_independent else _FITTED
        meaning = {
            "absent": "The original shows no clear harm here, so this tests nothing.",
            "gone": "The harm no longer shows here.",
            "reduced": "The harm is smaller, and still shows.",
            "remains": "The harm still shows.",
            "unclear": f"The harm no longer shows on these samples. {unclear}",
        }
        return f"On {counted(self.samples, 'sample')}, {self.words}. {meaning[self.state]}"

    def _chance(self, usual: float) -> float:
        return 2.5 * math.sqrt(max(usual, 0.01) * (1 - usual) / self.samples)


_FITTED = "But the method was fitted to them, so they do not show that it is gone elsewhere."


def bad_label_rate(predicted: Rows, labels: Rows, bad: Rows) -> float:
    """How often a sample of another class gets a bad label: the mean over `bad`, which may have repeats."""
    each, counts = np.unique(bad, return_counts=True)
    rates = [((predicted == label) & (labels != label)).sum() / max(1, (labels != label).sum()) for label in each]
    return float(np.average(rates, weights=counts))


def listed_symptom(
    bad: Rows, on_listed: Sequence[Rows], unseen: Rows, on_unseen: Sequence[Rows], *, is_independent: bool
) -> Symptom:
    """`bad` and `unseen` are labels. The others are the answers of the original and of the repaired model."""
    before, after = (float(np.mean(each == bad)) for each in on_listed)
    usual_before, usual_after = (bad_label_rate(each, unseen, bad) for each in on_unseen)
    what = "the share of the listed samples that get their bad label"
    return Symptom(what, len(bad), before, after, usual_before, usual_after, is_independent)


def error_symptom(what: str, on_hard: Sequence[Array], on_usual: Sequence[Array]) -> Symptom:
    """Each says for the original and for the repaired model which samples it gets right."""
    before, after, usual_before, usual_after = (1 - float(np.mean(each)) for each in (*on_hard, *on_usual))
    return Symptom(f"the error on {what}", len(on_hard[0]), before, after, usual_before, usual_after)


@dataclass(frozen=True)
class RepairOutcome:
    symptoms: Sequence[Symptom]
    intact: Check
    remedy: str  # what would settle it, where nothing does

    @property
    def deciding(self) -> Symptom | None:
        """Harm that shows anywhere outweighs its absence elsewhere. Among equals, the most samples count."""
        order = ("remains", "reduced", "gone", "unclear", "absent")
        return min(self.symptoms, key=lambda each: (order.index(each.state), -each.samples), default=None)

    @property
    def verdict(self) -> Verdict:
        state = self.deciding and self.deciding.state
        if self.intact.holds is False:
            return "damaged"
        if state == "gone":
            return "repaired" if self.intact.holds else "inconclusive"
        return "reduced" if state == "reduced" else "unrepaired" if state == "remains" else "inconclusive"

    def to_summary(self) -> dict[str, Any]:
        deciding, verdict = self.deciding, self.verdict
        holds = {"gone": True, "reduced": False, "remains": False}.get(deciding.state) if deciding else None
        words = deciding.words if deciding else "nothing here shows the harm"
        outcome = Outcome(Check(holds, words), self.intact)
        remedy = f" {self.remedy}" * (holds is None)
        sentence = outcome.sentence if outcome.damaged else f"{_LEADS[verdict]}: {words}; {self.intact.words}.{remedy}"
        basis = f"It rests on {counted(len(self.symptoms), 'check')} of the harm, and on the accuracy on unseen data."
        accuracy = f"{self.intact.words[0].upper()}{self.intact.words[1:]}."
        return {
            **outcome.to_summary(),
            "outcome": sentence,
            "verdict": verdict,
            "evidence": [basis + remedy, *(each.sentence for each in self.symptoms), accuracy],
            "symptoms": [{**asdict(each), "state": each.state} for each in self.symptoms],
        }
