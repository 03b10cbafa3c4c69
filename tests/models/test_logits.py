"""A network that ends in softmax is measured and unlearned as the same network without it."""

import copy

import pytest
import torch
from torch import nn

from tests.networks import blobs
from tests.support import TOY
from unlearn_core import architecture, hessian_diagonal, run, sharpness, unlearn
from unlearn_core.spec.plugins import ARCHITECTURES


class Ending(nn.Sequential):
    def forward(self, x):
        return self.ending(self, super().forward(x))


def ending_in(how, model):
    if how == "layer":
        return nn.Sequential(*copy.deepcopy(model), nn.Softmax(1))
    wrapped = Ending(*copy.deepcopy(model))
    wrapped.ending = {
        "function": lambda self, logits: logits.softmax(-1),
        "in eval mode": lambda self, logits: logits if self.training else nn.functional.softmax(logits, dim=1),
        "by hand": lambda self, logits: logits.log_softmax(1).exp(),
    }[how]
    return wrapped


@pytest.mark.parametrize("how", ["layer", "function", "in eval mode", "by hand"])
def test_the_python_functions(how):
    plain, inputs, labels = blobs()
    plain, inputs = plain.double(), inputs.double()
    model = ending_in(how, plain)
    for measure in (sharpness, hessian_diagonal):
        torch.testing.assert_close(measure(model, inputs, labels), measure(plain, inputs, labels))
    data = [(inputs[rows], labels[rows]) for rows in (labels == 0, labels != 0)]
    for method in ("cupid", "auto", "head-only"):
        found, expected = (unlearn(each, *data, method=method) for each in (model, plain))
        assert found.traces["forget_loss"] == pytest.approx(expected.traces["forget_loss"], rel=1e-3)
        assert type(found.model) is type(model) and "forward" not in {*vars(found.model), *vars(model)}
        torch.testing.assert_close(found.model.eval()(inputs), expected.model(inputs).softmax(1), atol=1e-3, rtol=0)


def test_a_plug_in(monkeypatch):
    results = []
    for name, ending in (("plain", []), ("soft", [nn.Softmax(1)])):
        monkeypatch.setitem(ARCHITECTURES, name, None)  # so that it is taken out again
        del ARCHITECTURES[name]
        architecture(name)(lambda classes, ending=ending: nn.Sequential(nn.Flatten(), nn.Linear(432, classes), *ending))
        results.append(run("cupid-fashion", {**TOY, "model.architecture": name, "reference.seeds": 1}))
    assert results[1].traces["forget_loss"] == pytest.approx(results[0].traces["forget_loss"])
    assert results[1].metrics == results[0].metrics
