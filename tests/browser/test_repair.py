from playwright.sync_api import expect

from tests.support import TOY_BACKDOOR


def test_from_a_wrong_prediction_to_a_repaired_model(open_tab, built, store):
    built("suspects-backdoor", TOY_BACKDOOR)
    tab = open_tab("suspects")
    tab.sees("Learn them with the likelier labels")
    tab.pick("What drove a wrong answer?")
    tab.sees("Tick a wrong answer")
    mistakes = tab.main.locator(".st-key-picker-wrong")
    expect(mistakes).to_contain_text("says Bag")
    with tab.redrawing():
        mistakes.get_by_test_id("stCheckbox").locator("label").first.click()
    tab.sees("The training samples, the most suspect first")
    tab.press("Tick these")
    tab.sees("Those that stand out are selected")
    expect(tab.main.locator(".st-key-picker-suspects").get_by_test_id("stImageContainer")).to_have_count(18)
    tab.drag_across("suspects", 0.6, 0.99)
    tab.sees("Clear the selection")

    tab.press("Repair: remove")
    tab.sees_heading("Forget")
    tab.sees("as bad data")
    run_id = tab.launch()
    tab.sees_status("done")
    tab.follow("See the result")
    expect(tab.main.locator(".st-key-verdict")).to_contain_text("Repaired")
    tab.sees("removed as well")
    metrics = store.runs.get(run_id).metrics
    assert (metrics["original"]["triggered_bad_label"] > 0.8, metrics["unlearned"]["triggered_bad_label"] < 0.1) == (
        True,
        True,
    )
