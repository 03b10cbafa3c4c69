"""How `auto` knows that a model is good enough, with no retrained model and no test data."""

import math
from dataclasses import dataclass

import numpy as np

from unlearn_core.audit.outcome import is_clearly_worse
from unlearn_core.methods.cycles import FORWARD
from unlearn_core.methods.job import Job
from unlearn_core.methods.measuring import Answers, labels_of
from unlearn_core.spec.methods.auto import Settings

_MOST_VALIDATION, _MOST_FITTED = 4000, 512
# A model within this of the original's accuracy on training data has little more to learn from it.
_FITS = 0.03
# Of the original's accuracy above guessing. To miss more means that this way of training does not suit the network.
_FAR_SHORT = 0.25
# The error of a network grows about as this power of the data that it lacks.
_LEARNING_CURVE = 0.2


@dataclass(frozen=True)
class Standing:
    accuracy: float  # on validation data, or on training data if there is none
    fits: bool
    is_good: bool
    is_far_short: bool  # or clearly short although it fits


def measuring_work(job: Job[Settings]) -> float:
    """Of one model's standing, as a share of a retraining's."""
    count = min(len(job.validation), _MOST_VALIDATION) + min(len(job.retain), _MOST_FITTED)
    return FORWARD * count / (len(job.retain) * job.schooling.recipe.epochs)


class Target:
    """What the original does on the retained classes, less what the forgotten data was worth."""

    def __init__(self, job: Job[Settings]) -> None:
        self._job, kept = job, np.unique(labels_of(job.retain))
        self._sets = (
            job.validation.sample(_MOST_VALIDATION, job.generator),
            job.retain.sample(_MOST_FITTED, job.generator),
        )
        self._unseen, self._fitted = (Answers.of(job.model, each).among(kept) for each in self._sets)
        self.accuracy = float((self._unseen if len(job.validation) else self._fitted).right.mean())
        lacking = math.log1p(len(job.forget) / len(job.retain))
        self._allowance = job.settings.tolerance + _LEARNING_CURVE * (1 - self.accuracy) * lacking
        self._far = _FAR_SHORT * max(self.accuracy - 1 / len(kept), 0.2)

    def standing(self) -> Standing:
        unseen, fitted = (Answers.of(self._job.model, each).right for each in self._sets)
        fits = bool(self._fitted.right.mean() - fitted.mean() <= _FITS)
        own, theirs = (unseen, self._unseen) if len(unseen) else (fitted, self._fitted)
        gap = self.accuracy - own.mean() - self._allowance
        error = math.sqrt((own != theirs.right).sum()) / len(own)
        # More training helps a model that does not fit yet, so only one that does gets the benefit of the doubt.
        is_worse = gap > 0 and is_clearly_worse(own, theirs.right, theirs.labels)
        is_good = gap <= (1 if fits else -0.5) * error and not is_worse
        is_hopeless = gap > self._far + 2 * error or (fits and is_worse)
        return Standing(float(own.mean()), fits, bool(is_good), bool(is_hopeless))
