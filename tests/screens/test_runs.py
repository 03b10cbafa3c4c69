from tests.support import TOY


def test_history(new_screen, built, store):
    first = built("cupid-fashion", TOY)
    second = built("cupid-fashion", {**TOY, "forget.classes": ["Bag"], "reference.seeds": 0})
    screen = new_screen("runs?run=gone")
    screen.sees("This store has no run gone")
    screen.fill("Search", "forgets sneaker")
    screen.sees("1 of 2 runs")
    screen.press("Rename")
    screen.fill("Name", "forgets sneaker, again")
    screen.press("Save")
    screen.sees("forgets sneaker, again")
    screen.follow("Open")
    screen.sees_heading("Compare")
    assert screen.run_id == first.id

    screen.visit("Runs")
    screen.press("Repeat with changes")
    screen.sees("Bag in fashion-shortcut")
    screen.visit("Compare")
    screen.sees("Not measured, for want of two or more retrained models")
    screen.visit("Runs")
    screen.press("Delete")
    screen.press("Delete for good")
    screen.sees("1 of 1 runs")
    assert second.id not in [run.id for run in store.runs.newest()]
