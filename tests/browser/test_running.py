"""Runs under way in the real worker, and screens that follow them by themselves."""

import re

import pytest
from playwright.sync_api import expect

from tests.screens.built import TWO_VARIANTS
from tests.support import TOY, eventually

# Over three seconds, in which the chart is drawn again.
_BLANK_FRAMES = """() => new Promise(done => {
    let blank = 0, end = performance.now() + 3000;
    (function look() {
        blank += !document.querySelector(".st-key-multiplier .scatterlayer .trace");
        performance.now() < end ? requestAnimationFrame(look) : done(blank);
    })();
})"""


def drawn_lengths(tab, name):
    """Waits for Plotly, which draws a live chart anew each time."""
    script = "(chart, name) => chart._fullData?.filter(trace => trace.name.includes(name)).map(t => t.y.length)"
    return eventually(lambda: tab.chart("multiplier").evaluate(script, name))


@pytest.mark.slow(in_ci=True)
def test_a_run_outlives_its_tab_and_the_server_and_can_be_cancelled(open_tab, server, built, store):
    finished = built("cupid-fashion", {**TOY, "method.variant": "paper"})
    tab = open_tab("forget")
    watcher = tab.another().load(server, f"glossary?run={finished.id}")
    watcher.visit("Runs")
    tab.fill("Learning rate", 1e-6)
    tab.unfold("More settings")
    tab.fill("Epochs, at most", 10_000)
    endless = tab.launch()
    tab.sees_charts(2)
    assert store.runs.get(endless).spec["method"]["learning_rate"] == 1e-6

    watcher.visit("Sharpness")
    assert watcher.run_id == finished.id

    watcher.page.close()
    tab.leave()
    server.stop()
    server.start()
    tab = open_tab(f"forget?run={endless}")  # a deep link, on a cold server
    tab.sees_status("running")
    expect(tab.page.get_by_test_id("stSidebarNav").get_by_text("Look inside")).to_be_visible()
    tab.sees_charts(2)
    tab.press("Cancel")
    tab.sees("This run was cancelled")
    assert store.runs.get(endless).status == "cancelled"


def test_a_multiplier_trace_grows_through_a_reload_and_takes_an_overlay(open_tab, built):
    settled = built("saul-fashion", {**TOY, "method.learning_rate": 2e-3})
    tab = open_tab("multiplier")
    tab.sees("λ ends at 0")
    tab.sees("Forgetting is off")
    tab.press("Add it without the controller")
    eventually(lambda: drawn_lengths(tab, "fixed-multiplier") == [len(settled.traces["step"])] * 3)
    assert tab.run_id == settled.id

    tab.visit("Forget")
    tab.choose("Stop when", "budget")
    tab.unfold("More settings")
    tab.fill("Steps, at most", 100_000)
    endless = tab.launch()
    tab.visit("Multiplier")
    tab.reload()
    assert tab.run_id == endless
    tab.sees("Multiplier λ")
    tab.sees("Target α = 6.21")
    first = drawn_lengths(tab, "This run")[1]
    eventually(lambda: drawn_lengths(tab, "This run")[1] > first)
    assert tab.page.evaluate(_BLANK_FRAMES) == 0
    tab.press("Cancel")
    tab.sees_status("cancelled")


@pytest.mark.slow(in_ci=True)
def test_a_stream_is_explored_and_another_is_watched(open_tab, built):
    both = built("continual-fashion", TWO_VARIANTS).summary["variants"]["er+at+aflc+raer"]
    tab = open_tab("continual")
    expect(tab.chart("matrix").locator(".heatmap-label").last).to_have_text(f"{100 * both['last_task']:.0f}")
    expect(tab.chart("Side-by-side")).to_contain_text(f"{100 * both['class_attacked']:.1f}")
    tab.sees("AFLC and RAER on er+at")
    tab.pick("AFLC and RAER")
    tab.sees("threshold 2")
    expect(tab.chart("kept")).to_contain_text("Refused")
    tab.sees_charts(4)
    tab.pick("Attacks")
    expect(tab.chart("attacked")).to_contain_text("✓")
    expect(tab.chart("Gradients-against-memory-size")).to_contain_text("Memory size")
    tab.toggle("ℓ2")
    tab.sees("Radius ε in ℓ2")
    tab.pick("Tables")
    tab.sees("joint+at (baseline)")

    tab.unfold("Change the data or the settings")
    tab.fill("Seeds", 100)
    tab.pick("Accuracy")
    tab.launch()
    for seed in (r"\d", r"[4-9]|seed \d\d"):
        expect(tab.main.get_by_test_id("stCaptionContainer").filter(has_text="Learning:")).to_contain_text(
            re.compile(f"seed {seed}")
        )
    tab.press("Cancel")
    tab.sees_status("cancelled")
