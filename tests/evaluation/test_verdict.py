import numpy as np
import pytest

from unlearn_core.evaluation.verdict import ScoresOnTest, judge

SPREAD = np.linspace(-0.02, 0.02, 9)


def verdict(accuracy=0.0, margin=0.75, retained=0.8, *, original=(0.9, 0.97, 0.77), count=9, nearer=False):
    readings = {
        "class_accuracy": ScoresOnTest(original[0], accuracy, [0.0] * count, 1000),
        "margin": ScoresOnTest(original[1], margin, (0.75 + SPREAD)[:count].tolist(), 300, is_auc=True),
    }
    kept = ScoresOnTest(original[2], retained, (0.8 + SPREAD)[:count].tolist(), 1500)
    return judge(readings, ["class_accuracy"], kept, nearer)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, "indistinguishable"),
        ({"accuracy": 0.002}, "indistinguishable"),
        ({"margin": 0.97}, "hidden"),
        ({"margin": 0.3}, "hidden"),
        ({"accuracy": 0.05}, "hidden"),
        ({"accuracy": 0.2}, "remembered"),
        ({"accuracy": 0.9, "margin": 0.97}, "remembered"),
        ({"accuracy": 0.9, "retained": 0.6}, "damaged"),
        ({"retained": 0.73}, "indistinguishable"),  # clearly below retraining, but not below the original
        ({"original": (0.9, 0.97, 0.9)}, "inconclusive"),
        ({"retained": 0.6, "original": (0.9, 0.97, 0.9)}, "damaged"),
        ({"retained": 0.3, "original": (0.0, 0.76, 0.8)}, "damaged"),  # whether or not the data left a trace
        ({"original": (0.9, 0.82, 0.8)}, "inconclusive"),  # the original is told, and half of it would not be
        ({"original": (0.9, 0.84, 0.8)}, "indistinguishable"),
        ({"margin": 0.97, "original": (0.0, 0.76, 0.8)}, "inconclusive"),
        ({"margin": 0.97, "original": (0.0, 0.97, 0.8), "nearer": True}, "remembered"),
        ({"original": (0.9, 0.76, 0.8)}, "inconclusive"),  # a lowered bias would pass
        ({"accuracy": 0.9, "original": (0.9, 0.76, 0.8)}, "remembered"),
        ({"margin": 0.97, "nearer": True}, "hidden"),
    ],
)
def test_the_first_row_that_applies_wins(given, expected):
    assert verdict(**given).verdict == expected


def test_an_unchanged_model_remembers_even_if_the_original_is_told_from_below():
    attack = ScoresOnTest(0.4, 0.4, (0.5 + SPREAD).tolist(), 200, is_auc=True)
    assert judge({"attack": attack}, ["attack"], ScoresOnTest(0.8, 0.8, [0.8] * 9, 900), True).verdict == "remembered"


def test_wide_intervals_clear_nothing_and_say_how_many_models_would():
    def judged(count):
        references = 0.45 + 0.06 * (values := np.linspace(-1, 1, count)) / values.std(ddof=1)
        margin = ScoresOnTest(0.84, 0.6, references.tolist(), 300, is_auc=True)
        accuracy = ScoresOnTest(0.9, 0.0, [0.0] * count, 300)
        kept = ScoresOnTest(0.8, 0.8, [0.8] * count, 900)
        return judge({"class_accuracy": accuracy, "margin": margin}, ["class_accuracy"], kept, False)

    few = judged(4)
    assert (few.verdict, few.findings[1].tells("original")) == ("inconclusive", True)
    assert f"About {few.references_needed} retrained models" in few.evidence[0]
    assert judged(few.references_needed).verdict == "indistinguishable"


def test_a_trace_within_the_seeds_own_spread_is_not_settled_by_more_models():
    found = verdict(original=(0.9, 0.76, 0.8))
    assert (found.references_needed, "would not settle" in found.evidence[0]) == (None, True)


def test_a_figure_just_beyond_an_end_gets_more_digits():
    assert "0.793, above retraining's 0.707 to 0.790" in verdict(margin=0.793).evidence[1]


def test_the_evidence_gives_the_reason_and_then_what_tells():
    reason, first, *_ = verdict(margin=0.97).evidence
    assert reason == "1 of 2 tests tells it from 9 retrained models."
    assert "AUC of 0.97, above retraining's 0.71 to 0.79" in first  # 0.75 ± 2.896 · 0.0137 · √(10/9)


@pytest.mark.parametrize("count", [3, 9])
def test_false_alarms_over_all_tests_stay_under_one_in_twenty(count):
    rng, keys, alarms = np.random.default_rng(0), ["accuracy", "attack", "margin", "relearning", "cka_gap"], []
    for _ in range(1500):
        readings = {key: ScoresOnTest(0.99, *_retrained(rng, count, 0.5, 0.01), 10_000) for key in keys}
        found = judge(readings, keys[:1], ScoresOnTest(0.8, *_retrained(rng, count, 0.8, 0.02), 10_000), False)
        alarms.append(found.verdict != "indistinguishable")
    assert 0.025 < np.mean(alarms) < 0.06


def _retrained(rng, count, centre, spread):
    own, *others = rng.normal(centre, spread, count + 1).tolist()
    return own, others
