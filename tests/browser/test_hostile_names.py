"""Names that a page, a chart or a spreadsheet could take for markup or a formula."""

import csv
import io
import re

import pytest
from playwright.sync_api import expect

from tests.support import FULL, TOY_STREAM, TOY_STUDY, coloured_classes, write_files
from unlearn_core import create_ledger, run

NAMES = ["<img src=x onerror=alert(1)>", "![a](b)", "=1+1"]
# What any of them would turn into.
MARKUP = "img[src='x'], img[src='b'], img[alt='a'], [onerror], a[href='b']"
_CHARTS_ARE_DRAWN = """() => [...document.querySelectorAll("[data-testid=stPlotlyChart]")]
    .every(chart => !chart.checkVisibility() || chart.querySelector(".main-svg"))"""


@pytest.fixture
def data(tmp_path):
    """They name the classes, the groups and the people."""
    images = coloured_classes(["p", "q", "r"], 40)
    table = io.StringIO()
    rows = [
        [path, NAMES["pqr".index(path[0])], NAMES[number % 2], f"{NAMES[number % 3]} {number % 20}"]
        for number, path in enumerate(images)
    ]
    csv.writer(table).writerows([["path", "label", "group", "subject"], *rows])
    folder = write_files(tmp_path / "![a](b)", {**images, "table.csv": table.getvalue().encode()})
    return {"data.source": str(folder), "data.classes": NAMES, "data.image_size": 8, "data.train_per_class": None}


@pytest.fixture
def alerts(tab):
    said = []

    def note(dialog):
        said.append(dialog.message)
        dialog.dismiss()

    tab.page.on("dialog", note)
    yield said
    tab.page.remove_listener("dialog", note)


def is_text(tab, *expected):
    tab.page.wait_for_function(_CHARTS_ARE_DRAWN)
    expect(tab.page.locator(MARKUP)).to_have_count(0)
    for name in expected:
        expect(tab.page.locator("body")).to_contain_text(re.compile("\u2060?".join(map(re.escape, name))))


def every_view(tab, *views):
    for view in views:
        tab.pick(view)
        is_text(tab)


@pytest.mark.slow(in_ci=True)
def test_they_stay_text_on_every_screen_of_a_classifier(open_tab, data, store, alerts):
    request = {**FULL, **data, "audit.references": 3, "forget.classes": NAMES[1]}
    result = run("cupid-fashion", request)
    store.runs.rename(result.id, " ".join(NAMES))
    tab = open_tab()
    is_text(tab, *NAMES)
    for title in ("Setup", "Forget", "Multiplier", "Sharpness", "Pathways", "Compare", "Runs"):
        tab.visit(title)
        is_text(tab, *NAMES)
    for dialog in ("Rename", "Delete"):
        tab.press(dialog)
        is_text(tab)
        tab.close_dialog()

    tab.visit("Compare")
    for name in NAMES:
        expect(tab.chart("classes").locator(".xtick")).to_contain_text([name])
    tab.point_at(tab.chart("classes").locator(".trace .point").first)
    expect(tab.chart("classes").locator(".hoverlayer")).to_contain_text(re.compile("|".join(map(re.escape, NAMES))))
    tab.visit("Audit")
    every_view(tab, "Membership", "Relearning", "Representations", "Robustness")
    for title, chart in (("Attribution", "sheet"), ("Landscape", "landscape")):
        tab.link_to(title).click()  # without waiting for all of it to be worked out
        expect(tab.chart(chart)).to_be_visible()
        expect(tab.page.locator(MARKUP)).to_have_count(0)

    tab.visit("Compare")
    report = tab.download_report().read_text(encoding="utf-8")
    tab.leave()
    tab.page.set_content(report)
    expect(tab.page.locator(".xtick", has_text=NAMES[0]).first).to_be_attached()
    expect(tab.page.locator(MARKUP)).to_have_count(0)
    assert alerts == []


@pytest.mark.slow(in_ci=True)
def test_they_stay_text_on_the_screens_of_the_other_kinds(open_tab, data):
    methods = [{"name": "none", "called": name} for name in NAMES]
    asked = {**TOY_STUDY, **data, "forget.classes": NAMES[:1]}
    classifier = {key: value for key, value in asked.items() if not key.startswith(("tune", "method"))}
    head = {**data, "head.dimension": 8}
    screens = {
        "trade_offs": ("compare-fashion", {**classifier, "compare": {"methods": methods, "seeds": 1, "terms": "own"}}),
        "tune": ("tune-fashion", {**asked, "tune.trials": 2, "tune.confirm": 0}),
        "continual": ("continual-fashion", {**TOY_STREAM, **data, "continual.tasks": 3}),
        "source_free": (
            "source-free-fashion",
            {**head, "forget.classes": NAMES[:1], "source_free": {"splits": 1, "sweeps": False}},
        ),
        "certified": ("certified-stream", {**head, "stream.requests": 2}),
    }
    views = {"continual": ("AFLC and RAER", "Attacks", "Tables"), "tune": ("History", "Trials")}
    for address, (preset, changes) in screens.items():
        tab = open_tab(f"{address}?run={run(preset, changes).id}")
        expect(tab.main.locator(".js-plotly-plot").first).to_be_visible()
        is_text(tab, NAMES[1])
        every_view(tab, *views.get(address, ()))
        if address == "trade_offs":
            is_text(tab, *NAMES)
            lines = tab.download("CSV").read_text(encoding="utf-8-sig").splitlines()
            cells = [cell for row in csv.reader(lines) for cell in row]
            assert [cell for cell in cells if "=1+1" in cell and not cell.startswith("=")]
            assert not [cell for cell in cells if cell.startswith("=")]


def test_they_stay_text_on_the_ledgers_screen(open_tab, data):
    create_ledger("names", data["data.source"], {"data.image_size": 8, "head.dimension": 8})
    tab, people = open_tab("ledger"), [f"{name} {number}" for number, name in enumerate(NAMES)]
    for typed in (NAMES, people):  # unknown, and then known
        tab.main.get_by_label("Ids or people to delete").fill("\n".join(typed))
        tab.press("Find the rows")
        expect(tab.dialog).to_contain_text("never had" if typed is NAMES else "3 people")
        is_text(tab, NAMES[0])
        if typed is NAMES:
            tab.close_dialog()
    tab.press("Delete for good")
    tab.sees("was asked for 3 people")
    is_text(tab, *people)


@pytest.mark.slow(in_ci=True)
def test_a_folder_named_like_markup_is_a_class_and_stays_text(open_tab, tmp_path, store):
    name = "![x](y.png) _a_ $b$ `c` &amp; www.d.test"
    folder = write_files(tmp_path / "my images", coloured_classes([name, "plain"], count=20))
    tab = open_tab("setup")
    tab.choose("Data", "My own data")
    tab.fill("Folder, archive or table", folder)
    tab.unfold("Classes, splits and size")
    tab.fill("Image size", 8)
    assert tab.forget(store).spec["forget"]["classes"] == [name]
    for title in ("Home", "Setup", "Sharpness", "Forget", "Compare", "Runs"):
        tab.visit(title)
        expect(tab.main).to_contain_text(re.compile("\u2060?".join(map(re.escape, name))))
        expect(tab.page.locator("img[src$='y.png'], a[href*='d.test'], .katex")).to_have_count(0)
