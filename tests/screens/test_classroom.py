import re

import pytest

from tests.screens.in_process import SCREENS, carry_out, start_server, under_way
from tests.support import ENDLESS, TOY, coloured_classes, eventually, submit, toy_spec, write_files
from unlearn_core import run


@pytest.fixture
def person(new_screen):
    def arrive(code, address):
        screen = new_screen(address)
        screen.sees("Enter the access code")
        screen.fill("Access code", code)
        screen.press("Enter")
        return screen

    return arrive


def buttons(screen, pattern):
    return [each for each in screen.all("button", "download_button") if re.search(pattern, each.label)]


def test_a_visitor_has_built_in_data_and_their_own_runs(person, built, store, tmp_path):
    codes = start_server(classroom=True)
    folder = write_files(tmp_path / "private-photos", coloured_classes(["secret", "other"]))
    private = run("cupid-fashion", {"data.source": str(folder), "forget.classes": ["secret"], "reference.seeds": 0})
    public, endless = built("cupid-fashion", TOY), submit(store, toy_spec(ENDLESS))

    screen = person(codes.visitor, f"compare?run={private.id}")
    screen.sees("This store has no run")
    screen.open(f"?run={public.id}")
    for title, page in SCREENS.items():
        if page.is_for_visitors and title not in ("Landscape", "Attribution", "Replay"):
            screen.visit(title)
            everything = list(screen.app.main)  # with what is folded away
            assert not [each for each in everything if each.type == "file_uploader"]
            assert not [each for each in everything if each.type == "text_input" and "path" in each.placeholder]
            assert not buttons(screen, "(Unlearned|Its) weights|Download about")
            sent = "".join(str(each.proto) for each in everything).replace("\\", "")
            assert not re.search(f"secret|private-photos|{re.escape(tmp_path.name)}", sent), title
    screen.visit("Runs")
    screen.sees("2 of 2 runs")
    assert not buttons(screen, "Rename|Delete|Cancel")
    for page in (page for page in SCREENS.values() if not page.is_for_visitors):
        screen.open(page.name)
        screen.sees("this screen is the lecturer's")

    screen.open(f"forget?run={public.id}")
    other = person(codes.visitor, f"forget?run={public.id}")
    for each in (screen, other):
        each.fill("Causal share of the samples", 20)
    shared = screen.launch()
    screen.sees("Waiting behind 1 other run")
    assert other.launch() == shared
    screen.fill("Causal share of the samples", 30)
    own = screen.launch()
    screen.fill("Causal share of the samples", 40)
    screen.press("Launch")
    screen.sees("which is a visitor's share")

    screen.visit("Runs")
    other.visit("Runs")
    other.toggle("Include other people's runs")
    other.sees("4 of 4 runs")
    assert [len(buttons(each, "Cancel")) for each in (screen, other)] == [1, 0]
    screen.press("Cancel")
    assert [store.runs.get(each).status for each in (own, shared)] == ["cancelled", "queued"]

    lecturer = person(codes.owner, f"forget?run={endless}")
    with under_way(store, endless):
        eventually(lambda: store.runs.get(endless).progress)
        lecturer.redraw()
        lecturer.sees("Pause the charts")
        lecturer.press("Cancel")
    lecturer.redraw()
    lecturer.sees("This run was cancelled")
    lecturer.visit("Runs")
    lecturer.sees("CUPID forgets secret")
    carry_out(store, shared)
    other.redraw()
    other.sees_status("done")


def test_a_code_outside_a_classroom_gives_the_whole_app(person, monkeypatch):
    monkeypatch.setenv("UNLEARN_LAB_CODE", "just-for-me")
    start_server(classroom=False)
    person("just-for-me", "ledger").sees("There is no ledger yet")
