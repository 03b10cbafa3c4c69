import json
import re

import pytest

from tests.support import TOY, lab, set_flags, write_files
from unlearn_core import InputError, RunError, run
from unlearn_core.paths import APP_ROOT
from unlearn_core.spec.methods import registered_methods
from unlearn_core.spec.plugin_loading import load_plugins

QUICK = {**TOY, "reference.seeds": 0}
HELPER = """
from torch import nn

class Net(nn.Module):
    def __init__(self, classes, shape):
        super().__init__()
        self.conv, self.out = nn.Conv2d(shape[0], WIDTH, 3), nn.Linear(WIDTH * (shape[1] - 2) ** 2, classes)

    def forward(self, x):
        return self.out(self.conv(x).relu().view(len(x), -1))

WIDTH = 4
"""
PLUGIN = """
import copy
import torch
from their_nets import Net
from unlearn_core import architecture, method

architecture("theirs")(Net)

@method("stepwise")
def stepwise(model, forget, rate: float = 1):
    while True:
        model.out.bias.data[forget.dataset[0][1]] -= rate
        yield {"seen": len(forget.dataset)}

@method("returning")
def returning(model, forget, retain_loader=None):
    other = copy.deepcopy(model)
    other.out.bias.data[next(iter(forget))[1][0]] -= 100 + len(retain_loader)
    return other

@method("broken")
def broken(model, forget):
    return 1 / 0

@method("counting")
def counting(model, forget):
    count = torch.zeros(())
    while count < 47:
        yield {"count": count.add_(1)}
"""


@pytest.fixture(autouse=True)
def unloaded():
    yield
    load_plugins([])


@pytest.fixture
def plugin(tmp_path):
    return write_files(tmp_path / "code", {"their_nets.py": HELPER.encode(), "mine.py": PLUGIN.encode()}) / "mine.py"


def test_the_example_in_the_docs_forgets_and_its_run_opens_without_it(tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", (APP_ROOT / "docs/models.md").read_text(encoding="utf-8"), re.DOTALL)
    path = write_files(tmp_path, {"mine.py": code.encode()}) / "mine.py"
    settings = {**QUICK, "model.architecture": "my-net", "method.name": "push-away", "recipe.epochs": 10}
    result = json.loads(lab("run", "cupid-fashion", "--plugin", path, *set_flags(settings), "--json").stdout)
    before, after = (result["metrics"][role] for role in ("original", "unlearned"))
    assert before["forget_train_accuracy"] > 0.8
    assert after["forget_train_accuracy"] < 0.1 < 0.8 < after["retain_train_accuracy"]

    path.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')", encoding="utf-8")
    assert "push-away †" in lab("table", result["id"], "--columns", "field").stdout
    assert lab("show", result["id"]).returncode == 0
    assert not (tmp_path / "ran").exists()


def test_steps_that_are_read_back_later_keep_their_values_and_the_last_is_measured(plugin):
    traces = run("cupid-fashion", {**QUICK, "method": {"name": "counting", "stop": "budget"}}, plugins=[plugin]).traces
    assert traces["count"] == [None, *range(1, 48)]
    for name in ("forget_loss", "retain_validation_loss"):
        assert [step for step in range(40, 48) if traces[name][step] is not None] == [40, 45, 47]


def test_a_method_may_step_or_return_a_model_and_gets_only_what_it_asks_for(plugin):
    given = {**QUICK, "model.architecture": "theirs", "model.channels": 1, "recipe.flip": True}
    stepped = run("cupid-fashion", {**given, "method.name": "stepwise", "method.rate": 0.5}, plugins=[plugin])
    assert (stepped.summary["forgotten"], stepped.traces["seen"][-1]) == (True, 100)
    assert stepped.traces["forget_accuracy"][-2] > 0.05
    assert (
        run("cupid-fashion", {**given, "method.name": "returning"}, plugins=[plugin]).metrics["unlearned"][
            "forget_accuracy"
        ]
        == 0
    )
    assert [registered_methods()[name].needs for name in ("stepwise", "returning")] == [set(), {"retain"}]
    with pytest.raises(RunError, match=r"broken failed: ZeroDivisionError.*line 23 of mine.py"):
        run("cupid-fashion", {**given, "method.name": "broken"}, plugins=[plugin])
    with pytest.raises(InputError, match="--plugin"):
        run("cupid-fashion", {**given, "method.name": "stepwise"})


def test_an_edit_to_a_helper_takes_effect_and_only_then_is_the_network_trained_again(plugin, store):
    def trained():
        result = run("cupid-fashion", {**QUICK, "model.architecture": "theirs"}, plugins=[plugin])
        return "original" in result.provenance["reused"], len(
            store.runs.files(result.id).read_array("original", "conv.bias")
        )

    assert [trained(), trained()] == [(False, 4), (True, 4)]
    plugin.with_name("their_nets.py").write_text(HELPER.replace("WIDTH = 4", "WIDTH = 5"), encoding="utf-8")
    assert trained() == (False, 5)


def test_an_installed_package_offers_plug_ins_by_an_entry_point(plugin, monkeypatch):
    entry = {"METADATA": b"Name: mine\nVersion: 1\n", "entry_points.txt": b"[unlearn_lab.plugins]\nmine = mine\n"}
    write_files(plugin.parent / "mine-1.dist-info", entry)
    with monkeypatch.context() as patch:
        patch.syspath_prepend(plugin.parent)
        result = run("cupid-fashion", {**QUICK, "model.architecture": "theirs", "method.name": "returning"})
        (plugin.parent / "mine-1.dist-info/entry_points.txt").unlink()
    assert (result.metrics["unlearned"]["forget_accuracy"], list(result.provenance["plugins"])) == (0, ["mine"])


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("def f(:", "SyntaxError"),
        ("import nothing_of_the_kind", r"ModuleNotFoundError.*line 2 of mine.py"),
        ("raise SystemExit(2)", "SystemExit"),
        ("x = 1", "marks nothing"),
        ("method('cupid')(lambda model, forget: 0)", "a built-in one is"),
        ("method('m')(lambda model, forget, retain, rate: 0)", "needs a default"),
        ("method('m')(lambda model, forget, name='x': 0)", "a shared setting's name"),
        ("@method\ndef m(model, forget): pass", "needs a plain name"),
    ],
)
def test_a_bad_plug_in_says_why(plugin, code, words):
    plugin.write_text(f"from unlearn_core import method\n{code}", encoding="utf-8")
    with pytest.raises(InputError, match=words):
        run("cupid-fashion", plugins=[plugin])
