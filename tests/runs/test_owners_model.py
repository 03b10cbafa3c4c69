"""A model that was trained elsewhere gives its owner's logits here, and our figures in its owner's code."""

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load
from torch import nn
from torchvision import datasets, transforms

from tests.customers import customers, saved
from tests.support import coloured_classes, validated, write_files
from unlearn_core import InputError, run
from unlearn_core.errors import Ambiguous
from unlearn_core.models.architectures import mlp, small_cnn
from unlearn_core.models.task import predict
from unlearn_core.runs.inspections.reopening import reopen
from unlearn_core.spec.loading import load_spec
from unlearn_core.store.run_files import exported_weights

QUICK = {"method": {"name": "gradient-ascent", "learning_rate": 0.003}, "reference": {"seeds": 0}}


def trained(model, inputs, labels):
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(60):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs), labels, label_smoothing=0.1).backward()
        optimizer.step()
    return model.eval()


def assert_is_the_owners(result, store, model, inputs, labels):
    """`inputs` are those of all rows, as the owner's code prepares them."""
    opened = reopen(store, result.id)
    torch.testing.assert_close(
        predict(opened.model("original"), opened.inputs.examples), model(inputs), atol=1e-4, rtol=1e-4
    )
    model.load_state_dict(load(exported_weights(store.runs.files(result.id))), strict=True)
    test = opened.data.splits["test"]
    right, gone = (model(inputs[test]).argmax(1) == labels[test]).double(), labels[test] == 1
    unlearned = result.metrics["unlearned"]
    assert (right[gone].mean(), right[~gone].mean()) == (unlearned["forget_accuracy"], unlearned["retain_accuracy"])
    assert unlearned["forget_accuracy"] < result.metrics["original"]["forget_accuracy"]


class Scaled(nn.Module):
    def __init__(self, mean, std):
        super().__init__()
        self.register_buffer("mean", mean)
        self.register_buffer("scale", std)
        self.net = mlp(3, 4)

    def forward(self, x):
        return self.net((x - self.mean) / self.scale)


@pytest.mark.parametrize("scaling", ["ready", "in the spec", "beside the weights", "inside the model"])
def test_a_table(store, tmp_path, scaling):
    torch.manual_seed(0)
    labels = torch.arange(120) % 3
    raw = (5 + 3 * torch.randn(120, 4) + 9 * nn.functional.one_hot(labels, 4)).round(decimals=2)
    table = customers(120, BookingId=np.arange(120) + 1)[["BookingId"]].assign(
        **dict(zip("abcd", raw.T.numpy(), strict=True)), label=labels.numpy()
    )
    mean, std = torch.tensor([1.0, 2, 3, 4]), torch.tensor([9.0, 7, 5, 3])
    inputs = raw if scaling in ("ready", "inside the model") else (raw - mean) / std
    model = trained(Scaled(mean, std) if scaling == "inside the model" else mlp(3, 4), inputs, labels)
    beside = {"mean": mean, "std": std.tolist()} if scaling == "beside the weights" else {}
    torch.save({"state_dict": model.state_dict(), **beside}, tmp_path / "m.pt")
    spec = {
        **QUICK,
        "data": {"source": saved(table, tmp_path / "t.csv")},
        "model": {"checkpoint": tmp_path / "m.pt"},
        "forget": {"classes": 1},
    }
    answer = {
        "ready": {"model.inputs": "ready"},
        "in the spec": {"model.mean": mean.tolist(), "model.std": std.tolist()},
    }
    for unsaid in ({}, {"model.mean": 0}) if scaling in answer else ():
        with pytest.raises(Ambiguous, match=r"model\.mean and model\.std\. Set model\.inputs to one of: ready"):
            run(spec, unsaid)
    assert_is_the_owners(run(spec, answer.get(scaling)), store, model, inputs, labels)
    if scaling == "ready":
        saved(table.assign(b=table["b"].where(table.index != 5)), tmp_path / "t.csv")
        with pytest.raises(InputError, match="gaps in b"):
            run(spec, answer["ready"])


@pytest.mark.parametrize("scaling", ["ready", "imagenet"])
def test_images(store, tmp_path, scaling):
    torch.manual_seed(0)
    root = write_files(tmp_path / "data", coloured_classes("abc", count=20))
    for path in root.rglob("*.png"):  # small-cnn has the same tensors for 28 and for 32 pixels
        pixels = np.asarray(Image.open(path).resize((32, 32))) + torch.randint(15, (32, 32, 3)).numpy()
        Image.fromarray(pixels.astype(np.uint8)).save(path)
    steps = [transforms.ToTensor(), transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])]
    theirs = datasets.ImageFolder(root, transforms.Compose(steps[: 1 + (scaling == "imagenet")]))
    inputs, labels = torch.utils.data.default_collate(list(theirs))
    model = trained(small_cnn(3, 32), inputs, labels)
    torch.save(model.state_dict(), tmp_path / "m.pt")
    spec = {**QUICK, "data": {"source": root}, "model": {"checkpoint": tmp_path / "m.pt"}, "forget": {"classes": "b"}}
    with pytest.raises(Ambiguous, match=r"model\.inputs to one of: ready, imagenet"):
        run(spec)
    assert_is_the_owners(run(spec, {"model.inputs": scaling}), store, model, inputs, labels)

    Image.new("RGB", (40, 30)).save(root / "a/0.png")
    with pytest.raises(Ambiguous, match=r"data\.image_size to one of: 28, 32"):
        run(spec, {"model.inputs": scaling})


def test_a_users_images_get_enough_steps_and_the_built_in_ones_their_own_recipe(store, tmp_path):
    spec = {
        "data": {"source": write_files(tmp_path / "d", coloured_classes("abc", count=200))},
        "forget": {"classes": "a"},
    }
    epochs = [
        validated(load_spec(spec, more), store, with_model=True).recipe.epochs
        for more in ({}, {"recipe.batch_size": 32}, {"recipe.epochs": 2})
    ]
    assert epochs == [150, 43, 2]  # of 4 and of 14 batches
    assert validated(load_spec("cupid-fashion"), store, with_model=True).recipe.epochs == 5
