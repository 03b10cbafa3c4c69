import re

from playwright.sync_api import expect

from tests.support import TOY, coloured_classes, write_files
from unlearn_core import run


def test_a_run_outlives_its_tab_and_the_server_and_can_be_cancelled(new_tab, server, store):
    finished = run("cupid-fashion", TOY)
    watcher, tab = new_tab(f"compare?run={finished.id}"), new_tab("forget")
    watcher.sees_heading("Compare")
    tab.choose("Variant", "paper")
    expect(tab.field("Learning rate")).to_have_value("0.00001")
    tab.fill("Learning rate", 0)
    tab.sees("method.learning_rate: should be greater than 0")
    tab.fill("Learning rate", 1e-6)
    tab.unfold("More settings")
    tab.fill("Epochs, at most", 10_000)
    endless = tab.launch()
    tab.sees_charts(2)
    assert store.runs.get(endless).spec["method"]["learning_rate"] == 1e-6

    watcher.visit("Sharpness")
    assert watcher.run_id == finished.id

    for page in (watcher.page, tab.page):
        page.close()
    server.stop()
    server.start()
    tab = new_tab(f"forget?run={endless}")  # a deep link, on a cold server
    tab.sees_status("running")
    expect(tab.page.get_by_test_id("stSidebarNav").get_by_text("Look inside")).to_be_visible()
    tab.sees_charts(2)  # until the page's parts have loaded, the button moves from under the pointer
    tab.press("Cancel")
    tab.sees("This run was cancelled")
    assert store.runs.get(endless).status == "cancelled"


def test_history(new_tab, store):
    first, second = (
        run("cupid-fashion", TOY),
        run("cupid-fashion", {**TOY, "forget.classes": ["Bag"], "reference.seeds": 0}),
    )
    tab = new_tab("runs?run=gone")
    tab.sees("This store has no run gone")
    tab.fill("Search", "forgets sneaker")
    tab.sees("1 of 2 runs")
    tab.press("Rename")
    tab.fill("Name", "forgets sneaker, again")
    tab.sees("forgets sneaker, again")
    tab.main.get_by_role("link", name="Open").click()
    tab.sees_heading("Compare")
    assert tab.run_id == first.id

    tab.visit("Runs")
    tab.press("Repeat with changes")
    tab.sees("Bag in fashion-shortcut")
    tab.visit("Compare")
    tab.sees("Not measured, for want of two or more retrained models")
    tab.visit("Runs")
    tab.press("Delete")
    tab.press("Delete for good")
    tab.sees("1 of 1 runs")
    assert second.id not in [run.id for run in store.runs.newest()]


def test_own_images_whose_names_look_like_markup(new_tab, tmp_path, store):
    name = "![x](y.png) _a_ $b$ `c` &amp; www.d.test"
    folder = write_files(tmp_path / "my images", coloured_classes([name, "plain"], count=20))
    tab = new_tab("setup")
    tab.choose("Data", "My own data")
    tab.fill("Folder, archive or table", tmp_path / "nowhere")
    tab.sees("does not exist")
    tab.fill("Folder, archive or table", f'"{folder}"')
    tab.sees("2 classes; 28 training")
    tab.launch("Train the original")
    tab.sees("of the test data, in run")
    tab.visit("Forget")
    run_id = tab.launch()
    tab.sees_status("done")
    assert store.runs.get(run_id).spec["forget"]["classes"] == [name]
    for title in ("Home", "Setup", "Sharpness", "Forget", "Compare", "Runs"):
        tab.visit(title)
        expect(tab.main).to_contain_text(re.compile("\u2060?".join(map(re.escape, name))))
        expect(tab.page.locator("img[src$='y.png'], a[href*='d.test'], .katex")).to_have_count(0)
