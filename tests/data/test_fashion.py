import numpy as np
import pytest
from PIL import Image

from unlearn_core.data import sources
from unlearn_core.data.fashion import COLOURS
from unlearn_core.paths import ASSETS
from unlearn_core.spec.data import DataSpec
from unlearn_core.store.datasets import open_dataset, read_source


def test_sizes_and_shares(store):
    data = open_dataset(DataSpec(), 0, store)
    assert data.classes == ["T-shirt/top", "Trouser", "Coat", "Sneaker", "Bag", "Ankle boot"]
    assert len(set(data.ids)) == len(data.ids)
    for split, count, share in (("train", 1500, 0.99), ("val", 200, 0.5), ("test", 300, 0.5)):
        for label in range(6):
            rows = data.of_classes(split, [label])
            assert (len(rows), np.mean(data.groups[rows] == "aligned")) == (count, pytest.approx(share))
    assert sum(path.stat().st_size for path in ASSETS.rglob("*")) < 10_000_000


def test_a_group_says_whether_the_background_has_the_classs_colour(store):
    data = open_dataset(DataSpec(aligned_share=0.5), 0, store)
    palette = np.array([COLOURS[name] for name in data.classes])
    nearest = np.linalg.norm(data.inputs[:, 0, 0, None] - palette, axis=-1).argmin(1)
    assert np.mean((nearest == data.labels) == (data.groups == "aligned")) > 0.995


def test_training_settings_leave_the_test_images_alone(store):
    first = open_dataset(DataSpec(), 0, store)
    second = open_dataset(DataSpec(aligned_share=0.7, train_per_class=9), 0, store)
    assert np.array_equal(first.inputs[first.splits["test"]], second.inputs[second.splits["test"]])
    assert len({first.digest, second.digest, open_dataset(DataSpec(), 1, store).digest}) == 3


def test_plain_fashion(store):
    data = open_dataset(DataSpec(source="fashion", image_size=16, train_per_class=5), 0, store)
    assert (len(data.classes), data.groups, data.inputs.shape[1:]) == (10, None, (16, 16, 3))
    assert np.array_equal(data.inputs[..., 0], data.inputs[..., 2])


@pytest.mark.parametrize("side", [8, 13, 64])
def test_another_size_is_each_image_resized_alone(store, side):
    few = {"source": "fashion", "classes": ["Coat", "Bag"], "train_per_class": 120}
    own, resized = (open_dataset(DataSpec.parse({**few, "image_size": each}), 0, store).inputs for each in (28, side))
    expected = [np.asarray(Image.fromarray(one).resize((side, side), Image.Resampling.BILINEAR)) for one in own]
    np.testing.assert_array_equal(resized, expected)


def test_large_images_are_painted_to_the_disk_and_only_when_needed(store, monkeypatch):
    spec = DataSpec(classes=["Coat", "Bag"], train_per_class=5, image_size=40)
    expected = read_source(spec, 0, store, "always").data
    monkeypatch.setattr(sources, "_CHEAP_BYTES", 1000)
    outline = read_source(spec, 0, store, "if cheap")
    assert outline.data.inputs.strides[0] == 0 and store.cache.entries() == []
    assert np.array_equal(outline.pictures(np.array([3, 700])), expected.inputs[[3, 700]])
    data = read_source(spec, 0, store, "always").data
    assert isinstance(data.inputs, np.memmap) and np.array_equal(data.inputs, expected.inputs)
    assert data.digest == expected.digest
