"""What every run can say, with or without retrained models: did the data go, and does the model still work?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from unlearn_core.evaluation.membership import Array, auc, matching
from unlearn_core.spec.audit import Basis, Verdict
from unlearn_core.spec.method_settings import MethodSettings, StoppingSettings
from unlearn_core.wording import counted

# A loss of accuracy under this is never called damage.
CLEAR_LOSS = 0.05
# A collapse onto the common classes hardly moves the accuracy, so the mean recall is watched too.
_CLEAR_RECALL_LOSS = 0.1
_LEAST_LEAK = 0.03  # of an AUC
_MOST_RECOGNISED = 0.25
# A few answers are near ties, which any change tips over.
_MOST_DRIFT = 0.1
_UNMEASURED = "damage could not be measured, for want of retained data"
# With so few samples that this loss could pass unseen, nothing is confirmed.
MOST_UNSEEN_LOSS = 0.2


@dataclass(frozen=True)
class Check:
    """`holds` is None where it could not be measured."""

    holds: bool | None
    words: str


@dataclass(frozen=True)
class Outcome:
    gone: Check
    intact: Check

    @property
    def forgotten(self) -> bool | None:
        both = self.gone.holds, self.intact.holds
        return False if False in both else None if None in both else True

    @property
    def damaged(self) -> bool | None:
        return None if self.intact.holds is None else not self.intact.holds

    @property
    def sentence(self) -> str:
        if self.damaged:
            return f"Not a success, since the model is damaged: {self.intact.words}."
        lead = {True: "Forgotten", False: "Not forgotten", None: "Not confirmed"}[self.forgotten]
        return f"{lead}: {self.gone.words}; {self.intact.words}."

    def to_summary(self) -> dict[str, Any]:
        return {"outcome": self.sentence, "forgotten": self.forgotten, "damaged": self.damaged}


_FAILING = {
    "remembered": "the audit finds that its answers on the forgotten data still lean toward the original's",
    "hidden": "it no longer gives the original's answers, but the audit can still tell it from retraining",
}


def with_verdict(outcome: Outcome, verdict: Verdict, basis: Basis, *, exact: bool, can_clear: bool = True) -> Outcome:
    """The audit has the last word."""
    gone, intact = outcome.gone, outcome.intact
    if verdict == "damaged":
        intact = replace(intact, holds=False)
    elif verdict in _FAILING and exact:  # a test tells any two trainings apart now and then
        cause = "the difference that the audit finds comes from chance or from the way of training"
        gone = replace(gone, words=f"{gone.words}, so {cause}")
    elif verdict in _FAILING and gone.holds is not False:
        gone = Check(False, _FAILING[str(verdict)])
    elif verdict == "indistinguishable" and not exact and can_clear:
        other = "retraining" if basis == "references" else "a model that never saw the data"
        gone = Check(True, f"no test of the audit tells it from {other}")
    return Outcome(gone, intact)


def clear_loss(accuracy: float, samples: int) -> float:
    """The least fall from an accuracy that is neither small nor the luck of these samples."""
    return max(CLEAR_LOSS, 2 * math.sqrt(accuracy * (1 - accuracy) / samples), 1.5 / samples)


def is_clearly_worse(right: Array, standard: Array, labels: Array) -> bool:
    """`right` and `standard` say for each sample whether a model was right, or the share of several that were."""
    if standard.mean() - right.mean() > clear_loss(float(standard.mean()), len(labels)):
        return True
    _, places, counts = np.unique(labels, return_inverse=True, return_counts=True)
    losses = (standard.astype(float) - right) / (len(counts) * counts[places])
    return bool(losses.sum() > max(_CLEAR_RECALL_LOSS, 3 * math.sqrt((losses**2).sum())))


def change(what: str, before: float, after: float) -> str:
    return f"{what} went from {before:.1%} to {after:.1%}"


def retained_change(what: str, before: Array, after: Array, labels: Array) -> Check:
    """Check for damage. `before` and `after` say whether each sample was classified correctly."""
    if not len(labels):
        return Check(None, _UNMEASURED)
    words = change(what, float(before.mean()), float(after.mean()))
    if is_clearly_worse(after, before, labels):
        is_plain = before.mean() - after.mean() > CLEAR_LOSS
        return Check(False, words if is_plain else f"{words}, and the rarer classes are missed far more often")
    if clear_loss(float(before.mean()), len(labels)) > MOST_UNSEEN_LOSS:
        return Check(None, f"{words}, but damage could not be measured on only {counted(len(labels), 'sample')}")
    return Check(True, words)


class Drift(NamedTuple):
    """The share of some other samples on which the model's answer has changed, to any of its outputs."""

    share: float
    samples: int
    noun: str
    is_stand_in: bool = False  # such samples can show damage, but not that there is none

    @classmethod
    def of(cls, before: Array, after: Array, forgotten: list[int], noun: str, *, is_stand_in: bool = False) -> "Drift":
        """An answer that named a forgotten class is meant to change, so it does not count."""
        changed = (before != after)[~np.isin(before, forgotten)]
        return cls(float(changed.mean()) if len(changed) else 0.0, len(changed), noun, is_stand_in)


def with_drift(accuracy: Check | None, drifts: Sequence[Drift]) -> Check:
    """The check for damage, for a model with classes that no test data has. `accuracy` is of those that it has."""
    checks = [accuracy] if accuracy else []
    for drift in (each for each in drifts if each.samples):
        words = f"its answer changed on {drift.share:.0%} of {counted(drift.samples, drift.noun)}"
        is_sure = not drift.is_stand_in and clear_loss(_MOST_DRIFT, drift.samples) <= MOST_UNSEEN_LOSS
        is_clear = drift.share > _MOST_DRIFT + math.sqrt(_MOST_DRIFT * (1 - _MOST_DRIFT) / drift.samples)
        checks.append(Check(False if is_clear else is_sure or None, words))
    found = [check.holds for check in checks] or [None]
    words = ", and ".join(check.words for check in checks) or _UNMEASURED
    return Check(False if False in found else None if None in found else True, words)


def class_gone(before: float, accuracy: float, unseen: Array, method: MethodSettings, shortfall: str | None) -> Check:
    """Judge by the accuracies on the forgotten training data. `shortfall` is the stop rule's, which may watch parts.

    `unseen` says which other samples of the class are still recognised: a method can unlearn a few samples by heart.
    """
    mark = dict(method).get("stop_accuracy", StoppingSettings.model_fields["stop_accuracy"].default)
    # The stop rule watches a sample, so the whole set may be a little above its mark. A lax mark proves nothing.
    most = min(mark + CLEAR_LOSS, _MOST_RECOGNISED)
    if accuracy > most:
        return Check(False, f"it still recognises {accuracy:.0%} of the forgotten data")
    if shortfall:
        return Check(False, f"it ended with {shortfall}")
    if len(unseen) and unseen.mean() > _MOST_RECOGNISED:
        others = f"{unseen.sum()} of {counted(len(unseen), 'other sample')}"
        return Check(False, f"it recognises {accuracy:.0%} of the forgotten data, but still {others} of the class")
    if before <= most:
        return Check(None, f"even the original recognised only {before:.0%} of the forgotten data")
    return Check(True, f"it recognises {accuracy:.0%} of the forgotten data")


@dataclass(frozen=True)
class Leak:
    """The membership attack's AUC, and how far from 0.5 chance alone would take it."""

    auc: float
    noise: float

    @classmethod
    def of(cls, members: Array, member_strata: Array, unseen: Array, unseen_strata: Array) -> "Leak | None":
        """Measure scores that are higher for a likelier member. Return None if no unseen sample is like a member."""
        matched, weights = matching(member_strata, unseen_strata)
        if (area := auc(members[matched], unseen, weights)) is None:
            return None
        worth = weights.sum() ** 2 / (weights**2).sum()
        # Three of Mann and Whitney's standard errors: one person's samples are not independent.
        return cls(area, max(_LEAST_LEAK, 3 * math.sqrt((1 / matched.sum() + 1 / worth) / 12)))

    @property
    def shows(self) -> bool:
        return abs(self.auc - 0.5) > self.noise


def samples_gone(before: Leak | None, after: Leak | None) -> Check:
    if before is None or after is None:
        return Check(None, "there is no unseen data like the forgotten samples to compare them with")
    figure = f"AUC {after.auc:.2f}, and the original's {before.auc:.2f}"
    if after.shows:
        return Check(False, f"a membership attack still tells the forgotten samples from unseen ones ({figure})")
    if abs(before.auc - 0.5) <= 2 * before.noise:
        return Check(None, f"a membership attack is too weak here to show whether the samples went ({figure})")
    return Check(True, f"a membership attack no longer finds the forgotten samples ({figure})")


EXACT = Check(True, "the model was trained again without the forgotten data")
