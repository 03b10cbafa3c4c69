"""`auto` for bad data: finds the rest of it, trains again without all of it, and checks that the harm went."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unlearn_core.evaluation.harm import Symptom, listed_symptom
from unlearn_core.evaluation.membership import Array
from unlearn_core.evaluation.suspects.search import Suspects, search
from unlearn_core.methods.classifiers import Predictions
from unlearn_core.methods.job import Added, Job, Steps
from unlearn_core.methods.restarting import state_of
from unlearn_core.spec.methods.auto import Settings
from unlearn_core.wording import counted

_MOST_CHECKED, _MOSTLY = 4000, 2 / 3


def steps(job: Job[Settings], retraining: Callable[[Job[Settings]], Steps]) -> Steps:
    """A model that was trained without the known samples, and still gives them their labels, has learnt that from
    others like them. Then a wider choice is removed, and kept out only if that helps."""
    searched = job.retain.subset(np.arange(len(job.retain) - job.goal.corrected))
    found, original = search(job.model, job.forget, searched, job.validation, job.monitor), state_of(job)
    # Validation data that was cut from the training data has its share of bad samples too.
    validation = job.validation.subset(np.flatnonzero(~found.is_possible_unseen))
    job = replace(job, validation=validation, goal=replace(job.goal, of_samples=True))
    symptom, removed = _watching(job), found.is_found
    job.monitor.begin("Forgetting", 10)
    yield from retraining(_without(job, removed))
    first = symptom()
    # A list often has good samples too, which are right to keep their labels. So a part that does is no evidence.
    lasts = first.state == "remains" or (first.state == "reduced" and first.after > _MOSTLY * first.before)
    if lasts and (found.is_possible & ~removed).any():
        kept, notes = state_of(job), replace(job.notes, warnings=list(job.notes.warnings))
        job.model.load_state_dict(original)
        job.notes.warnings.clear()
        yield from retraining(_without(job, found.is_possible))
        if replace(symptom(), before=first.after, usual_before=first.usual_after).state in (
            "gone",
            "reduced",
            "unclear",
        ):
            removed = found.is_possible
        else:
            job.model.load_state_dict(kept)
            vars(job.notes).update(vars(notes))
            yield {}
        job.notes.account = f"{job.notes.account} It trained twice, since the harm outlasted its first choice."
    _report(job, found, removed)


def _without(job: Job[Settings], removed: Array) -> Job[Settings]:
    return replace(job, retain=job.retain.subset(np.setdiff1d(np.arange(len(job.retain)), np.flatnonzero(removed))))


def _watching(job: Job[Settings]) -> Callable[[], Symptom]:
    sets = [each.sample(_MOST_CHECKED, job.generator) for each in (job.forget, job.validation or job.retain)]
    before = [Predictions.of(job.model, each) for each in sets]

    def symptom() -> Symptom:
        listed, unseen = (
            [was.answers, Predictions.of(job.model, each).answers] for was, each in zip(before, sets, strict=True)
        )
        return listed_symptom(before[0].labels, listed, before[1].labels, unseen, is_independent=True)

    return symptom


def _report(job: Job[Settings], found: Suspects, removed: Array) -> None:
    positions = np.flatnonzero(removed)
    job.notes.added = Added(positions, found.scores[positions])
    more = f"and left out {len(positions):,} more like them" if len(positions) else "and found no more like them"
    corrected = f" It learnt {counted(job.goal.corrected, 'corrected label')}." * bool(job.goal.corrected)
    job.notes.account = (
        f"Auto searched from {counted(len(job.forget), 'bad sample')}, {more}.{corrected} {job.notes.account}"
    )
