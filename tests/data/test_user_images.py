import io
import struct
import tempfile
import unicodedata
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.support import coloured_classes, image_bytes, tarred, write_files, zipped
from unlearn_core import InputError, run
from unlearn_core.data import limits
from unlearn_core.data.decoding import Framing, decode_image
from unlearn_core.spec.data import DataSpec
from unlearn_core.store.datasets import read_source

CLEAN = coloured_classes(["café", "dog"], count=10)
LITTER = {".DS_Store": b"x", "__MACOSX/dog/._0.png": b"x", "dog/._1.png": b"x", "dog/Thumbs.db": b"x", "README": b"x"}


@given(
    wrapper=st.sampled_from(["", "photos/", "a/b c/", "./", "train/"]),
    form=st.sampled_from(["NFC", "NFD"]),
    container=st.sampled_from(["folder", "zip", "zip from Windows", "tar", "gz", "bz2", "xz"]),
    litter=st.booleans(),
    order=st.randoms(),
)
def test_data_as_people_save_it_reads_as_the_clean_data(load, tmp_path, wrapper, form, container, litter, order):
    members = [(unicodedata.normalize(form, wrapper + name), content) for name, content in CLEAN.items()]
    order.shuffle(members)
    members = {**dict(members), **(LITTER if litter else {})}
    path = Path(tempfile.mkdtemp(dir=tmp_path)) / "data"
    if container == "zip from Windows":
        members = {name.replace("/", "\\"): content for name, content in members.items()}
    save = write_files if container == "folder" else zipped if "zip" in container else partial(tarred, kind=container)
    found = load(save(path, members))
    clean = load(write_files(tmp_path / "clean", CLEAN))
    assert (found.digest, found.ids.tolist(), found.warnings) == (clean.digest, clean.ids.tolist(), clean.warnings)


@given(st.lists(st.integers(2, 30), min_size=2, max_size=4), st.integers(0, 99))
def test_missing_splits_are_cut_from_every_class_without_overlap(load, tmp_path, sizes, seed):
    members = {f"{label}/{n}.png": CLEAN["dog/0.png"] for label, size in enumerate(sizes) for n in range(size)}
    data = load(zipped(tmp_path / "data.zip", members), seed)
    assert sorted(np.concatenate(list(data.splits.values()))) == list(range(sum(sizes)))
    for label, size in enumerate(sizes):
        assert len(data.of_classes("train", [label])) >= 1
        assert len(data.of_classes("test", [label])) == max(1, round(0.2 * size))


def test_the_seed_decides_the_cut(load, tmp_path):
    folder = write_files(tmp_path / "data", CLEAN)
    assert load(folder).digest == load(folder).digest != load(folder, seed=1).digest


def test_given_splits_are_kept(load, tmp_path):
    members = {f"{split}/{name}": content for split in ("Train", "test") for name, content in CLEAN.items()}
    data = load(write_files(tmp_path / "data", members))
    assert {split: {name.split("/")[0] for name in data.ids[rows]} for split, rows in data.splits.items()} == {
        "train": {"Train"},
        "val": {"Train"},
        "test": {"test"},
    }
    assert len(data.splits["test"]) == 20


@given(st.integers(0, 60), st.binary(max_size=8))
def test_a_damaged_image_is_left_out_and_named(load, tmp_path, length, tail):
    data = load(zipped(tmp_path / "data.zip", {**CLEAN, "dog/bad.png": CLEAN["dog/0.png"][: min(length, 40)] + tail}))
    assert "dog/bad.png" in data.warnings[0]
    assert sum(map(len, data.splits.values())) == 20


def test_a_changed_file_is_read_again(load, tmp_path):
    before = load(write_files(tmp_path / "data", CLEAN)).digest
    assert load(write_files(tmp_path / "data", {"dog/0.png": image_bytes("white")})).digest != before


def test_a_preview_shows_the_same_pictures_without_decoding_everything(load, store, tmp_path):
    folder = write_files(tmp_path / "data", CLEAN)
    pictures = read_source(DataSpec(source=str(folder), image_size=8), 0, store, "never").pictures(np.array([3, 15]))
    assert not list((store.home / "cache").iterdir())
    assert np.array_equal(pictures, load(folder).inputs[[3, 15]])


@pytest.mark.parametrize(
    ("content", "colour"),
    [
        (image_bytes(128, mode="L"), (128, 128, 128)),
        (image_bytes(128 * 256, mode="I;16"), (128, 128, 128)),
        (image_bytes(128 * 256, image_format="TIFF", mode="I;16B"), (128, 128, 128)),
        (image_bytes(0.5, image_format="TIFF", mode="F"), (128, 128, 128)),
        (image_bytes((0, 0), mode="LA"), (255, 255, 255)),
        (image_bytes((0, 0, 0, 0), mode="RGBA"), (255, 255, 255)),
        (image_bytes((0, 255, 255, 0), image_format="JPEG", mode="CMYK"), (255, 0, 0)),
        (image_bytes("blue", (90, 20), "GIF"), (0, 0, 255)),
        (image_bytes("blue", (3, 5), "WEBP", lossless=True), (0, 0, 255)),
    ],
    ids=["grey", "16-bit", "big-endian", "float", "grey with alpha", "transparent", "CMYK", "palette", "tiny"],
)
def test_every_kind_of_image_becomes_an_rgb_square(content, colour):
    np.testing.assert_allclose(decode_image(content, Framing(8)), np.broadcast_to(colour, (8, 8, 3)), atol=2)


def test_a_phones_rotation_is_applied():
    upright = Image.linear_gradient("L").resize((8, 8))
    exif, content = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    upright.rotate(90).save(content, "PNG", exif=exif)
    assert np.array_equal(decode_image(content.getvalue(), Framing(8))[..., 0], upright)


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"notes.txt": b"x"}, "holds no images"),
        ({"a.png": b"", "b.png": b""}, "no readable training image"),
        ({"train/a.png": b"", "test/b.png": b""}, "fewer than two classes"),
        ({**{f"train/{name}": file for name, file in CLEAN.items()}, "test/c/1.png": b""}, "training image: c\\."),
        ({**CLEAN, "fox/1.png": b"not an image"}, "no readable training image: fox"),
    ],
)
def test_unusable_data_says_why(load, tmp_path, members, words):
    with pytest.raises(InputError, match=words):
        load(zipped(tmp_path / "data.zip", members))


def test_half_a_zip(load, tmp_path):
    path = zipped(tmp_path / "data.zip", CLEAN)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="nor a whole zip"):
        load(path)


def test_too_many_files_are_refused(load, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILES", 5)
    with pytest.raises(InputError, match="more than 5 files"):
        load(write_files(tmp_path / "data", CLEAN))


def test_suffixes_in_capitals_or_wrong_make_no_difference(load, tmp_path):
    renamed = {name.replace(".png", ".JPG"): content for name, content in CLEAN.items()}
    assert load(write_files(tmp_path / "a", renamed)).digest == load(write_files(tmp_path / "b", CLEAN)).digest


def test_an_image_in_both_training_and_test_is_named_even_if_saved_anew(load, tmp_path):
    members = {f"train/{name}": content for name, content in CLEAN.items()}
    members |= {
        "train/dog/twin.png": image_bytes("white"),
        "test/dog/twin.bmp": image_bytes("white", image_format="BMP"),
    }
    data = load(
        write_files(tmp_path / "data", {**members, "test/dog/new.png": image_bytes("black")}), validation_share=0
    )
    assert data.faults == {"test/dog/twin.bmp": "the same image as train/dog/twin.png"}
    assert "test/dog/twin.bmp = train/dog/twin.png" in data.warnings[-1]


@pytest.mark.parametrize("side", [10_000, 60_000])
def test_an_image_with_too_many_pixels_is_refused_by_its_header(load, tmp_path, side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    bomb = CLEAN["dog/0.png"][:12] + header + struct.pack(">I", zlib.crc32(header)) + CLEAN["dog/0.png"][33:]
    data = load(write_files(tmp_path / "data", {**CLEAN, "dog/bomb.png": bomb}))
    assert data.faults == {"dog/bomb.png": "over the limit of 80,000,000 pixels"}


def test_too_few_images_for_a_test_split_can_be_inspected_but_not_run(read, tmp_path):
    folder = write_files(tmp_path / "data", coloured_classes("ab", count=1))
    assert read(folder)["splits"] == {"train": 2, "val": 0, "test": 0}
    with pytest.raises(InputError, match="too few images"):
        run({"data": {"source": str(folder)}, "forget": {"classes": "a"}})


def deep(values, kind, image_format="TIFF"):
    content = io.BytesIO()
    Image.fromarray(np.tile(np.asarray(values, kind), (8, 1))).save(content, image_format)
    return content.getvalue()


@pytest.mark.parametrize(
    ("low", "high", "kind", "image_format"),
    [
        (0, 255, np.int32, "TIFF"),
        (-1, 1, np.float32, "TIFF"),
        (0, 4095, np.uint16, "PNG"),
        (0, 255, np.float32, "TIFF"),
    ],
)
def test_deep_images_fill_eight_bits_on_one_scale(load, tmp_path, low, high, kind, image_format):
    ramp = np.linspace(low, high, 8)
    images = {"a/whole": ramp, "a/dark": np.full(8, ramp[1]), "b/bright": np.full(8, ramp[6]), "b/whole": ramp[::-1]}
    files = {f"{name}.{image_format.lower()}": deep(values, kind, image_format) for name, values in images.items()}
    data = load(write_files(tmp_path / "d", files))
    for name, pixels in zip(data.ids, data.inputs, strict=True):
        np.testing.assert_allclose(pixels[0, :, 0], 255 * (images[name.split(".")[0]] - low) / (high - low), atol=1)


def test_heic_is_read_and_other_kinds_are_named(load, tmp_path):
    files = {f"{name}/{n}.HEIC": image_bytes(name, (64, 64), "HEIF") for name in ("red", "blue") for n in range(2)}
    data = load(write_files(tmp_path / "d", {**files, "red/raw.CR2": b"x", "red/Thumbs.db": b"x", "README.md": b"x"}))
    np.testing.assert_allclose(data.inputs.mean((1, 2)), [[0, 0, 255]] * 2 + [[255, 0, 0]] * 2, atol=4)
    assert list(data.faults)[:1] == ["red/raw.CR2"]
    assert "1 file of a kind that is not read" in data.warnings[0]


def test_a_pixel_of_missing_data_does_not_flatten_the_other_images(load, tmp_path):
    ramp = np.linspace(0, 1, 400)
    files = {f"{name}/{n}.tif": deep(ramp, np.float32) for name in "ab" for n in range(3)}
    data = load(
        write_files(tmp_path / "d", {**files, "b/9.tif": deep([-9999, *ramp[1:]], np.float32)}), resize="stretch"
    )
    np.testing.assert_allclose(data.inputs[0, 0, :, 0], 255 * (np.arange(8) + 0.5) / 8, atol=4)
