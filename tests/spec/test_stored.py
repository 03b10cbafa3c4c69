import json
import sqlite3
from contextlib import closing
from copy import deepcopy

import pytest

from tests.support import TOY, TOY_STREAM, TOY_STUDY
from unlearn_core import InputError, run
from unlearn_core.api.running import resume_here
from unlearn_core.spec.loading import load_spec, presets
from unlearn_core.spec.stored import with_todays_defaults, with_todays_methods
from unlearn_core.store.home import Store
from unlearn_core.store.trials import read_trials

# Stand-ins for the keys and tables that a later release adds.
LATER = (
    "data.decimal",
    "model.classes",
    "recipe.precision",
    "continual.future_prior",
    "method.settle_steps",
    "audit",
)


def without(values, *keys):
    older = deepcopy(values)
    for table, _, key in (dotted.rpartition(".") for dotted in keys):
        (older.get(table, {}) if table else older).pop(key, None)
    return older


def make_older(*results):
    with closing(sqlite3.connect(Store().home / "lab.sqlite")) as connection, connection:
        for result in results:
            older = json.dumps(without(result.spec, *LATER))
            connection.execute("UPDATE runs SET spec = ? WHERE id = ?", (older, result.id))
    assert all(Store().runs.get(result.id).spec != result.spec for result in results)


@pytest.mark.parametrize("preset", presets())
def test_missing_keys_get_their_defaults_and_nothing_else_changes(preset):
    values = load_spec(preset, {"audit": {}}).to_dict()
    older = without(values, *LATER)
    assert with_todays_defaults(older) == with_todays_defaults(values) == values
    assert older == without(values, *LATER)


def test_a_missing_setting_gets_what_its_variant_implies():
    values = load_spec("cupid-fashion", {"method": {"variant": "paper"}}).to_dict()
    assert with_todays_defaults(without(values, "method.stop"))["method"]["stop"] == "budget"


def test_a_method_that_is_not_loaded_stays_as_it_is():
    gone = {"name": "my-method", "strength": 2}
    values = {**load_spec("cupid-fashion").to_dict(), "method": gone}
    assert with_todays_defaults(without(values, *LATER)) == values

    values = load_spec("compare-fashion", {"compare.methods": ["saul"]}).to_dict()
    values["compare"]["methods"].append(gone)
    older = without(values, *LATER)
    del older["compare"]["methods"][0]["settle_steps"]
    assert with_todays_defaults(older) == values


def test_a_spec_that_todays_checks_refuse_keeps_its_values():
    values = {**load_spec("cupid-fashion").to_dict(), "seed": -1}
    assert with_todays_defaults(values) == values


@pytest.mark.parametrize(
    ("preset", "toy"), [("cupid-fashion", {**TOY, "method.name": "none"}), ("continual-fashion", TOY_STREAM)]
)
def test_a_further_request_builds_on_an_older_run(shared_home, preset, toy):
    first = run(preset, toy)
    make_older(first)
    further = {"model.run": first.id, "forget.classes": ["Bag"], "method.name": "none", "reference.seeds": 0}
    second = run("cupid-fashion", {**further, "recipe.precision": "auto"})
    assert all(second.spec[table] == first.spec[table] for table in ("data", "recipe"))
    with pytest.raises(InputError, match=r"recipe\.precision: comes from run \w+ \(model\.run\), where it is 'auto'"):
        run("cupid-fashion", {**further, "recipe.precision": "bf16"})


def test_an_older_study_keeps_its_confirming_run(shared_home):
    study = run("tune-fashion", {**TOY_STUDY, "tune.trials": 1})
    (confirming,) = Store().runs.children(study.id)
    make_older(study, confirming)
    assert resume_here(study.id, None).summary["confirmation"]["runs"] == [confirming.id]


def test_a_repeated_comparison_takes_the_trials_of_an_older_one(shared_home):
    compare = {"methods": [{"name": "gradient-ascent", "steps": 3}], "seeds": 1, "terms": "own", "trials": 1}

    def study():
        return Store().runs.get(run("compare-fashion", {**TOY, "compare": compare}).summary["tuning"][0]["run"])

    make_older(first := study())
    older, repeated = (read_trials(Store().runs.files(each.id)).trials for each in (first, study()))
    assert repeated == older  # times and all


def test_a_cupid_run_from_before_its_loss_was_a_setting_keeps_the_cross_entropy():
    older = without(load_spec("cupid-fashion").to_dict(), "method.loss")
    assert with_todays_defaults(older)["method"]["loss"] == "cross-entropy"
    assert with_todays_methods(older)["method"]["loss"] == "cross-entropy"
