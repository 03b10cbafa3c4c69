import argparse
import copy

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load, load_file
from torch import nn
from torch.nn.utils import prune
from torchvision import datasets, transforms

from tests.support import TOY, coloured_classes, lab, toy_spec, validated, write_files
from unlearn_core import InputError, run, sharpness
from unlearn_core.models.architectures import build_model, resnet18_cifar, small_cnn
from unlearn_core.models.devices import CPU
from unlearn_core.models.inputs import inputs_of
from unlearn_core.models.task import Classification
from unlearn_core.models.training import train
from unlearn_core.spec.loading import load_spec
from unlearn_core.spec.sections import RecipeSpec
from unlearn_core.store.datasets import open_dataset
from unlearn_core.store.run_files import exported_weights

MEAN, STD = [0.1, 0.6, 0.3], [0.5, 0.1, 0.9]


class Normalize(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.tensor(MEAN))
        self.register_buffer("std", torch.tensor(STD))

    def forward(self, x):
        return (x - self.mean[:, None, None]) / self.std[:, None, None]


def their_model(outputs=3):
    torch.manual_seed(0)
    return nn.Sequential(Normalize(), small_cnn(outputs, 10))


@pytest.fixture
def theirs(tmp_path):
    """A user's folder, and a model that their own script trained on it."""
    files = coloured_classes(["a", "b", "c"], count=30)
    splits = {name: ["train", "val", "test"][number % 3] for number, name in enumerate(files)}
    root = write_files(tmp_path / "data", {f"{splits[name]}/{name}": content for name, content in files.items()})
    loaded = (datasets.ImageFolder(root / split, transforms.ToTensor()) for split in ("train", "test"))
    (x, y), test = (torch.utils.data.default_collate(list(each)) for each in loaded)
    model = their_model()
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(60):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), y).backward()
        optimizer.step()
    path = tmp_path / "model.pth.tar"
    torch.save({"net": model.eval().state_dict(prefix="module.")}, path)
    spec = {
        "data": {"source": str(root), "image_size": 10},
        "model": {"checkpoint": str(path)},
        "forget": {"classes": "b"},
        "method": {"name": "gradient-ascent", "learning_rate": 0.003},
        "reference": {"seeds": 0},
    }
    return model, test, path, spec


def accuracy(model, test, classes):
    rows = torch.isin(test[1], torch.tensor(classes))
    return (model.eval()(test[0][rows]).argmax(1) == test[1][rows]).double().mean().item()


def test_scaling_inside_a_checkpoint_is_applied_once_and_exported_also_after_a_further_request(theirs, store):
    model, test, path, spec = theirs
    result = run(spec)
    data = open_dataset(load_spec(result.spec).data, 0, store)
    seen = inputs_of(data, load_spec(result.spec), CPU).examples.fetch(torch.tensor(data.splits["test"]))[0]
    order = np.argsort(data.ids[data.splits["test"]])
    torch.testing.assert_close(seen[order], model[0](test[0]))
    assert (result.summary["original_accuracy"], result.seconds["train"]) == (1, None)
    with pytest.raises(InputError, match="scales its own inputs"):
        run(spec, {"model.mean": 0.5})

    path.unlink()
    for each, kept in ((result, [0, 2]), (run(spec, {"model.run": result.id, "forget.classes": "c"}), [0])):
        model.load_state_dict(load(exported_weights(store.runs.files(each.id))), strict=True)
        assert accuracy(model, test, kept) == each.metrics["unlearned"]["retain_accuracy"]
        assert (
            accuracy(model, test, [kept[-1] % 2 + 1 if len(kept) > 1 else 2])
            == each.metrics["unlearned"]["forget_accuracy"]
        )


def test_pruned_weights_stay_zero(theirs, store):
    model, test, path, spec = theirs
    prune.l1_unstructured(model[1].dense, "weight", 0.5)
    torch.save(model.state_dict(), path)
    result = run(spec)
    assert result.summary["original_accuracy"] == accuracy(model, test, [0, 1, 2])
    plain = their_model()
    plain.load_state_dict(load(exported_weights(store.runs.files(result.id))), strict=True)
    assert torch.equal(plain[1].dense.weight != 0, model[1].dense.weight_mask.bool())
    assert not torch.equal(plain[1].dense.weight, model[1].dense.weight)


def test_class_order_and_the_warnings_that_point_to_it(theirs):
    model, _, path, spec = theirs
    wider = their_model(4)
    head = {
        f"1.output.{name}": torch.cat([value[[1, 2, 0]], value[:1] * 0])
        for name, value in model[1].output.state_dict().items()
    }
    wider.load_state_dict({**model.state_dict(), **head})
    torch.save(wider.state_dict(), path)
    with pytest.raises(InputError, match="4 outputs, and the run 3 classes"):
        run(spec)
    wrong = run(spec, {"model.classes": list("abcz"), "model.expected_accuracy": 0.99})
    assert [sum(words in warning for warning in wrong.warnings) for words in ("near chance", "99.0% was expected")] == [
        1,
        1,
    ]
    right = run(spec, {"model.classes": list("bcaz"), "model.expected_accuracy": 0.99})
    assert right.summary["original_accuracy"] == 1
    assert not any("The original scores" in warning for warning in right.warnings)
    torch.save({"model": wider.state_dict(), "class_to_idx": {"a": 2, "b": 0, "c": 1, "z": 3}}, path)
    assert run(spec).metrics == right.metrics


def test_what_is_only_assumed_of_a_checkpoint_is_said(theirs, tmp_path):
    _, _, path, spec = theirs

    def said(overrides):
        warnings = " ".join(run(spec, {"reference.seeds": 1, **overrides}).warnings)
        return [words in warnings for words in ("may have been trained on", "assumed to have seen", "only assumed")]

    assert said({}) == [False, True, True]
    assert said({"data.source": str(tmp_path / "data/train"), "recipe.epochs": 2}) == [True, False, False]
    own = run(spec, {"reference.checkpoints": [path, path], "reference.seeds": 3})
    assert (len(own.references), own.seconds["retrain"]) == (2, None)
    assert own.metrics["retrained"] == own.metrics["original"]
    assert not any("only assumed" in warning for warning in own.warnings)


def test_exported_weights_saved_as_a_training_checkpoint_give_the_same_figures(shared_home, tmp_path):
    first = run("cupid-fashion", TOY)
    assert lab("weights", first.id, "--out", tmp_path / "w.safetensors").returncode == 0
    model = small_cnn(3, 12)
    model.load_state_dict(load_file(tmp_path / "w.safetensors"), strict=True)
    arguments = argparse.Namespace(lr=0.1, out=tmp_path, device=torch.device("cpu"))
    saved = {"state_dict": model.state_dict(prefix="module."), "args": arguments, "best": np.float32(0.5), "epoch": 3}
    torch.save(saved, tmp_path / "last.pth.tar")
    again = run("cupid-fashion", {**TOY, "method.name": "external", "method.checkpoint": tmp_path / "last.pth.tar"})
    assert (again.metrics, again.references, again.seconds["unlearn"]) == (first.metrics, first.references, None)

    # Our own header says what the architecture and the size are.
    spec = {"data": {"classes": TOY["data.classes"]}, "model": {"checkpoint": str(tmp_path / "w.safetensors")}}
    reloaded = run({**spec, "kind": "explore", "forget": {"fraction": 0.01}})
    assert reloaded.spec["data"]["image_size"] == 12


def test_the_other_common_names_of_a_cifar_resnet_are_kept(tmp_path, store):
    names = {
        name: name.replace("downsample", "shortcut").replace("fc.", "linear.")
        for name in resnet18_cifar(3).state_dict()
    }
    torch.save(
        {"net": {names[name]: value for name, value in resnet18_cifar(3).state_dict().items()}}, tmp_path / "c.pth"
    )
    folder = write_files(tmp_path / "data", coloured_classes("abc", count=4))
    spec = {
        "data": {"source": str(folder)},
        "model": {"checkpoint": str(tmp_path / "c.pth"), "inputs": "ready"},
        "forget": {"classes": "a"},
    }
    result = run({**spec, "method": {"name": "none"}, "reference": {"seeds": 0}})
    assert (result.spec["model"]["architecture"], result.spec["data"]["image_size"]) == ("resnet18-cifar", 32)
    assert load(exported_weights(store.runs.files(result.id))).keys() == set(names.values())


@pytest.mark.parametrize(
    ("classes", "changes", "method"),
    [
        ("abc", {}, "saul"),
        ("abc", {"recipe.start": "imagenet"}, "auto"),
        ("a", {}, "cupid"),
        ("ab", {"forget.classes": ["a", "b"], "reference.seeds": 0}, "cupid"),
        ("a", {"recipe.start": "imagenet"}, "cupid"),
        ("a", {"method.name": "delete"}, "delete"),
        ("a", {"method.learning_rate": 0.002}, "cupid"),
        ("a", {"kind": "tune"}, "cupid"),
    ],
)
def test_the_default_method_is_one_that_the_data_allows(classes, changes, method, tmp_path, store):
    torch.save(build_model("resnet18", 3, (3, 32, 32), seed=0, device=CPU).state_dict(), tmp_path / "m.pt")
    spec = {
        "data": {"source": str(write_files(tmp_path / "data", coloured_classes(classes))), "image_size": 32},
        "model": {"checkpoint": str(tmp_path / "m.pt"), "inputs": "ready", "classes": list("abc")},
        "forget": {"classes": "a"},
    }
    settled = validated(load_spec(spec, changes), store, with_model=True).method
    assert settled.name == method
    assert (dict(settled).get("learning_rate") == 0.002) == ("method.learning_rate" in changes)


def test_a_checkpoint_of_a_small_network_cannot_have_started_from_imagenet(theirs, store):
    with pytest.raises(InputError, match="small-cnn has no ImageNet weights"):
        validated(load_spec(theirs[3], {"recipe.start": "imagenet"}), store, with_model=True)


@pytest.mark.parametrize("name", ["test_vit", "test_convnext"])
def test_a_timm_model_is_given_what_its_own_transform_gives(tmp_path, store, name):
    rng, root = np.random.default_rng(0), tmp_path / "data"
    for number, size in enumerate([(301, 200), (180, 257), (90, 90), (640, 333), (99, 400), (161, 160)]):
        (root / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray(rng.integers(256, size=(9, 9, 3), dtype=np.uint8)).resize(size)
        picture.save(root / "ab"[number % 2] / f"{number}.png")
    spec = load_spec(
        {
            "data": {"source": str(root), "validation_share": 0.0},
            "model": {"architecture": name},
            "forget": {"classes": "a"},
        }
    )
    spec = validated(spec, store, with_model=True)
    data = open_dataset(spec.data, 0, store)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(timm.create_model(name)))
    theirs = torch.stack([transform(Image.open(root / path)) for path in data.ids])
    ours = inputs_of(data, spec, CPU).examples.fetch(torch.arange(6))[0]
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"model.architecture": "resnet81"}, "Did you mean 'resnet18'"),
        ({"model.architecture": "vgg11"}, r"cannot take inputs of shape \[3, 12, 12\]"),
        ({"model.architecture": "vit_b_16"}, "cannot be built"),
        ({"model.architecture": "timm/hf-hub:x/y"}, "model.architecture"),
        ({"model.checkpoint": "nowhere.pt"}, "is not a file"),
        ({"method.name": "external"}, "method.checkpoint"),
        ({"model.mean": [0.5, 0.5]}, "one for each channel"),
        ({"model.classes": ["Bag", "Sneaker"]}, "no output is for Trouser"),
    ],
)
def test_refused_before_a_run_is_made(store, overrides, words):
    with pytest.raises(InputError, match=words):
        run("cupid-fashion", {**TOY, **overrides})
    assert store.runs.newest() == []


BACKBONES = [pytest.param("resnet18", marks=pytest.mark.slow), "timm/test_convnext", "timm/test_vit"]


@pytest.mark.parametrize("architecture", BACKBONES)
def test_cupid_saul_and_sharpness_on_other_backbones(architecture, store, tmp_path):
    small = {**TOY, "data.train_per_class": 16, "data.image_size": 32, "reference.seeds": 0}
    spec = validated(toy_spec({**small, "model.architecture": architecture}), store, with_model=True)
    data = open_dataset(spec.data, 0, store)
    examples = inputs_of(data, spec, CPU).examples.subset(data.splits["train"])
    model = build_model(architecture, 3, (3, 32, 32), seed=0, device=CPU)
    train(model, Classification(), examples, RecipeSpec(epochs=3, batch_size=16), seed=0)

    inputs, labels = examples.fetch(examples.rows[::12])
    precise, expected = copy.deepcopy(model).double(), []
    for x, y in zip(inputs.double().split(1), labels.split(1), strict=True):
        moved = copy.deepcopy(precise)
        loss = nn.functional.cross_entropy(moved(x), y)
        gradient = torch.autograd.grad(loss, list(moved.parameters()))
        with torch.no_grad():
            norm = sum(part.square().sum() for part in gradient).sqrt()
            for weight, part in zip(moved.parameters(), gradient, strict=True):
                weight += 1e-3 * part / norm
            expected.append(nn.functional.cross_entropy(moved(x), y) - loss)
    torch.testing.assert_close(sharpness(model, inputs, labels), torch.stack(expected), rtol=1e-3, atol=0)

    torch.save(model.state_dict(), tmp_path / "tuned.pt")
    given = {
        **small,
        "model.architecture": architecture,
        "model.checkpoint": tmp_path / "tuned.pt",
        "model.inputs": "imagenet",
    }
    for method in ("cupid", "saul"):
        # CUPID's routed step need not climb at once: on this ConvNeXt, the first lowers the loss.
        steps = {"method.name": method, "method.stop": "budget", "method.steps": 12, "method.batch_size": 8}
        losses = run("cupid-fashion", {**given, **steps}).traces["forget_loss"]
        assert losses[-1] > losses[0]
