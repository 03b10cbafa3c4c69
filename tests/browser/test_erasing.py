"""Erasing samples with nothing but the defaults, and what the screens then claim."""

from playwright.sync_api import expect

from tests.support import FULL, TOY
from unlearn_core import run


def test_home_erases_samples(new_tab, store):
    tab = new_tab()
    run_id = tab.launch("Erase some samples")
    tab.sees_status("done")
    result = store.runs.get(run_id)
    before, after = (result.metrics[role] for role in ("original", "unlearned"))
    assert (result.spec["method"]["name"], result.summary["forgotten"]) == ("auto", True)
    assert before["forget_accuracy"] > 0.98 > 0.92 > after["forget_accuracy"]
    assert after["retain_accuracy"] > before["retain_accuracy"] - 0.02
    for screen in ("Home", "Forget", "Compare", "Audit"):
        tab.visit(screen)
        expect(tab.main.locator(".st-key-outcome")).to_contain_text(result.summary["outcome"])


def test_the_method_follows_the_kind_of_request(new_tab):
    run("cupid-fashion", TOY)
    tab = new_tab("setup")
    for request, words in (("Random samples", "trains the network again"), ("Classes", "Use Auto")):
        tab.toggle(request)
        tab.visit("Forget")
        tab.sees(words)
        tab.visit("Setup")


def test_an_inconclusive_verdict_offers_what_would_settle_it(new_tab, store):
    run("cupid-fashion", {**FULL, "reference.seeds": 0, "method.name": "head-only"})
    tab = new_tab("compare")
    tab.press("Settle it with 9 retrained models")
    expect(tab.page.get_by_text("Estimated cost")).to_be_visible()
    result = store.runs.get(tab.launch("Run the full audit"))
    tab.sees_status("done")
    assert result.spec["audit"]["references"] == 9
    expect(tab.main.locator(".st-key-verdict")).to_contain_text("Hidden")
    expect(tab.main.locator(".st-key-outcome")).to_contain_text("Not forgotten")
