from tests.screens.in_process import under_way
from tests.support import TOY_STUDY, eventually
from unlearn_core.store.trials import read_trials


def test_a_study_is_extended_and_another_is_started_stopped_and_resumed(new_screen, built, store):
    first = built("tune-fashion", {**TOY_STUDY, "tune.trials": 7})
    screen = new_screen("tune")
    screen.sees(f"The choice: trial {first.summary['chosen']['number']}")
    screen.sees("Confirmed, on test")
    screen.unfold("Extend")
    screen.fill("Trials in all", 9)
    screen.press("Run them")
    screen.finish()
    screen.sees("Chosen after 9 trials")

    screen.unfold("Set up a study")
    screen.fill("Learning rate, from", 1)
    screen.sees("should be less than high")
    screen.fill("Learning rate, from", 0.002)
    screen.fill("Trials", 2000)
    second = screen.launch("Start the study")
    with under_way(store, second):
        eventually(lambda: store.runs.get(second).summary.get("trials"))
        screen.press("Stop")
    screen.redraw()
    screen.sees("This study was stopped")
    kept = read_trials(store.runs.files(second)).trials
    assert min(trial.settings["learning_rate"] for trial in kept) >= 0.002
    screen.press("Resume")
    with under_way(store, second):
        eventually(lambda: store.runs.get(second).summary["trials"] > len(kept))
        screen.press("Stop")
    screen.redraw()
    screen.sees_status("cancelled")
    assert read_trials(store.runs.files(second)).trials[: len(kept)] == kept

    screen.launch("Open as a full run")
    screen.sees_heading("Forget")
    screen.finish()
    screen.sees(f"in study {second}")
