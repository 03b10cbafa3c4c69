import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import validated
from unlearn_core import InputError
from unlearn_core.spec.data import BUILT_IN_SOURCES
from unlearn_core.spec.loading import load_spec, parse_override, presets
from unlearn_core.spec.methods import registered_methods
from unlearn_core.store.home import Store

KEYS = [
    f"{table}.{key}" if isinstance(values, dict) else table
    for table, values in load_spec("cupid-fashion").model_dump().items()
    for key in (values if isinstance(values, dict) else [""])
]
FEW_IMAGES = load_spec("cupid-fashion", {"data.train_per_class": 20}).written()
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)


def check_spec(spec):
    validated(spec, Store(), with_model=True)


@pytest.mark.parametrize("name", presets())
def test_presets_are_valid_and_survive_being_saved(name, tmp_path):
    spec = load_spec(name)
    # The others need a download, and run on toy data in their own tests.
    if spec.data.source in (*BUILT_IN_SOURCES, "biographies") and not spec.text.benchmark:
        check_spec(spec)
    (tmp_path / "saved.toml").write_text(spec.to_toml(), encoding="utf-8")
    assert load_spec(tmp_path / "saved.toml") == spec


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("methd.name", "cupid", "methd: unknown key. Did you mean 'method'?"),
        ("method.name", "cupd", "method.name: there is no method 'cupd'. Did you mean 'cupid'?"),
        ("method.learning_rat", 1, "method.learning_rat: unknown key. Did you mean 'learning_rate'?"),
        ("model.image_size", 32, "Did you mean 'data.image_size'?"),
        ("model.architecture", "resnet-18", "Did you mean 'resnet18'?"),
        ("method.causal_share", 5, "method.causal_share: should be less than or equal to 1, not 5."),
        ("recipe.learning_rate", float("nan"), "recipe.learning_rate: should be a finite number"),
        ("recipe.epochs", True, "recipe.epochs: should be a valid integer"),
        ("recipe.start", "imagenet", "small-cnn has no ImageNet weights"),
        ("device", "cuda0", "Did you mean 'cuda'?"),
        ("seed.value", 1, "'seed' is a value, not a table"),
        ("forget.classes", ["sneakers"], "no class 'sneakers'. Did you mean 'Sneaker'?"),
        ("forget.classes", ["Dress"], "'Dress' is not among data.classes"),
        ("forget.classes", [], "forget.classes: name at least one"),
        ("forget.classes", ["T-shirt/top", "Trouser", "Coat", "Sneaker", "Bag", "Ankle boot"], "names every class"),
        ("forget.groups", ["conflict"], "no group 'conflict'. Did you mean 'conflicting'?"),
        ("forget.fraction", 10, "forget.fraction: should be less than 1"),
        ("forget.within", ["Bag"], "forget.within: narrows"),
        ("model.run", "r0", "model.run: There is no run 'r0'"),
        ("compare.methods", ["saul", "scrubb"], "compare.methods[1].name: there is no method 'scrubb'. Did you mean"),
        ("compare.terms", ["matchd"], "Did you mean 'matched'?"),
        ("data.source", "fashion-shortcuts", "does not exist. Did you mean 'fashion-shortcut'?"),
    ],
)
def test_a_wrong_spec_names_the_key_and_the_remedy(key, value, message):
    with pytest.raises(InputError, match=re.escape(message)):
        check_spec(load_spec("cupid-fashion", {key: value}))


def test_every_problem_is_reported_at_once():
    with pytest.raises(InputError) as caught:
        load_spec("cupid-fashion", {"seed": -1, "recipe.epochs": 0, "method.eta": 0})
    assert [line.partition(":")[0] for line in str(caught.value).splitlines()] == [
        "seed",
        "recipe.epochs",
        "method.eta",
    ]


@pytest.mark.parametrize("key", KEYS)
@given(value=SCALARS | st.lists(SCALARS, max_size=2) | st.dictionaries(st.text(max_size=3), SCALARS, max_size=2))
def test_any_value_is_accepted_or_refused_in_words(key, value):
    base = "cupid-fashion" if key == "language.model" else FEW_IMAGES  # a run on text refuses a number of images
    try:
        check_spec(spec := load_spec(base, {key: value}))
    except InputError as error:
        assert key.partition(".")[0] in str(error) or "forget" in str(error)
    else:
        assert load_spec(spec.to_dict()) == spec


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-4", 1e-4),
        ("true", True),
        ('["a b"]', ["a b"]),
        ("cupid", "cupid"),
        (r"C:\a=b.zip", r"C:\a=b.zip"),
        ("", ""),
    ],
)
def test_a_value_is_toml_or_else_text(text, value):
    assert parse_override(f"a.b={text}") == ("a.b", value)


def test_another_variant_starts_from_its_own_defaults():
    resolved = load_spec("cupid-fashion", {"method.eta": 0.5}).to_dict()
    method = load_spec(resolved, {"method.variant": "paper"}).method
    assert (method.learning_rate, method.epochs, method.stop, method.eta) == (1e-5, 1, "budget", 0.5)


def test_another_method_or_form_of_request_replaces_the_old_one():
    resolved = load_spec("cupid-fashion").to_dict()
    spec = load_spec(resolved, {"method.name": "salun", "method.controller": True, "forget.fraction": 0.1})
    assert (spec.method.label(), spec.method.stop) == ("SalUn (controller)", "settled")
    assert (spec.forget.classes, spec.forget.describe()) == ([], "a random 10%")
    assert load_spec(spec.to_dict(), {"method.controller": False}).method.stop == "forgotten"
    with pytest.raises(InputError, match="give one of them"):
        check_spec(load_spec(resolved, {"forget.fraction": 0.1, "forget.classes": ["Bag"]}))


def test_a_change_that_implies_nothing_keeps_the_users_settings():
    resolved = load_spec("saul-fashion", {"method.stop": "budget"}).to_dict()
    assert load_spec(resolved, {"method.ablation": "no-sharpness"}).method.stop == "budget"


@pytest.mark.parametrize(
    ("preset", "overrides", "remedy"),
    [
        ("cupid-fashion", {"method.name": "salun", "method.target": 3}, "method.controller = true"),
        ("cupid-fashion", {"method.name": "ssd", "method.stop": "budget"}, "method.selection"),
        ("cupid-fashion", {"compare.seeds": 5}, "kind = 'compare'"),
        ("compare-fashion", {"method.name": "ssd"}, "compare.methods"),
    ],
)
def test_a_setting_that_would_do_nothing_or_harm_is_refused(preset, overrides, remedy):
    with pytest.raises(InputError, match=re.escape(remedy)):
        load_spec(preset, overrides)


def test_a_file_from_windows_with_paths_relative_to_itself(tmp_path):
    (tmp_path / "spec.toml").write_bytes(
        '[data]\r\nsource = "my images"\r\n[forget]\r\nclasses = 7'.encode("utf-8-sig")
    )
    spec = load_spec(tmp_path / "spec.toml")
    assert (spec.data.source, spec.forget.classes) == (str(tmp_path.resolve() / "my images"), ["7"])


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"seed = ", "not valid TOML"), ("seed = 1".encode("utf-16"), "UTF-8"), (b"#" * 21_000_000, "too large")],
    ids=["broken", "utf-16", "huge"],
)
def test_unreadable_files(tmp_path, content, words):
    (tmp_path / "spec.toml").write_bytes(content)
    with pytest.raises(InputError, match=words):
        load_spec(tmp_path / "spec.toml")


@pytest.mark.parametrize("settings", registered_methods().values(), ids=registered_methods())
def test_every_setting_has_what_a_form_needs(settings):
    assert all(field.title and field.description for name, field in settings.model_fields.items() if name != "name")


def test_a_presets_data_is_looked_for_in_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wanted = tmp_path.resolve() / "tiny-imagenet-200"
    with pytest.raises(InputError, match=re.escape(f"data.source: {wanted} does not exist. Give the path of your")):
        check_spec(load_spec("continual-tiny-imagenet-200"))


@pytest.mark.parametrize(
    "text",
    ["a = " + "[" * 5000 + "]" * 5000, "a = " + "{a = " * 200 + "1" + "}" * 200, "a" + ".a" * 900 + " = 1"],
    ids=["lists", "tables", "keys"],
)
def test_deep_nesting_is_refused_in_one_line(tmp_path, text):
    (tmp_path / "deep.toml").write_text(text, encoding="utf-8")
    for load in (lambda: load_spec(tmp_path / "deep.toml"), lambda: load_spec({}, dict([parse_override(text)]))):
        with pytest.raises(InputError, match="nested more than 50 deep"):
            load()


@pytest.mark.parametrize(
    ("changes", "method"),
    [
        ({}, "auto"),
        ({"recipe.start": "random"}, "cupid"),
        ({"kind": "explore"}, "cupid"),
        ({"method.name": "saul"}, "saul"),
        ({"model.checkpoint": "mine.pt"}, "auto"),
        ({"model.checkpoint": "mine.pt", "recipe.start": "random", "model.architecture": "small-cnn"}, "cupid"),
        ({"model.checkpoint": "mine.pt", "recipe.start": "random"}, "saul"),
        ({"model.checkpoint": "mine.pt", "recipe.start": "random", "kind": "explore"}, "cupid"),
    ],
)
def test_a_class_of_a_fine_tuned_network_is_forgotten_with_the_retained_data(changes, method):
    fine_tuned = {
        "model": {"architecture": "resnet18"},
        "recipe": {"start": "imagenet"},
        "forget": {"classes": ["Bag"]},
    }
    assert load_spec(fine_tuned, changes).method.name == method


def test_a_setting_of_cupid_names_the_default_method_that_lacks_it():
    spec = {"model": {"architecture": "resnet18", "checkpoint": "mine.pt"}, "forget": {"classes": ["Bag"]}}
    with pytest.raises(InputError, match=r"method\.causal_share: is no setting of saul.*such as cupid"):
        load_spec(spec, {"method.causal_share": 0.3})
