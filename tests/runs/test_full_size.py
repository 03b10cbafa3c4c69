"""What the presets promise, at their real size."""

from statistics import mean

import pytest

from tests.support import METHODS
from unlearn_core import run
from unlearn_core.data.fashion import DEFAULT_CLASSES

CLASSES = DEFAULT_CLASSES["fashion-shortcut"]
KNOWN_TO_DAMAGE = {"ssd"}  # docs/methods.md says so


def retain_drop(result):
    return result.metrics["original"]["retain_accuracy"] - result.metrics["unlearned"]["retain_accuracy"]


def assert_the_demonstration_makes_its_point(result):
    """tests/browser/test_first_visit.py runs it."""
    assert result.summary["original_accuracy_aligned"] - result.summary["original_accuracy_conflicting"] >= 0.25
    assert result.summary["sharpness_auc"] >= 0.9
    assert result.metrics["unlearned"]["forget_accuracy"] <= 0.08
    assert [entry["attack_auc"] for entry in result.references] == pytest.approx([0.5] * 6, abs=0.07)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cat", "ship", "truck"])
def test_cupid_on_photographs(shared_home, cifar, name):
    result = run(
        "cupid-fashion", {"data.source": cifar, "data.image_size": 32, "forget.classes": [name], "reference.seeds": 0}
    )
    assert result.metrics["original"]["retain_accuracy"] > 0.4
    assert result.metrics["unlearned"]["forget_accuracy"] <= 0.1
    assert retain_drop(result) <= 0.02


@pytest.mark.slow
def test_cupid_on_every_class_and_two_seeds(shared_home):
    results = [
        run("cupid-fashion", {"seed": seed, "forget.classes": [name], "reference.seeds": 0})
        for seed in (0, 1)
        for name in CLASSES
    ]
    assert max(result.metrics["unlearned"]["forget_accuracy"] for result in results) <= 0.08
    assert mean(map(retain_drop, results)) <= 0.03


def assert_saul_forgets_enough_and_no_more(result):
    multiplier, target = result.traces["multiplier"], result.summary["forget_target"]
    assert result.metrics["unlearned"]["forget_accuracy"] <= 0.02
    assert result.metrics["unlearned"]["retain_accuracy"] >= result.metrics["retrained"]["retain_accuracy"] - 0.02
    assert max(multiplier) > multiplier[0] == multiplier[-1] == 0
    assert target <= 8
    assert max(result.traces["forget_loss"]) < 2.5 * target


@pytest.mark.slow
@pytest.mark.parametrize("name", CLASSES)
@pytest.mark.parametrize("seed", [0, 1])
def test_saul_on_every_class_and_two_seeds(shared_home, seed, name):
    assert_saul_forgets_enough_and_no_more(run("saul-fashion", {"seed": seed, "forget.classes": [name]}))


@pytest.mark.slow
@pytest.mark.parametrize("method", [name for name in METHODS if name != "none"])
def test_defaults_on_every_class(shared_home, method):
    for number, name in enumerate(CLASSES):
        overrides = {"seed": number % 2, "forget.classes": [name], "method.name": method, "reference.seeds": 0}
        result = run("cupid-fashion", overrides)
        assert result.metrics["unlearned"]["forget_accuracy"] <= 0.2
        assert retain_drop(result) <= 0.1 or method in KNOWN_TO_DAMAGE


@pytest.mark.slow
def test_the_tuning_preset_meets_its_goal_on_test_data():
    summary = run("tune-fashion").summary
    unlearned, retrained = (summary["confirmed"][role] for role in ("unlearned", "retrained"))
    assert summary["trials"] >= 30 and summary["front"]
    assert unlearned["forget_accuracy"] <= 0.02
    assert unlearned["retain_accuracy"] >= retrained["retain_accuracy"] - 0.02
