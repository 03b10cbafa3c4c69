import re
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import METHODS, TOY, validated
from unlearn_core import InputError
from unlearn_core.runs.tune.planning import fixed_trials
from unlearn_core.spec.loading import load_spec
from unlearn_core.spec.methods import methods_for
from unlearn_core.spec.tuning.space import hyperparameters_of, settled_space, with_settings
from unlearn_core.spec.tuning.table import Range, Requirement, TuneSpec


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("forget_accuracy <= 0.02", ("forget_accuracy", True, None, 1, 0.02)),
        (" forget_accuracy≤2 %", ("forget_accuracy", True, None, 1, 0.02)),
        ("a >= retrained − 2%", ("a", False, "retrained", 1, -0.02)),
        ("a > original", ("a", False, "original", 1, 0)),
        ("seconds <= retrained * .25", ("seconds", True, "retrained", 0.25, 0)),
        ("a<=original+1e-3", ("a", True, "original", 1, 0.001)),
    ],
)
def test_requirements_as_people_write_them(text, expected):
    found = Requirement.parse(text)
    assert found == expected == Requirement.parse(found.text())


@given(
    st.lists(st.sampled_from(["a", "<=", ">", "retrained", "-", "*", "%", "1", ".", "e999", " ", "(", "٣"])).map(
        "".join
    )
)
def test_any_other_requirement_is_refused_by_name(text):
    try:
        assert Requirement.parse(Requirement.parse(text).text()).key
    except InputError as error:
        assert "tune.require" in str(error)


@pytest.mark.parametrize("name", [*METHODS, *(name for name in methods_for("text") if name not in METHODS)])
def test_every_methods_usual_space_holds_its_defaults_and_only_valid_values(name):
    subject = load_spec("cupid-fashion" if name in METHODS else "saul-biographies", {"method.name": name})
    hyperparameters = hyperparameters_of(subject)
    if not any(hyperparameter.is_usual for hyperparameter in hyperparameters.values()):
        with pytest.raises(InputError, match="no setting that is usually tuned"):
            settled_space(TuneSpec(), subject)
        return
    for key, each in settled_space(TuneSpec(), subject).items():
        assert each.low <= hyperparameters[key].value <= each.high
        for end in (each.low, each.high):
            assert getattr(with_settings(subject, {key: end}).method, key) == end


def test_the_space_leaves_out_what_does_not_act_and_can_be_narrowed():
    def space(method, given=()):
        return settled_space(TuneSpec.parse({"space": given}), load_spec("cupid-fashion", {"method": method}))

    assert set(space({"name": "neggrad-plus"})) == {"learning_rate", "retain_weight", "stop_accuracy"}
    assert "multiplier_rate" in space({"name": "neggrad-plus", "controller": True})
    assert space({}, {"learning_rate": {"high": 2e-4}, "partition": {}, "batch_size": {}, "eta": 0.1}) == {
        "learning_rate": Range(low=1e-5, high=2e-4, log=True),
        "partition": ["top", "knee"],
        "batch_size": Range(low=16, high=256, log=True),
        "eta": [0.1],
    }


def test_a_trial_without_the_controller_drops_its_settings():
    subject = load_spec("cupid-fashion", {"method.name": "salun"})
    rates = [with_settings(subject, {"controller": it, "multiplier_rate": 0.7}).method for it in (True, False)]
    assert [each.multiplier_rate for each in rates] == [0.7, 0.1]


def test_a_grid_shares_its_trials_among_its_ranges(store):
    def grid(space, trials):
        return fixed_trials(
            validated(
                load_spec("tune-fashion", {**TOY, "tune.search": "grid", "tune.space": space, "tune.trials": trials}),
                store,
            )
        )

    assert [each["learning_rate"] for each in grid(["learning_rate"], 3)] == [2e-5, 2e-4, 2e-3]
    assert len(grid(["learning_rate", "batch_size"], 30)) == 25
    assert len(grid({"learning_rate": {}, "variant": {}}, 7)) == 6


def test_an_admitted_study_is_written_out_and_stays_as_it_is(store):
    study = validated(load_spec("tune-fashion", {**TOY, "method.name": "cupid", "tune.search": "front"}), store)
    assert study.tune.objectives == ["min forget_accuracy", "retain_accuracy"]
    assert {"causal_share", "mask_share", "eta", "learning_rate"} <= set(study.tune.space)
    assert validated(load_spec(tomllib.loads(study.to_toml())), store).to_dict() == study.to_dict()


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"tune.space.learning_rat": [1]}, "Did you mean 'learning_rate'"),
        ({"tune.space.learning_rate": {"low": 1, "high": 0.1}}, "low (1) should be less than high"),
        ({"tune.space.learning_rate": {"low": 0, "high": 0.1}}, "learning_rate should be greater than 0"),
        ({"tune.space.learning_rate": {"lo": 1}}, "tune.space.learning_rate.lo: unknown key"),
        ({"tune.space.learning_rate": [float("nan")]}, "should be a number"),
        ({"tune.space.learning_rate": []}, "should list 1 to"),
        ({"tune.space.batch_size": {"low": 1.5, "high": 4}}, "valid integer"),
        ({"tune.space.variant": ["papr"]}, "'default' or 'paper'"),
        ({"tune.space.variant": {"low": 1}}, "has no range"),
        ({"tune.space.loss_cap": {}}, "is unset or 0"),
        ({"tune.space": 3}, "should be a table"),
        ({"tune.points": [{"name": "cupid"}]}, "not a setting that this study can vary"),
        ({"tune.search": "list"}, "needs some"),
        ({"tune.search": "list", "tune.points": [{}]}, "needs some"),
        ({"tune.trials": 2, "tune.points": [{"steps": 11}, {"steps": 12}]}, "already make 3"),
        ({"tune.require": "seconds <= original * 2"}, "the original has no seconds"),
        ({"method.epochs": 2}, "Vary 'epochs' instead"),
        ({"tune.search": "grid"}, "one or two settings"),
        ({"tune.search": "grid", "tune.space": {"steps": [*range(1, 99)], "epochs": [*range(1, 99)]}}, "9,604 points"),
        ({"tune.objectives": ["retain_accuracy", "seconds"]}, "a goal has one"),
        ({"tune.objectives": "retain_acuracy"}, "Did you mean 'retain_accuracy'"),
        ({"tune.require": "forget_accuracy <= 2"}, "add a % sign"),
        ({"tune.require": "forget_accuracy = 0"}, "cannot be read"),
        ({"reference.seeds": 0}, "Set this to 1 or more"),
        ({"reference.seeds": 1, "tune.objectives": "distance_to_retrained"}, "Set this to 2 or more"),
        ({"tune.classes": "Hat"}, "no class 'Hat'"),
        ({"tune.of": "continual"}, "Set tune.of = 'unlearn'"),
        ({"method.name": "retrain"}, "Choose another method"),
        ({"kind": "unlearn"}, "tune: has no effect"),
    ],
)
def test_a_wrong_study_is_refused_with_its_cause(store, overrides, words):
    with pytest.raises(InputError, match=re.escape(words)):
        validated(load_spec("tune-fashion", {**TOY, **overrides}), store)
