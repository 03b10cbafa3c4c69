"""The three questions about suspects, each answered with a score and a flag for every training sample."""

import numpy as np
from torch import nn

from unlearn_core.data.dataset import Rows
from unlearn_core.errors import InputError
from unlearn_core.evaluation.suspects.labels import label_scores
from unlearn_core.evaluation.suspects.search import INFLUENTIAL, LEAST_KNOWN, influences, search
from unlearn_core.models.examples import Examples
from unlearn_core.models.task import predict
from unlearn_core.monitor import Monitor
from unlearn_core.stages import Arrays

_DOUBTFUL_LABEL = 2.0  # standard deviations of all the scores
_LEAST_SAMPLES, _STRONGEST = 3, 10


def by_label(model: nn.Module, training: Examples, monitor: Monitor) -> Arrays:
    scores, suggested = label_scores(model, _enough(training), monitor)
    flagged = scores > max(0, np.median(scores) + _DOUBTFUL_LABEL * scores.std())
    return {"score": scores, "flagged": flagged, "suggested": suggested}


def by_influence(model: nn.Module, wrong: Examples, training: Examples, monitor: Monitor) -> Arrays:
    """What counts is the model's own answer on each of `wrong`, and not its label."""
    answers, every = predict(model, wrong).argmax(1).numpy(), np.arange(len(wrong))
    answered = wrong.with_copies(every, answers).subset(every + len(wrong))
    scores = influences(model, answered, _enough(training), monitor)
    # A class's own tail can be long, so a sample must also come near the strongest ones.
    strongest = np.sort(scores)[-_STRONGEST:].mean()
    return {"score": scores, "flagged": scores >= max(INFLUENTIAL, strongest / 3)}


def by_likeness(model: nn.Module, known: Rows, training: Examples, monitor: Monitor) -> Arrays:
    """`known` are positions in `training`. They get the highest score, and the flags are what `auto` would remove."""
    others = np.setdiff1d(np.arange(len(training)), known)
    found = search(model, training.subset(known), _enough(training.subset(others)), training.subset(known[:0]), monitor)
    scores, flagged = np.full(len(training), found.scores.max()), np.ones(len(training), bool)
    scores[others], flagged[others] = found.scores, found.is_found
    if len(known) < LEAST_KNOWN:  # too few to say how many more there are
        flagged |= scores >= INFLUENTIAL
    return {"score": scores, "flagged": flagged}


def _enough(training: Examples) -> Examples:
    if len(training) < _LEAST_SAMPLES:
        raise InputError(f"It takes at least {_LEAST_SAMPLES} training samples to find suspects among them.")
    return training
