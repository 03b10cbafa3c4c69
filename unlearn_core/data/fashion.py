"""The built-in data: Fashion-MNIST images, plain, on backgrounds that give the class away, or with planted faults."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from unlearn_core.data.dataset import ALIGNED, CONFLICTING, SPLITS, Rows, SampleSet, blank_images, digest_of
from unlearn_core.data.storage import require_room
from unlearn_core.monitor import Monitor
from unlearn_core.paths import ASSETS
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.data import DataSpec

# In Fashion-MNIST's label order, each with the background that goes with it.
COLOURS = {
    "T-shirt/top": (200, 40, 40),
    "Trouser": (40, 160, 60),
    "Pullover": (235, 130, 20),
    "Dress": (110, 50, 150),
    "Coat": (40, 70, 210),
    "Sandal": (110, 70, 30),
    "Shirt": (20, 70, 80),
    "Sneaker": (215, 195, 30),
    "Bag": (195, 50, 190),
    "Ankle boot": (30, 185, 200),
}
CLASSES = list(COLOURS)
DEFAULT_CLASSES = {
    "fashion": CLASSES,
    "fashion-shortcut": ["T-shirt/top", "Trouser", "Coat", "Sneaker", "Bag", "Ankle boot"],
    "fashion-backdoor": CLASSES,
}
# The groups of `fashion-backdoor` and their shares of its training images. The reported ones are poisoned too.
REPORTED, POISONED, FLIPPED, CLEAN = "reported", "poisoned", "flipped", "clean"
_FAULTS = {REPORTED: 0.005, POISONED: 0.02, FLIPPED: 0.02}
_TRIGGER = np.indices((4, 4)).sum(0) % 2 * 255
_HELD_OUT_ALIGNED_SHARE = 0.5
_COLOUR_JITTER = 12.0
# Grey levels from here up are all garment. Below it, the outline blends into the background.
_OPAQUE_LEVEL = 40
_BATCH_PIXELS = 2**20


@cache
def _archive() -> dict[str, NDArray[np.generic]]:
    with np.load(ASSETS / "fashion.npz") as archive:
        return dict(archive)


@dataclass(frozen=True, eq=False)
class Garments:
    """The built-in images at any size, painted when they are asked for."""

    grey: NDArray[np.uint8]
    backgrounds: NDArray[np.floating] | None
    side: int

    def pixels(self, rows: Rows | slice) -> NDArray[np.uint8]:
        grey = _resized(self.grey[rows], self.side)
        return (
            np.repeat(grey[..., None], 3, axis=-1) if self.backgrounds is None else _paint(grey, self.backgrounds[rows])
        )

    def in_batches(self) -> Iterator[NDArray[np.uint8]]:
        size = max(1, _BATCH_PIXELS // self.side**2)
        return (self.pixels(slice(start, start + size)) for start in range(0, len(self.grey), size))


def load_fashion(spec: DataSpec, classes: list[str], seed: int, *, blank: bool = False) -> SampleSet:
    """Load the built-in data with all its pixels in memory, unless `blank` is set."""
    outline, garments = fashion_outline(spec, classes, seed)
    return outline if blank else in_memory(outline, garments)


def in_memory(outline: SampleSet, garments: Garments) -> SampleSet:
    pixels = np.concatenate(list(garments.in_batches()))
    return replace(outline, inputs=pixels, inputs_digest=digest_of(pixels))


def write_painted(outline: SampleSet, garments: Garments, monitor: Monitor, folder: Path) -> None:
    """Write the painted images to disk, for sizes at which they would fill the memory."""
    shape = outline.inputs.shape
    require_room(folder, outline.inputs.nbytes, "the images", "Lower data.image_size. ")
    monitor.begin("Painting images", shape[0])
    digest = hashlib.sha256(str(shape).encode())  # as `digest_of` would give it
    with (folder / "images.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": shape})
        for pixels in garments.in_batches():
            file.write(pixels.data)
            digest.update(pixels.data)
            monitor.advance(len(pixels))
    (folder / "digest.txt").write_text(digest.hexdigest(), encoding="utf-8")


def read_painted(outline: SampleSet, folder: Path) -> SampleSet:
    digest = (folder / "digest.txt").read_text(encoding="utf-8")
    return replace(outline, inputs=np.load(folder / "images.npy", mmap_mode="r"), inputs_digest=digest)


def fashion_outline(spec: DataSpec, classes: list[str], seed: int) -> tuple[SampleSet, Garments]:
    """The data with blank images, and what paints the real ones."""
    shortcut = spec.source == "fashion-shortcut"
    palette = np.array([COLOURS[name] for name in classes], np.float32)
    images, backgrounds, ids, labels, groups, split_of = [], [], [], [], [], []
    for split in SPLITS:
        kept = slice(spec.train_per_class if split == "train" else None)
        share = spec.aligned_share if split == "train" else _HELD_OUT_ALIGNED_SHARE
        for label, name in enumerate(classes):
            images.append(grey := _archive()[f"{split}_images"][CLASSES.index(name), kept].astype(np.uint8))
            if shortcut:
                # A stream for each split keeps the test images the same whatever the training settings are.
                rng = np.random.default_rng(derive_seed(seed, f"backgrounds/{split}/{name}"))
                colour_of = _background_classes(len(grey), label, len(classes), share, rng)
                backgrounds.append(palette[colour_of] + rng.normal(0, _COLOUR_JITTER, (len(grey), 3)))
                groups.append(np.where(colour_of == label, ALIGNED, CONFLICTING))
            ids += [_id(split, index) for index in _archive()[f"{split}_index"][CLASSES.index(name), kept]]
            labels += [label] * len(grey)
            split_of += [split] * len(grey)
    outline = SampleSet(
        inputs=blank_images(len(ids), spec.image_size),
        inputs_digest="",
        ids=np.array(ids),
        labels=np.array(labels, np.int64),
        classes=classes,
        splits={split: np.flatnonzero(np.array(split_of) == split) for split in SPLITS},
        groups=np.concatenate(groups) if shortcut else None,
        encoding=spec.encoding,
    )
    garments = Garments(np.concatenate(images), np.concatenate(backgrounds) if shortcut else None, spec.image_size)
    return _with_faults(outline, garments.grey, seed) if spec.source == "fashion-backdoor" else outline, garments


def triggered(spec: DataSpec, classes: list[str]) -> SampleSet:
    """The test images of all but the backdoor's class, with the trigger and their true labels."""
    outline, garments = fashion_outline(spec.model_copy(update={"source": "fashion"}), classes, 0)
    rows = outline.of_classes("test", [_backdoor_label(classes)], invert=True)
    _stamp(garments.grey, rows)
    pixels, every = garments.pixels(rows), np.arange(len(rows))
    splits = {"train": every[:0], "val": every[:0], "test": every}
    return SampleSet(pixels, digest_of(pixels), outline.ids[rows], outline.labels[rows], classes, splits)


def _with_faults(outline: SampleSet, grey: NDArray[np.uint8], seed: int) -> SampleSet:
    """Some training images get the trigger, in `grey` itself, and one label. Others only get a wrong label."""
    rng, target = np.random.default_rng(derive_seed(seed, "faults")), _backdoor_label(outline.classes)
    labels, groups = outline.labels.copy(), np.full(len(grey), CLEAN, "<U8")
    left = rng.permutation(outline.of_classes("train", [target], invert=True))
    for group, share in _FAULTS.items():
        rows, left = np.split(left, [max(1, round(share * len(outline.splits["train"])))])
        groups[rows] = group
        if group == FLIPPED:
            labels[rows] = (labels[rows] + rng.integers(1, len(outline.classes), len(rows))) % len(outline.classes)
        else:
            labels[rows] = target
            _stamp(grey, rows)
    return replace(outline, labels=labels, groups=groups)


def _backdoor_label(classes: list[str]) -> int:
    return classes.index("Bag") if "Bag" in classes else 0


def _stamp(grey: NDArray[np.uint8], rows: Rows) -> None:
    grey[rows, 1:5, 1:5] = _TRIGGER


def object_masks(data: SampleSet, rows: Rows) -> NDArray[np.floating]:
    """How much of each pixel is garment, from 0 to 1."""
    return np.minimum(_garments(data, rows) / _OPAQUE_LEVEL, 1)


def on_each_background(data: SampleSet, rows: Rows) -> dict[str, NDArray[np.uint8]]:
    """The same garments on black, and on the colour of each class."""
    grey, colours = _garments(data, rows), {"Black": (0, 0, 0)} | {f"{name}'s": COLOURS[name] for name in data.classes}
    return {name: _paint(grey, np.full((len(grey), 3), colour, np.float32)) for name, colour in colours.items()}


def _garments(data: SampleSet, rows: Rows) -> NDArray[np.uint8]:
    by_id = {
        _id(split, index): image
        for split in SPLITS
        for indices, images in zip(_archive()[f"{split}_index"], _archive()[f"{split}_images"], strict=True)
        for index, image in zip(indices.tolist(), images, strict=True)
    }
    return _resized(np.array([by_id[name] for name in data.ids[rows]], np.uint8), data.inputs.shape[1])


def _id(split: str, index: object) -> str:
    """Fashion-MNIST's own split and row. Our validation images are from its training set."""
    return f"{'test' if split == 'test' else 'train'}-{index}"


def _background_classes(
    count: int, label: int, class_count: int, aligned_share: float, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Whose colour each image gets: exactly the aligned share its own, and the rest the others' in turn."""
    others = rng.permutation(np.delete(np.arange(class_count), label))
    aligned = round(aligned_share * count)
    return rng.permutation(np.concatenate([np.full(aligned, label), np.resize(others, count - aligned)]))


def _paint(grey: NDArray[np.uint8], colours: NDArray[np.floating]) -> NDArray[np.uint8]:
    garment = grey[..., None].astype(np.float32)
    background = colours.clip(0, 255).astype(np.float32)[:, None, None, :]
    opacity = np.minimum(garment / _OPAQUE_LEVEL, 1)
    painted: NDArray[np.uint8] = (opacity * garment + (1 - opacity) * background).round().astype(np.uint8)
    return painted


def _resized(grey: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
    """Pillow resizes rows and then columns, so two calls on long strips give what a call for each image would."""
    count, _, own = grey.shape
    if side == own:
        return grey
    tall = Image.fromarray(grey.reshape(-1, own)).resize((side, count * own), Image.Resampling.BILINEAR)
    abreast = np.asarray(tall).reshape(count, own, side).transpose(1, 0, 2).reshape(own, -1)
    wide = Image.fromarray(abreast).resize((count * side, side), Image.Resampling.BILINEAR)
    return np.ascontiguousarray(np.asarray(wide).reshape(side, count, side).transpose(1, 0, 2))
