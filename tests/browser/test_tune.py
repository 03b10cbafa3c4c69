import tomllib

from playwright.sync_api import expect

from tests.support import TOY_STUDY, eventually
from unlearn_core import run
from unlearn_core.store.trials import read_trials


def test_a_study_is_started_stopped_resumed_and_explored(new_tab, store):
    first = run("tune-fashion", {**TOY_STUDY, "tune.trials": 7})
    tab = new_tab("tune")
    tab.sees(f"The choice: trial {first.summary['chosen']['number']}")
    tab.sees("Confirmed, on test")
    expect(tab.chart("study-front")).to_contain_text("Retrained (the target)")
    tab.pick("Settings")
    tab.sees_charts(3)
    tab.pick("History")
    tab.click_in_chart(tab.chart("study-history").locator(".point").last)
    expect(tab.field("Trial")).not_to_have_value(str(first.summary["chosen"]["number"]))
    number = int(tab.field("Trial").input_value())
    with tab.page.expect_download() as download:
        tab.press("Export its spec")
    exported = tomllib.loads(download.value.path().read_text(encoding="utf-8"))
    assert read_trials(store.runs.files(first.id)).trials[number - 1].settings.items() <= exported["method"].items()
    tab.pick("Heatmap")
    expect(tab.chart("study-heatmap").locator(".heatmap-label").first).to_be_attached()
    tab.press("Extend")
    tab.fill("Trials in all", 9)
    tab.press("Run them")
    tab.sees("Chosen after 9 trials")
    tab.sees_status("done")

    tab.unfold("Set up a study")
    tab.fill("Learning rate, from", 1)
    tab.sees("should be less than high")
    tab.fill("Learning rate, from", 0.002)
    tab.fill("Trials", 2000)
    second = tab.launch("Start the study")
    eventually(lambda: store.runs.get(second).summary.get("trials"))
    tab.press("Stop")
    tab.sees("This study was stopped")
    kept = read_trials(store.runs.files(second)).trials
    assert min(trial.settings["learning_rate"] for trial in kept) >= 0.002
    tab.press("Resume")
    eventually(lambda: store.runs.get(second).summary["trials"] > len(kept))
    tab.press("Stop")
    tab.sees_status("cancelled")
    assert read_trials(store.runs.files(second)).trials[: len(kept)] == kept

    tab.launch("Open as a full run")
    tab.sees_heading("Forget")
    tab.sees_status("done")
    tab.sees(f"in study {second}")
