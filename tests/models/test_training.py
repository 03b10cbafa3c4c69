import pytest
import torch
from torch.nn import functional

from tests.networks import blobs, snapshot
from unlearn_core import RunError
from unlearn_core.models.adapter.data import as_examples
from unlearn_core.models.architectures import build_model
from unlearn_core.models.devices import CPU
from unlearn_core.models.inputs import augment
from unlearn_core.models.task import Classification
from unlearn_core.models.training import learning_rate, train
from unlearn_core.spec.sections import RecipeSpec


def trained(recipe, seed=0, count=240):
    model, inputs, labels = blobs()
    train(model, Classification(), as_examples((inputs[:count], labels[:count]), inputs, "data"), recipe, seed)
    return model


@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_matches_a_plain_loop(optimizer):
    recipe = RecipeSpec(optimizer=optimizer, batch_size=240, learning_rate=0.05, momentum=0.8, weight_decay=0.1)
    model, inputs, labels = blobs()
    plain = (
        torch.optim.SGD(model.parameters(), 0.05, momentum=0.8, weight_decay=0.1)
        if optimizer == "sgd"
        else torch.optim.AdamW(model.parameters(), 0.05, betas=(0.8, 0.999), weight_decay=0.1)
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(plain, recipe.epochs)
    for _ in range(recipe.epochs):
        plain.zero_grad()
        functional.cross_entropy(model.train()(inputs), labels).backward()
        plain.step()
        schedule.step()
    torch.testing.assert_close(trained(recipe)[0].weight, model[0].weight, rtol=1e-3, atol=1e-4)


def test_the_seed_decides_the_weights():
    recipe = RecipeSpec(batch_size=16, epochs=1)
    assert snapshot(trained(recipe)) == snapshot(trained(recipe)) != snapshot(trained(recipe, seed=1))


@pytest.mark.parametrize(("batch_size", "count"), [(2, 5), (4, 9)])
def test_batch_norm_never_meets_a_batch_of_one(batch_size, count):
    assert not trained(RecipeSpec(batch_size=batch_size, epochs=1), count=count).training


def test_warm_up_then_steps():
    recipe = RecipeSpec(learning_rate=1.0, epochs=4, schedule="step", warmup_epochs=1)
    assert [learning_rate(recipe, step, 2) for step in range(8)] == pytest.approx([0.5, 1, 1, 1, 0.1, 0.1, 0.01, 0.01])


def test_divergence_names_the_setting():
    with pytest.raises(RunError, match=r"recipe\.learning_rate"):
        trained(RecipeSpec(optimizer="sgd", learning_rate=1e30))


def test_augmentation_gives_every_crop_and_flip_and_nothing_else():
    image = torch.rand(1, 3, 5, 5)
    varied = augment(image.expand(400, -1, -1, -1), RecipeSpec(crop_padding=1, flip=True), torch.Generator())
    crops = [functional.pad(image[0], (1, 1, 1, 1))[:, y : y + 5, x : x + 5] for y in range(3) for x in range(3)]
    possible = [*crops, *(crop.flip(2) for crop in crops)]
    assert {one.numpy().tobytes() for one in varied} == {one.numpy().tobytes() for one in possible}


@pytest.mark.parametrize(
    ("architecture", "side"),
    [("small-cnn", 8), ("small-cnn", 33), ("small-cnn", 224), ("resnet18", 28), ("resnet50", 28)],
)
def test_architectures_take_any_size(architecture, side):
    model = build_model(architecture, 7, (3, side, side), seed=0, device=CPU)
    assert model(torch.rand(2, 3, side, side)).shape == (2, 7)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["resnet18", "resnet50"])
def test_imagenet_start_computes_timms_features(architecture):
    """Downloads the weights."""
    import timm

    model = build_model(architecture, 7, (3, 64, 64), seed=0, device=CPU, start="imagenet").eval()
    model.fc = torch.nn.Identity()
    theirs, images = (
        timm.create_model(f"{architecture}.a1_in1k", pretrained=True, num_classes=0),
        torch.rand(2, 3, 64, 64),
    )
    torch.testing.assert_close(model(images), theirs.eval()(images), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(("precision", "computed_in"), [("auto", torch.float32), ("bf16", torch.bfloat16)])
def test_the_precision_is_that_of_the_passes_alone(precision, computed_in):
    (model, inputs, labels), seen = blobs(), set()
    model[0].register_forward_hook(lambda layer, given, output: seen.add(output.dtype))
    recipe = RecipeSpec(precision=precision, optimizer="sgd", learning_rate=0.05)
    train(model, Classification(), as_examples((inputs, labels), inputs, "data"), recipe, 0)
    assert seen == {computed_in}
    assert not any(layer.training for layer in model.modules())
    expected = trained(recipe.model_copy(update={"precision": "float32"}))
    torch.testing.assert_close(model(inputs), expected(inputs), rtol=0, atol=0.05)
