from tests.screens.driver import as_read
from tests.support import TOY, write_files
from unlearn_core import run
from unlearn_core.spec.plugin_loading import load_plugins


def test_the_ticked_methods_are_compared(new_screen, built, store):
    built("cupid-fashion", TOY)
    screen = new_screen("trade_offs")
    for label in ("CUPID", "SAUL †", "NegGrad+ †", "SalUn †", "DELETE", "SSD †"):
        screen.toggle(label)
    screen.fill("Seeds", 1)
    comparison = screen.launch("Compare them")
    screen.finish()
    (table,) = screen.all("table")
    rows = [as_read(row).partition(" (")[0] for row in table.value["Method"]]
    assert [row for row in rows if row != "Original"] == ["Retrained", "Gradient ascent", "SSD †", "Head only"]
    names = {child.spec["method"]["name"] for child in store.runs.children(comparison)}
    assert names == {"gradient-ascent", "ssd", "head-only"}


def test_a_controller_is_offered_to_a_run_without_a_multiplier(new_screen, built, store):
    built("cupid-fashion", {**TOY, "method.name": "neggrad-plus", "method.steps": 5})
    screen = new_screen("multiplier")
    screen.sees("This run has no multiplier")
    screen.visit("Forget")
    screen.toggle("Controller")
    assert screen.field("Stop when").value == "settled"
    screen.choose("Method", "SAUL")
    screen.choose("Stop when", "budget")
    screen.unfold("More settings")
    screen.fill("Steps, at most", 100_000)
    method = store.runs.get(screen.launch()).spec["method"]
    assert (method["name"], method["stop"], method["steps"]) == ("saul", "budget", 100_000)


def test_a_variant_brings_its_settings_and_a_wrong_one_is_named(new_screen, built, store):
    built("cupid-fashion", TOY)
    screen = new_screen("forget")
    screen.choose("Variant", "paper")
    assert screen.field("Learning rate").value == 1e-5
    screen.fill("Learning rate", 0)
    screen.sees("“Learning rate” should be greater than 0")
    screen.fill("Learning rate", 1e-6)
    screen.unfold("More settings")
    screen.fill("Epochs, at most", 10_000)
    method = store.runs.get(screen.launch()).spec["method"]
    assert (method["learning_rate"], method["epochs"]) == (1e-6, 10_000)


def test_a_further_request_by_samples(new_screen, built):
    first = built("cupid-fashion", {**TOY, "method.name": "head-only"})
    screen = new_screen("pathways")
    screen.sees("Mean absolute change")
    screen.visit("Sharpness")
    screen.sees("does not measure sharpness")
    screen.visit("Compare")
    screen.press("Forget more from this model")
    screen.sees(f"on top of run {first.id}")
    screen.pick("Random samples")
    screen.visit("Forget")
    screen.sees("head-only needs a request for whole classes")
    screen.choose("Method", "Gradient ascent")
    screen.launch()
    assert screen.finish().summary["forget_samples"] == 20
    screen.visit("Compare")
    screen.sees("On what was forgotten before")


def test_a_plug_ins_comparison_opens_without_the_plug_in(new_screen, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    code += "from unlearn_core import method\nmethod('idle')(lambda model, forget: 0)"
    path = write_files(tmp_path, {"mine.py": code.encode()}) / "mine.py"
    compared = {"compare.methods": ["idle"], "compare.seeds": 1, "compare.terms": "own"}
    result = run("compare-fashion", {**TOY, **compared}, plugins=[path])
    load_plugins([])
    (tmp_path / "ran").unlink()
    screen = new_screen(f"trade_offs?run={result.id}")
    screen.sees_charts(1)
    screen.pick("UA, RA, TA and MIA")
    screen.sees("UA is the error")
    screen = new_screen(f"forget?run={result.summary['runs'][0]}")
    screen.sees("To run idle again")
    screen.visit("Compare")
    assert not (tmp_path / "ran").exists()
