from playwright.sync_api import expect

from tests.support import FULL


def test_from_a_lowered_bias_to_its_verdict_and_its_report_offline(open_tab, built, browser, tmp_path, store):
    built("cupid-fashion", {**FULL, "audit.level": "quick", "method.name": "head-only"})
    tab = open_tab("compare")
    tab.follow("Get a verdict")
    tab.sees_heading("Audit")
    tab.sees("Found at 10% false alarms")
    tab.drag_across("scores", 0.05, 0.95)
    tab.sees("Scores from")
    expect(tab.main.get_by_test_id("stImageContainer")).to_have_count(20)

    tab.sees("Estimated cost")
    run_id = tab.run_id
    tab.press("Run the full audit")
    tab.sees_status("done")
    tab.sees_heading("Audit")
    expect(tab.main.locator(".st-key-verdict")).to_contain_text("Hidden")
    tab.sees("CKA gap")
    tab.sees_charts(1)
    for view, words, charts in [
        ("Relearning", "from retained data alone", 2),
        ("Representations", "A linear probe", 3),
        ("t-SNE", "by t-SNE", 3),
        ("Robustness", "On other backgrounds", 2),
    ]:
        tab.pick(view)
        tab.sees(words)
        tab.sees_charts(charts)

    tab.visit("Compare")
    expect(tab.main.locator(".st-key-verdict")).to_contain_text("tell it from 6 retrained models")
    path = tmp_path / "report.html"
    path.write_bytes(tab.download_report().read_bytes())

    offline, requests, errors = browser.new_context(offline=True), [], []
    page = offline.new_page()
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", errors.append)
    page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
    page.goto(path.as_uri(), timeout=240_000)
    expect(page.locator("#verdict")).to_contain_text(store.runs.get(run_id).summary["evidence"][1])
    expect(page.locator(".js-plotly-plot .cartesianlayer")).to_have_count(17)
    assert (requests, errors) == ([path.as_uri()], [])
    offline.close()


def test_an_inconclusive_verdict_offers_what_would_settle_it(open_tab, built, store):
    """AppTest cannot open a popover that is drawn only once it is open."""
    built("cupid-fashion", {**FULL, "reference.seeds": 0, "method.name": "head-only"})
    tab = open_tab("compare")
    tab.press("Settle it with 9 retrained models")
    expect(tab.page.get_by_text("Estimated cost")).to_be_visible()
    tab.press("Run the full audit")
    expect(tab.main.locator(".st-key-verdict")).to_contain_text("tell it from 9 retrained models")
    assert store.runs.get(tab.run_id).spec["audit"]["references"] == 9
    expect(tab.main.locator(".st-key-verdict")).to_contain_text("Hidden")
    expect(tab.main.locator(".st-key-outcome")).to_contain_text("Not forgotten")
