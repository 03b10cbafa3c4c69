"""torchvision's ImageNet weights, from generated files with the published ones' names and keys."""

import re
from pathlib import Path

import pytest
import torch
from torchvision import models

from unlearn_core import RunError
from unlearn_core.models.architectures import weights_of
from unlearn_core.models.devices import CPU
from unlearn_core.problems.classification.networks import Network
from unlearn_core.spec.model import ModelSpec

OLD_NAMES = {
    "densenet121": (r"(denselayer\d+\.(?:norm|conv))([12])", r"\1.\2"),
    "vit_b_32": (r"mlp\.([03])\.", lambda found: f"mlp.linear_{1 + (found[1] == '3')}."),
}


@pytest.fixture
def published(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))

    def write(name, without=None):
        torch.manual_seed(5)
        model = models.get_model(name, **({"init_weights": False} if name in ("googlenet", "inception_v3") else {}))
        pattern, old = OLD_NAMES.get(name, ("^", ""))
        state = model.state_dict()
        for key in list(state):
            value = state.pop(key)
            if key != without and not (name in OLD_NAMES and key.endswith("num_batches_tracked")):
                state[re.sub(pattern, old, key)] = value
        if name in OLD_NAMES:
            del state._metadata
        path = tmp_path / "hub/checkpoints" / Path(models.get_model_weights(name).DEFAULT.url).name
        path.parent.mkdir(parents=True)
        torch.save(state, path)

    return write


@pytest.mark.parametrize(
    ("name", "side", "head"),
    [
        ("densenet121", 32, "classifier"),
        ("vit_b_32", 224, "heads"),
        ("mnasnet0_5", 32, "classifier"),
        ("googlenet", 32, "fc"),
        ("inception_v3", 75, "fc"),
    ],
)
def test_all_but_the_head_computes_as_torchvisions_own(published, name, side, head):
    published(name)
    network = Network(ModelSpec(architecture=name), 7, (3, side, side), "imagenet")
    started, images = network.new(0, CPU).eval(), torch.randn(2, 3, side, side)
    reloaded, theirs = network.holding(weights_of(started), CPU), models.get_model(name, weights="DEFAULT").eval()
    assert started(images).shape == (2, 7)
    for model in (started, reloaded, theirs):
        setattr(model, head, torch.nn.Identity())
    for model in (started, reloaded):
        assert getattr(model, "transform_input", None) == getattr(theirs, "transform_input", None)
        own = {key: value for key, value in theirs.state_dict().items() if not key.startswith("AuxLogits")}
        torch.testing.assert_close(model.state_dict(), own, rtol=0, atol=0)
        torch.testing.assert_close(model(images), theirs(images), rtol=1e-3, atol=1e-4)


def test_a_missing_tensor_is_an_error(published):
    published("mnasnet0_5", without="layers.0.weight")
    with pytest.raises(RunError, match=r"layers\.0\.weight"):
        Network(ModelSpec(architecture="mnasnet0_5"), 7, (3, 32, 32), "imagenet").new(0, CPU)
