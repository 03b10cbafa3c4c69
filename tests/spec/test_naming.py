from tests.support import TOY_STREAM, validated
from unlearn_core import run
from unlearn_core.runs.registry import run_name
from unlearn_core.spec.loading import load_spec
from unlearn_core.store.home import Store


def test_only_a_request_after_another_also_forgets(shared_home):
    def request(earlier, name):
        return {"model.run": earlier.id, "forget.classes": [name], "method.name": "none", "reference.seeds": 0}

    def name_of(overrides):
        return run_name(validated(load_spec("cupid-fashion", overrides), Store()), Store())

    first = request(run("continual-fashion", TOY_STREAM), "Bag")
    second = request(run("cupid-fashion", first), "Coat")
    assert name_of(first) == "Nothing forgets Bag in fashion, as learnt by er+at+aflc+raer"
    assert name_of(second) == "Nothing also forgets Coat in fashion, as learnt by er+at+aflc+raer"
    assert name_of({}) == "CUPID forgets Sneaker in fashion-shortcut"
