import argparse
import io
import os
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save
from torchvision import models

from tests.support import damaged
from unlearn_core import InputError
from unlearn_core.errors import Ambiguous
from unlearn_core.models.architectures import load_weights
from unlearn_core.models.devices import CPU
from unlearn_core.problems.classification.networks import Network, as_arrays
from unlearn_core.spec.model import ModelSpec

SHAPE = (3, 8, 8)


def network(architecture="small-cnn", classes=3, shape=SHAPE, **settings):
    return Network(ModelSpec(architecture=architecture, **settings), classes, shape)


STATE = dict(network().new(1, CPU).state_dict())
OTHER = dict(network().new(2, CPU).state_dict())


def pickled(content, **options):
    file = io.BytesIO()
    torch.save(content, file, **options)
    return file.getvalue()


def prefixed(prefix, state=STATE):
    return {prefix + name: value for name, value in state.items()}


def same(found, state=STATE):
    return found.keys() == state.keys() and all(torch.equal(found[name], state[name]) for name in state)


@pytest.fixture
def fit(tmp_path):
    def fitted(content, name="model.pt", **settings):
        path = Path(tempfile.mkdtemp(dir=tmp_path)) / name
        path.write_bytes(content if isinstance(content, bytes) else pickled(content))
        return network(**settings).fitted(str(path), "model.checkpoint")

    return fitted


_BESIDE = {
    "args": argparse.Namespace(lr=0.1, out=Path("runs")),
    "best": np.float64(0.9),
    "curve": np.arange(3.0),
    "loss": torch.tensor(0.5),
    "version": torch.__version__,
    "history": defaultdict(list, loss=[1.0]),
    "optimizer": {"state": {0: {"exp_avg": torch.ones(2, 2)}}, "param_groups": [{"lr": 0.1}]},
    "init_weight": OTHER,
}


@given(
    container=st.sampled_from(["", "state_dict", "model", "net", "model_state_dict"]),
    prefix=st.sampled_from(
        ["", "module.", "_orig_mod.", "model.", "module._orig_mod.", "model._orig_mod.", "net.module."]
    ),
    beside=st.sets(st.sampled_from(list(_BESIDE))),
    suffix=st.sampled_from([".pt", ".ckpt", ".pth.tar", ".safetensors", ""]),
    zipped=st.booleans(),
)
def test_a_checkpoint_loads_the_same_however_it_was_saved(fit, container, prefix, beside, suffix, zipped):
    if container:
        content = {**{key: _BESIDE[key] for key in beside}, container: prefixed(prefix)}
        content = pickled(content, _use_new_zipfile_serialization=zipped)
    else:
        content = (
            pickled(prefixed(prefix)) if zipped else save({k: v.contiguous() for k, v in prefixed(prefix).items()})
        )
    found = fit(content, f"model{suffix}")
    assert same(found.weights)
    assert (found.names, found.extras) == ({}, {})


@pytest.mark.parametrize(
    "content",
    [
        {"state_dict": STATE, "state_dict_ema": OTHER},
        {"model": STATE, "model_ema": {**prefixed("module.", OTHER), "n_averaged": torch.tensor(3)}},
        {"state_dict": prefixed("model.") | prefixed("ema.module.", OTHER)},
    ],
)
def test_ema_weights_are_asked_about(fit, content):
    with pytest.raises(Ambiguous, match=r"EMA.*Set model\.weights to one of: plain, ema"):
        fit(content)
    assert same(fit(content, weights="plain").weights)
    assert same(fit(content, weights="ema").weights, OTHER)


def test_half_precision_and_an_old_batch_norm(fit):
    state = {name: value.bfloat16() for name, value in STATE.items() if value.is_floating_point()}
    model = load_weights(network().new(0, CPU), as_arrays(fit(state).weights))
    assert torch.equal(model.dense.weight, state["dense.weight"].float())


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({k: v for k, v in STATE.items() if k != "dense.bias"}, "lacks dense.bias"),
        ({**STATE, "extra.weight": torch.ones(2)}, "also has extra.weight"),
        (
            network(classes=10).new(0, CPU).state_dict(),
            r"output.weight is \[10, 64\] and should be \[3, 64\].*model.classes",
        ),
        (network(shape=(3, 28, 28)).new(0, CPU).state_dict(), "data.image_size"),
        ({**STATE, "dense.bias": STATE["dense.bias"] * torch.nan}, "dense.bias in model.pt holds NaN"),
        ({"epoch": 3}, "no named tensors"),
        ({**STATE, "dense.weight": STATE["dense.weight"].to_sparse()}, "special form"),
        ({"a": torch.zeros(1).expand(10**6, 10**6)}, "the limit"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (pickled(STATE)[:2000], "is damaged"),
    ],
    ids=range(10),
)
def test_loading_is_strict_and_says_why(fit, content, words):
    with pytest.raises(InputError, match=words):
        fit(content)


@pytest.mark.parametrize(
    ("build", "name"),
    [
        (lambda: models.resnet18(num_classes=3), "resnet18"),
        (lambda: network("resnet18-cifar").new(0, CPU), "resnet18-cifar"),
        (lambda: models.mobilenet_v3_small(num_classes=3), "mobilenet_v3_small"),
        (lambda: timm.create_model("test_convnext", num_classes=3), "timm/test_convnext"),
    ],
)
def test_a_mismatch_suggests_the_architecture_that_fits(fit, build, name):
    with pytest.raises(Ambiguous, match="It lacks") as raised:
        fit({"net": prefixed("module.", build().state_dict())})
    assert name in raised.value.choices


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickle_that_would_run_code_is_refused(fit, tmp_path, zipped):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    with pytest.raises(InputError, match="not allowed to run code") as raised:
        fit(pickled({"state_dict": STATE, "args": Trap()}, _use_new_zipfile_serialization=zipped))
    assert not (tmp_path / "sprung").exists()
    assert "weights_only" not in str(raised.value)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["whole model", "TorchScript", "pt2"])
def test_programs_are_refused(fit, kind):
    model, file = torch.nn.Linear(2, 2), io.BytesIO()
    if kind == "pt2":
        torch.export.save(torch.export.export(model, (torch.ones(1, 2),)), file)
    else:
        torch.save(model, file) if kind == "whole model" else torch.jit.save(
            torch.jit.trace(model, torch.ones(2)), file
        )
    with pytest.raises(InputError, match=r"not allowed to run code.*state_dict"):
        fit(file.getvalue())


_TINY = dict(network("linear", shape=(2,)).new(0, CPU).state_dict())
_WRAPPED = {"model": _TINY, "args": _BESIDE["args"], "best": _BESIDE["best"]}
_FILES = [save(_TINY), pickled(_WRAPPED), pickled(_WRAPPED, _use_new_zipfile_serialization=False)]
_KEYS = st.sampled_from(
    [*_TINY, "model", "ema", "ema.output.weight", "module", "", "mean", "std", "a_orig", "a_mask", 0]
)
_TENSORS = st.builds(
    torch.ones, st.lists(st.integers(0, 3), max_size=2), dtype=st.sampled_from([torch.half, torch.bool])
)
_NESTS = st.recursive(_TENSORS | st.none(), lambda inner: st.dictionaries(_KEYS, inner, max_size=4), max_leaves=8)


@given(st.sampled_from(_FILES).flatmap(damaged) | st.binary(max_size=40) | _NESTS.map(pickled))
def test_any_file_gives_a_model_or_our_own_error(fit, content):
    with suppress(InputError):
        found = fit(content, architecture="linear", shape=(2,))
        model = load_weights(network("linear", shape=(2,)).new(0, CPU), as_arrays(found.weights))
        assert model(torch.ones(1, 2)).shape == (1, 3)
