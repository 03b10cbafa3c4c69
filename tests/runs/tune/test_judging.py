import math

import pytest

from tests.support import TOY, validated
from unlearn_core.methods.watch import is_traced
from unlearn_core.runs.tune import judging
from unlearn_core.runs.tune.pruning import Pruner, _Hopeless
from unlearn_core.runs.tune.search import Search
from unlearn_core.spec.loading import load_spec
from unlearn_core.spec.tuning.table import TuneSpec
from unlearn_core.store.trials import Trial

REFERENCES = [{"retain_accuracy": 0.8, "forget_accuracy": 0.3}, {"retain_accuracy": 0.9, "forget_accuracy": 0.4}]


def trial(number, forget, retain, state="complete", **settings):
    metrics = {"forget_accuracy": forget, "retain_accuracy": retain, "seconds": 1.0}
    return Trial(number=number, settings=settings, state=state, metrics=metrics, references=REFERENCES)


TRIALS = [trial(1, 0.5, 0.9), trial(2, 0.02, 0.83), trial(3, 0, 0.7), trial(4, 0.1, 0.8), trial(5, 0, 1, "pruned")]


@pytest.mark.parametrize(
    ("tune", "front", "chosen", "meets"),
    [
        ({"require": ["forget_accuracy<=.02", "retain_accuracy>=retrained-.02"]}, [1, 2, 3], 2, True),
        ({"require": "forget_accuracy <= 0.01"}, [1, 2, 3], 3, True),
        ({"require": "retain_accuracy >= 0.95"}, [1], 1, False),
        ({"objectives": "forget_accuracy"}, [1], 1, True),  # toward the band, and not toward zero
        ({"search": "front", "objectives": ["min forget_accuracy", "retain_accuracy"]}, [1, 2, 3], 2, True),
    ],
)
def test_the_front_and_the_choice(tune, front, chosen, meets):
    found = judging.summary_of(TuneSpec.parse({"objectives": "retain_accuracy", **tune}), TRIALS)
    assert [each["number"] for each in found["front"]] == front
    assert (found["chosen"]["number"], found["chosen"]["meets_goal"], found["pruned"]) == (chosen, meets, 1)


def test_the_search_closes_in_on_the_limit_and_finds_what_matters(store):
    """Retained accuracy falls with the rate, and the class is forgotten from a rate of 1e-3."""
    search, done = (
        Search(validated(load_spec("tune-fashion", {**TOY, "tune.require": "forget_accuracy <= 0"}), store)),
        [],
    )
    while settings := search.next(len(done) + 1, done, []):
        past = math.log10(settings["learning_rate"] / 1e-3)
        done.append(trial(len(done) + 1, max(0, -past / 2), 0.7 - past / 10, **settings))
    assert len(done) == 30
    assert sum(7e-4 < each.settings["learning_rate"] < 2e-3 for each in done[10:]) >= 10  # at random, 5
    assert search.importances("retain_accuracy", done)["learning_rate"] > 0.9
    assert search.importances("seconds", done) == {}


@pytest.mark.parametrize(
    ("loss", "retained", "most_seconds", "fate"),
    [
        (lambda step: 0.01 * 1.0001**step, lambda step: 0.8, math.inf, "At step 140, the forget loss was rising too"),
        (lambda step: 0.01 * 1.007**step, lambda step: 0.8, math.inf, None),
        (lambda step: 0.01 + step, lambda step: 0.2 if step else 0.8, math.inf, "At step 60, retained accuracy had"),
        (lambda step: 0.01 + step, lambda step: step / 500 if step else 0.8, math.inf, None),
        (lambda step: 0.01 + step, lambda step: 0.8, 10, "At step 21, it had taken twice the time"),
    ],
)
def test_only_hopeless_trials_are_pruned(loss, retained, most_seconds, fate):
    pruner, reason = Pruner(500, math.log(2), retained, most_seconds), None
    try:
        for step in range(501):
            pruner(step, {"step": step, "seconds": step, "forget_loss": loss(step), "last": step == 500})
    except _Hopeless as hopeless:
        reason = hopeless.ending.pruned[: len(fate or "")]
    assert reason == fate


def test_the_pruner_keeps_its_pace_when_only_every_fifth_step_is_measured():
    looks = []
    pruner = Pruner(175, None, lambda step: looks.append(step) or 0.8, math.inf)
    for step in filter(is_traced, range(175)):
        pruner(step, {"step": step, "seconds": step, "forget_loss": 1, "last": False})
    assert looks[:6] == [0, 7, 14, 21, 28, 35] and len(looks) == 25
