from tests.screens.built import TWO_VARIANTS
from tests.screens.in_process import under_way
from tests.support import eventually


def test_a_stream_that_was_cancelled_is_made_to_forget(new_screen, built, store):
    built("continual-fashion", TWO_VARIANTS)
    screen = new_screen("continual")
    screen.unfold("Change the data or the settings")
    screen.fill("Tasks", 9)
    screen.sees("9 tasks need as many classes")
    screen.fill("Tasks", 2)
    screen.fill("Seeds", 100)
    second = screen.launch()
    with under_way(store, second):
        eventually(lambda: "measures" in store.runs.get(second).summary)
        screen.press("Cancel")
    screen.redraw()
    screen.sees_status("cancelled")

    screen.press("Make it forget")
    screen.sees(f"on top of run {second}, with its er+at+aflc+raer model")
    result, _ = screen.forget()
    screen.visit("Compare")
    screen.sees(f"purged of {result.summary['memory']['purged']} image")
