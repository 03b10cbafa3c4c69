"""One draft for each kind of work: what is shown is what runs, and nothing typed is lost."""

import random

import numpy as np
import pandas as pd
import pytest

from tests.screens.in_process import carry_out, start_server
from tests.support import FULL, TOY, TOY_HEADS, TOY_STREAM
from unlearn_core.cli.main import main
from unlearn_core.runs.registry import validate
from unlearn_core.spec.fields import field_of, is_percent
from unlearn_core.spec.loading import load_spec, lookup
from unlearn_core.store.housekeeping import clear_uploads
from unlearn_core.store.workspace import StoreWorkspace

K, MASK = "Causal share of the samples", "Causal share of the weights"


def resolved(store, source, overrides=None):
    return validate(load_spec(source, overrides), StoreWorkspace(store)).to_dict()


def launched(screen, label="Launch"):
    run_id = screen.launch(label)
    screen.store.runs.cancel(run_id)
    return screen.store.runs.get(run_id).spec


def classes_on(screen):
    return screen.find("Classes to forget", "multiselect")


def choose_classes(screen, *names):
    classes_on(screen).set_value(list(names))
    screen.redraw()


@pytest.fixture
def table(tmp_path):
    generator, labels = np.random.default_rng(0), np.arange(240) % 4
    features = generator.normal(size=(240, 4)) + 3 * np.eye(4)[labels]
    people = [f"Person {number // 8}" for number in range(240)]
    frame = pd.DataFrame(features, columns=list("wxyz")).assign(label=np.array(list("abcd"))[labels], subject=people)
    frame.to_csv(tmp_path / "four.csv", index=False)
    return tmp_path / "four.csv"


def test_a_draft_on_text_keeps_its_default_method_while_it_names_no_model(new_screen, tmp_path):
    (tmp_path / "kept.txt").write_text("Some words that should stay.")
    screen = new_screen("language")
    screen.unfold("Change the data")
    screen.press("A pasted text")
    screen.fill("Retained text (optional)", tmp_path / "kept.txt")
    screen.fill("Model", "")
    screen.sees("Name a model")
    assert screen.field("Method").value == "auto"


def test_a_change_of_the_default_method_is_listed(new_screen, built):
    built("cupid-fashion", TOY)
    screen = new_screen("setup")
    screen.fill("Architecture", "resnet18")
    screen.unfold("How it is trained")
    screen.fill("Starting weights", "imagenet")
    screen.sees("starting weights imagenet, architecture resnet18, method Auto", screen.app.sidebar)


def test_both_shares_and_the_other_edits_reach_the_run(new_screen, built):
    built("cupid-fashion", TOY)
    screen = new_screen("sharpness")
    screen.fill(K, 10)
    screen.press("Forget with this share")
    screen.visit("Pathways")
    screen.fill(MASK, 30)
    screen.sees("2 changes: k 10 %, mask 30 %", screen.app.sidebar)
    screen.visit("Setup")
    choose_classes(screen, "Bag")
    screen.visit("Forget")
    screen.fill("Learning rate", 0.002)
    screen.visit("Pathways")
    screen.press("Forget with this share")
    spec = launched(screen)
    assert [spec["method"][key] for key in ("causal_share", "mask_share", "learning_rate")] == [0.1, 0.3, 0.002]
    assert spec["forget"]["classes"] == ["Bag"] and "change" not in screen.text(screen.app.sidebar)


def test_the_form_is_the_open_runs_or_says_that_it_is_not(new_screen, built):
    first = built("cupid-fashion", TOY)
    second = built("cupid-fashion", {**TOY, "forget.classes": ["Bag"], "method.name": "head-only"})
    screen = new_screen(f"forget?run={first.id}")
    screen.open(f"forget?run={second.id}")
    assert screen.field("Method").value == "head-only"

    screen.open(f"forget?run={first.id}")
    screen.fill(MASK, 20)
    screen.open(f"forget?run={second.id}")
    screen.sees(f"does not describe run {second.id}")
    assert screen.field(MASK).value == 20
    screen.visit("Home")
    screen.follow("Change the method")
    screen.sees("Forget Bag in")
    assert screen.field("Method").value == "head-only"
    screen.press("Bring back the earlier draft", screen.app.sidebar)
    assert screen.field(MASK).value == 20
    screen.press("Reset", screen.app.sidebar)
    assert launched(screen) == second.spec


def test_uploads_outlast_a_reload_until_a_purge_of_their_people(new_screen, built, store, table, tmp_path):
    built("cupid-fashion", TOY)
    screen = new_screen("setup")
    screen.choose("Data", "My own data")
    screen.upload("data-source", table)
    screen.pick("People")
    (tmp_path / "list.txt").write_text("Person 3\n")
    screen.upload("forget-subjects", tmp_path / "list.txt")
    clear_uploads(store)

    screen = new_screen("setup")
    screen.sees("8 training rows of 1 person")
    screen.visit("Forget")
    screen.choose("Method", "Gradient ascent")
    erased = screen.launch()
    screen.finish()
    screen.visit("Setup")
    [each for each in screen.all("button") if each.label == "Remove"][-1].click()
    screen.redraw()
    screen.fill("People to forget", "person 3\nPerson 9")
    assert "Person 9" in str(store.drafts.all())
    assert main(["purge", erased]) == 0
    assert "Person" not in str(store.drafts.all())


def test_each_visitor_has_a_draft_of_their_own(new_screen, built):
    built("cupid-fashion", TOY)
    codes, screens = start_server(classroom=True), [new_screen("forget"), new_screen("forget")]
    for screen in screens:
        screen.redraw()
        screen.fill("Access code", codes.visitor)
        screen.press("Enter")
    screens[0].fill(MASK, 20)
    screens[1].redraw()
    assert [screen.field(MASK).value for screen in screens] == [20, 50]


def test_a_comparison_on_a_table_has_the_command_lines_rates(new_screen, store, table):
    screen = new_screen("trade_offs")
    screen.visit("Forget")
    screen.visit("Setup")
    screen.choose("Data", "My own data")
    screen.fill("Folder, archive or table", table)
    screen.choose("Architecture", "linear")
    screen.visit("Trade-offs")
    spec = launched(screen, "Compare them")
    given = {"data": {"source": str(table)}, "model": {"architecture": "linear"}, "forget": {"classes": ["a"]}}
    assert spec == resolved(store, "compare-fashion", given)
    assert (
        spec["compare"]["methods"][2]["learning_rate"]
        == 100 * field_of("method.learning_rate", "gradient-ascent").default
    )


def test_a_share_is_in_per_cent_and_a_wrong_one_turns_launch_off(new_screen, built):
    built("cupid-fashion", TOY)
    screen = new_screen("forget")
    screen.fill(MASK, 300)
    screen.sees(f"“{MASK}” should be less than or equal to 100 %, not 300 %.")
    assert all(screen.find("Launch", "button", within=place).disabled for place in (None, screen.app.sidebar))
    screen.fill(MASK, 30)
    assert launched(screen)["method"]["mask_share"] == 0.3


def test_a_message_opens_a_field_of_another_screen(new_screen, built):
    built("cupid-fashion", TOY)
    screen = new_screen("setup")
    screen.unfold("How it is trained")
    screen.fill("Epochs", 0)
    screen.visit("Forget")
    screen.unfold("Open “Epochs (training)”")
    screen.fill("Epochs", 2)
    assert launched(screen)["recipe"]["epochs"] == 2


def test_an_audit_is_a_step_on_its_run(new_screen, built, store):
    quick = built("cupid-fashion", {**FULL, "audit.level": "quick", "method.name": "head-only"})
    whole, weights = built("cupid-fashion", {**FULL, "method.name": "head-only"}), store.runs.files(quick.id).seals
    screen = new_screen(f"audit?run={quick.id}")
    screen.press("Run the full audit")
    screen.sees_status("auditing")
    screen.press("Cancel")
    screen.redraw()
    assert store.runs.get(quick.id) == quick

    screen.press("Run the full audit")
    carry_out(store, store.runs.work()[0].id)
    screen.redraw()
    screen.sees_in("verdict", "Hidden")
    audited, files = store.runs.get(quick.id), store.runs.files(quick.id)
    assert (screen.run_id, sorted(store.runs.ids())) == (quick.id, sorted([quick.id, whole.id]))
    for field in ("spec", "summary", "metrics", "references", "traces"):
        assert getattr(audited, field) == getattr(whole, field)
    files.check_contents()
    assert files.seals["unlearned.safetensors"] == weights["unlearned.safetensors"]
    screen.visit("Setup")
    choose_classes(screen, "Bag")
    screen.visit("Forget")
    assert launched(screen)["audit"]["level"] == "quick"


@pytest.mark.parametrize(
    ("title", "preset", "changes"),
    [
        ("Continual", "continual-fashion", TOY_STREAM),
        ("Source-free", "source-free-fashion", TOY_HEADS["source-free-fashion"]),
        ("Certified", "certified-stream", TOY_HEADS["certified-stream"]),
    ],
)
def test_a_screen_that_is_left_keeps_its_runs_settings(title, preset, changes, new_screen, built):
    own, other = built(preset, changes), built("cupid-fashion", TOY)
    screen = new_screen(f"compare?run={other.id}")
    screen.visit(title)
    screen.sees(own.id)
    screen.unfold("Change the data or the settings")
    assert launched(screen) == own.spec


def test_what_was_only_left_is_kept(new_screen, built):
    other = built("cupid-fashion", {**TOY, "method.name": "head-only"})
    built("cupid-fashion", TOY)
    screen = new_screen("setup")
    for there, back in (("Random samples", "Classes"), ("Chosen samples", "Classes")):
        screen.pick(there)
        screen.pick(back)
    screen.choose("Data", "Fashion, plain")
    screen.choose("Data", "Fashion on coloured")
    assert classes_on(screen).value == ["Sneaker"] and "change" not in screen.text(screen.app.sidebar)

    screen.visit("Multiplier")
    screen.find("Overlay other runs", "multiselect").set_value([other.id])
    screen.redraw()
    new_screen("multiplier").sees(f"Head only · {other.id}")


@pytest.mark.parametrize(
    ("address", "fold", "label", "preset", "inputs"),
    [
        ("forget", None, "Launch", "cupid-fashion", {}),
        ("setup", None, "Train the original", "cupid-fashion", {"kind": "explore"}),
        ("trade_offs", None, "Compare them", "compare-fashion", {}),
        ("tune", "Set up a study", "Start the study", "cupid-fashion", {"kind": "tune"}),
        ("language", "Change the data", "Launch", "saul-biographies", {}),
        ("continual", "Change the data", "Launch", "continual-fashion", {}),
        ("source_free", "Change the data", "Launch", "source-free-fashion", {}),
        ("certified", "Change the data", "Launch", "certified-scaling", {}),
    ],
)
def test_an_untouched_form_launches_what_the_command_line_resolves(
    address, fold, label, preset, inputs, new_screen, store
):
    screen = new_screen(address)
    if fold:
        screen.unfold(fold)
    assert store.drafts.all() == {}
    assert launched(screen, label) == resolved(store, preset, inputs)


def test_an_untouched_comparison_on_text_has_the_drafted_method(new_screen, store):
    screen = new_screen("language")
    screen.unfold("Change the data")
    screen.unfold("Compare several methods")
    titles = screen.find("Methods", "multiselect").value
    own = load_spec("saul-biographies").written()["method"]
    methods = [{"name": "auto"}, own, {"name": "gradient-ascent"}, {"name": "npo"}, {"name": "npo", "controller": True}]
    table = {
        "seeds": 1,
        "terms": ["matched"],
        "methods": [{**each, "called": it} for each, it in zip(methods, titles, strict=True)],
    }
    assert launched(screen, "Compare them") == resolved(
        store, "saul-biographies", {"kind": "compare", "method": {}, "compare": table}
    )


def settings_shown(screen):
    """By key, of every generated field on the screen, folded or not."""
    widgets = [each for each in screen.app.main if "In a spec: `" in getattr(each.proto, "help", "")]
    return {each.help.partition("In a spec: `")[2].partition("`")[0]: each for each in widgets}


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))])
def test_after_random_edits_the_run_is_what_the_screens_showed(seed, new_screen, built, table):
    built("cupid-fashion", TOY)
    generator, screen = random.Random(seed), new_screen("setup")

    def on_setup():
        step = generator.randrange(4)
        if step == 0:
            screen.choose("Architecture", generator.choice(["mlp", "linear"]))
        elif step == 1:
            screen.pick(generator.choice(["Classes", "Random samples"]))
        elif step == 2 and screen.field("Data").value:
            screen.choose("Data", "My own data")
            if "four.csv" not in screen.field("Folder, archive or table").value:
                screen.fill("Folder, archive or table", table)
        else:
            edit("recipe.epochs", "recipe.learning_rate", "seed")

    def on_forget():
        if generator.random() < 0.4:
            screen.choose("Method", generator.choice(["CUPID", "SAUL", "NegGrad+", "Auto"]))
        else:
            edit("method.learning_rate", "method.steps", "method.stop_accuracy", "reference.seeds")

    def edit(*keys):
        fields = settings_shown(screen)
        field = fields[generator.choice([key for key in keys if key in fields])]
        field.set_value(generator.randint(2, 9) if isinstance(field.value, int) else generator.randint(1, 9) / 1000)
        screen.redraw()

    actions = {
        "Setup": on_setup,
        "Forget": on_forget,
        "Sharpness": lambda: screen.fill(K, generator.randint(1, 20)),
        "Pathways": lambda: screen.fill(MASK, generator.randint(1, 99)),
    }
    run_id = screen.run_id
    for _ in range(3):
        for title in generator.choices(list(actions), [3, 3, 1, 1], k=5):
            screen = new_screen(f"?run={run_id}") if generator.random() < 0.2 else screen
            screen.open(f"{title.lower()}?run={run_id}")
            actions[title]()
        shown = {}
        for title, own in (("Setup", {"model.architecture": "Architecture"}), ("Forget", {"method.name": "Method"})):
            screen.visit(title)
            shown |= {key: each.value for key, each in settings_shown(screen).items()}
            shown |= {key: screen.field(label).value for key, label in own.items()}
        spec = launched(screen)
        assert len(shown) > 20
        for key, value in shown.items():
            ran = lookup(spec, key)
            if ran is not None and is_percent(field_of(key, spec["method"]["name"])):
                assert value == pytest.approx(100 * ran), key
            else:
                assert value == ran or value == str(ran or ""), key
