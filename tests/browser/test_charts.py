"""What Plotly draws, and where a click or a drag in it leads."""

import tomllib

import pandas as pd
from playwright.sync_api import expect
from safetensors.numpy import load_file

from tests.support import TOY, TOY_HEADS, TOY_STUDY
from unlearn_core.store.trials import read_trials


def test_from_the_histogram_to_single_weights_and_the_downloads(open_tab, built):
    result = built("cupid-fashion", TOY)
    tab = open_tab("sharpness")
    tab.slide("ArrowRight")
    expect(tab.metric("Causal set")).to_have_text("6")
    tab.toggle("True group")
    tab.sees("Conflicting (10)")
    tab.drag_across("histogram", 0.8, 0.99)
    tab.sees("samples from")
    expect(tab.main.get_by_test_id("stImageCaption").first).to_contain_text("conflicting")
    tab.press("Clear the selection")
    tab.sees("The flattest")
    tab.drag_across("histogram", 0.6, 0.99)
    count = tab.main.get_by_text("samples from").first.inner_text().split()[0]
    tab.press("Forget only these")
    tab.sees(f"Forget {count} sample")
    tab.sees_charts(2)

    tab.visit("Pathways")
    tab.click_in_chart(tab.chart("layers").locator(".trace .point").nth(3))
    tab.sees("By channel, in conv2.weight")
    tab.click_in_chart(tab.chart("channels").locator(".trace .point").nth(5))
    tab.sees("Single weights, in channel 5")
    tab.slide("End")
    tab.sees("144 of its 144 weights")
    tab.toggle("Movement")
    tab.sees("Mean absolute change")

    tab.visit("Compare")
    tab.sees_charts(3)
    assert load_file(tab.download("Unlearned weights"))["output.weight"].shape == (3, 64)
    assert tomllib.loads(tab.download("Spec").read_text(encoding="utf-8")) == result.spec


def test_landscapes_and_attributions(open_tab, built, store):
    omega = store.runs.files(built("cupid-fashion", TOY).id).read_table("samples")["sharpness"]
    tab = open_tab("landscape")
    tab.sees("25 × 25 points")
    tab.sees("A barrier between separately trained networks is normal")
    expect(tab.chart("landscape").locator(".contour")).to_have_count(2)
    tab.sees("The unlearning's path")
    tab.pick("3D")
    expect(tab.chart("landscape").locator(".gl-container > div")).to_have_count(2)
    tab.pick("Slices")
    for view, words in {"Random": "Li et al.", "Causal": "CUPID's first step", "Hessian": "eigenvalues of"}.items():
        tab.pick(view)
        tab.sees(words)
        tab.sees("25 points")

    tab.visit("Sharpness")
    tab.press("See a sharp and a flat sample's landscape")
    tab.sees(f"Sharp sample, ω = {omega.max():.1e}")
    tab.sees(f"Flat sample, ω = {omega.min():.1e}")

    tab.visit("Attribution")
    for method, words in {"Integrated": "add up to", "Grad-CAM": "keeps its sign", "Occlusion": "patch"}.items():
        if method != "Integrated":  # which the screen starts with
            tab.pick(method)
        tab.sees(words)
        tab.sees_charts(2)
    expect(tab.chart("sheet").get_by_text("says ")).to_have_count(24)


def test_from_a_point_on_the_front_to_its_run_and_back(open_tab, built, store):
    methods = ["gradient-ascent", "ssd", "head-only"]
    comparison = built("compare-fashion", {**TOY, "compare.methods": methods, "compare.seeds": 1}).id
    tab = open_tab("trade_offs")
    assert set(pd.read_csv(tab.download("CSV"))["name"].dropna()) == set(methods)
    tab.choose("Across", "Seconds")
    expect(tab.chart("front").locator(".xtitle")).to_have_text("Seconds")
    tab.choose("Across", "Accuracy on forgotten data")
    expect(tab.chart("front").locator(".xtitle")).to_have_text("Accuracy on forgotten data")

    chart = tab.chart("front")
    number = chart.evaluate("chart => chart.data.findIndex(trace => trace.name == 'Pareto front')")
    target = chart.evaluate("(chart, number) => chart.data[number].customdata.at(-1)[0]", number)
    tab.click_in_chart(chart.locator(".scatterlayer .trace").nth(number).locator(".point").last)
    if tab.run_id == comparison:  # several runs end at that place
        with tab.redrawing():
            tab.main.locator(f"a[href*='{target}']").first.click()
    tab.sees_heading("Compare")
    assert tab.run_id == target
    assert store.runs.get(target).parent == comparison
    tab.follow("Back to the comparison")
    tab.sees("Pareto front")
    assert tab.run_id == comparison


def test_a_study_is_explored_and_a_clicked_trial_exported(open_tab, built, store):
    study = built("tune-fashion", {**TOY_STUDY, "tune.trials": 7})
    tab = open_tab("tune")
    expect(tab.chart("study-front")).to_contain_text("Retrained (the target)")
    tab.pick("Settings")
    tab.sees_charts(3)
    tab.pick("History")
    tab.click_in_chart(tab.chart("study-history").locator(".point").last)
    expect(tab.field("Trial")).not_to_have_value(str(study.summary["chosen"]["number"]))
    number = int(tab.field("Trial").input_value())
    exported = tomllib.loads(tab.download("Export its spec").read_text(encoding="utf-8"))
    assert read_trials(store.runs.files(study.id)).trials[number - 1].settings.items() <= exported["method"].items()
    tab.pick("Heatmap")
    expect(tab.chart("study-heatmap").locator(".heatmap-label").first).to_be_attached()


def test_a_heads_hessians_are_heatmaps(open_tab, built):
    built("source-free-fashion", TOY_HEADS["source-free-fashion"])
    tab = open_tab("source_free")
    tab.pick("Hessians")
    expect(tab.main.locator(".hm")).to_have_count(4)
