"""Erasing samples with nothing but the defaults, and what the screens then claim."""

import pytest

from tests.support import TOY


def assert_the_outcome_is_told(screen, result):
    for title in ("Home", "Forget", "Compare", "Audit"):
        screen.visit(title)
        screen.sees_in("outcome", result.summary["outcome"])


@pytest.mark.slow
def test_home_erases_samples(new_screen):
    screen = new_screen()
    screen.launch("Erase some samples")
    result = screen.finish()
    before, after = (result.metrics[role] for role in ("original", "unlearned"))
    assert (result.spec["method"]["name"], result.summary["forgotten"]) == ("auto", True)
    assert before["forget_accuracy"] > 0.98 > 0.92 > after["forget_accuracy"]
    assert after["retain_accuracy"] > before["retain_accuracy"] - 0.02
    assert_the_outcome_is_told(screen, result)


def test_the_method_follows_the_kind_of_request(new_screen, built):
    built("cupid-fashion", TOY)
    screen = new_screen("setup")
    for request, words in (("Random samples", "trains the network again"), ("Classes", "Use Auto")):
        screen.pick(request)
        screen.visit("Forget")
        screen.sees(words)
        screen.visit("Setup")


def test_random_samples_are_erased_by_auto_and_the_outcome_is_told(new_screen, built):
    built("cupid-fashion", TOY)
    screen = new_screen("setup")
    screen.pick("Random samples")
    result, _ = screen.forget()
    assert result.spec["method"]["name"] == "auto"
    assert_the_outcome_is_told(screen, result)
