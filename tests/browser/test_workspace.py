"""The draft across a restart, and the screens for exploring: one sample, the replay, and runs side by side."""

from playwright.sync_api import expect

from tests.support import TOY

MASK = "Causal share of the weights"


def test_a_draft_outlasts_a_restart_and_a_wrong_share_turns_launch_off(tab, own_server, built, store):
    built("cupid-fashion", TOY)
    own_server.start()
    tab.load(own_server, "forget")
    tab.fill(MASK, 300)
    for button in tab.page.get_by_role("button", name="Launch").all():
        expect(button).to_be_disabled()
    tab.fill(MASK, 30)
    tab.leave()
    own_server.stop()
    own_server.start()
    tab.load(own_server, "sharpness")
    tab.slide("ArrowRight")
    expect(tab.sidebar).to_contain_text("2 changes: mask 30 %, k 6 %")
    method = store.runs.get(tab.launch()).spec["method"]
    assert (method["causal_share"], method["mask_share"]) == (0.06, 0.3)


def test_a_run_is_replayed_and_a_sample_followed(open_tab, built, store):
    result = built("cupid-fashion", TOY)
    replay = store.runs.files(result.id).read_table("replay").query("forgotten")
    right = (replay["predicted"] == result.provenance["classes"].index("Sneaker")).groupby(replay["step"]).sum()
    tab = open_tab("replay")
    tab.sees(f"Forgotten samples: {right.iloc[0]} of 16 right")
    tab.slide("End")
    tab.sees(f"Forgotten samples: {right.iloc[-1]} of 16 right")
    assert right.iloc[0] > right.iloc[-1]
    place = tab.chart("landscape").evaluate("chart => chart.data.at(-1).x[0]")
    assert abs(place - 1) < 1e-6

    with tab.redrawing():
        box = tab.main.get_by_test_id("stImageContainer").nth(13).bounding_box()
        tab.page.mouse.click(box["x"] + 10, box["y"] + 10)
    for words in ("Its sharpness is", "Attack score", "Retrained"):
        expect(tab.dialog).to_contain_text(words)
    expect(tab.dialog.locator(".hm")).to_have_count(3)


def test_runs_are_ticked_and_set_side_by_side(open_tab, built, store):
    runs = [built("cupid-fashion", {**TOY, **more}) for more in ({}, {"method.name": "head-only"})]
    first, second = (store.runs.files(run.id).read_table("sample_predictions") for run in runs)
    count = runs[0].summary["forget_samples"]
    apart = (first["predicted"] != second["predicted"])[count:]
    tab = open_tab("runs")
    for run in runs:
        with tab.redrawing():
            tab.main.locator(f".st-key-row-{run.id}").get_by_text("Side by side").click()
    tab.follow("side by side")
    expect(tab.main.get_by_test_id("stTable").locator("tbody tr")).to_have_text(["MethodCUPIDHead only"])
    tab.sees(f"On {apart.sum()} of {len(apart)} test samples")
    tab.sees_charts(2)
