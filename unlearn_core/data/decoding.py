"""Images to one memory-mapped array of RGB squares.

Grey images with more than eight bits share one range, since a level must mean the same in all of them.
"""

import io
import json
import math
import os
import threading
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from pillow_heif import register_heif_opener

from unlearn_core.data import limits
from unlearn_core.data.catalogue import Images, ReadImage
from unlearn_core.data.dataset import digest_of
from unlearn_core.data.files import TooLarge
from unlearn_core.data.storage import require_room
from unlearn_core.monitor import Monitor
from unlearn_core.spec.data import DataSpec

Grey = NDArray[np.float64]

_FAR = 8


def is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


class Levels:
    """`images` gives the deep ones of a dataset. It is called only once one of them is met."""

    def __init__(self, images: Callable[[], Iterable[Image.Image]]) -> None:
        self._images, self._lock = images, threading.Lock()
        self._extremes: dict[str, tuple[float, float]] | None = None

    def in_eight_bits(self, image: Image.Image) -> Image.Image:
        """Pillow's `convert` would clip 16-bit grey to white, and floats from 0 to 1 to black."""
        black, white = self._range(_kind(image))
        scale = (255 if white == 1 else 256) / (white - black)
        return Image.fromarray(((_values(image) - black) * scale).clip(0, 255).astype(np.uint8))

    def _range(self, kind: str) -> tuple[float, float]:
        """Rounded outward to powers of two, so that it says next to nothing of any one image."""
        with self._lock:
            if self._extremes is None:
                by_kind = defaultdict(list)
                for image in self._images():
                    by_kind[_kind(image)].append(np.quantile(_values(image), (0, 0.01, 0.99, 1)))
                self._extremes = {name: _extremes(np.array(rows)) for name, rows in by_kind.items()}
        least, most = self._extremes.get(kind, (0, 0))
        white = _power_of_two(most) if kind == "F" else max(256, _power_of_two(most + 1))
        return -_power_of_two(-least) if least < 0 else 0, white


def _extremes(quantiles: Grey) -> tuple[float, float]:
    """From each image's least, nearly least, nearly greatest and greatest value.

    A few pixels far out in a few images mark missing data or a fault of the sensor. They would flatten all the others.
    """
    far = _FAR * max(1, np.abs(quantiles[:, 1:3]).max())
    is_far = np.abs(quantiles[:, [0, 3]]).max(1) > far
    if 2 * is_far.sum() < len(is_far):
        quantiles = np.concatenate([quantiles[~is_far].ravel(), quantiles[is_far, 1:3].ravel()])
    return quantiles.min(), quantiles.max()


def _kind(image: Image.Image) -> str:
    return image.mode[:4]  # I, I;16 in either byte order, or F


def _values(image: Image.Image) -> Grey:
    return np.nan_to_num(np.asarray(image, np.float64), posinf=0, neginf=0)


def _power_of_two(value: float) -> float:
    return 2.0 ** math.ceil(math.log2(max(value, 1)))


VERSION = 4
# Pillow would otherwise try every format that it knows, and one of them starts Ghostscript.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF", "HEIF")
# Each thread may hold one image at full size.
_MOST_THREADS = 16
_FILES_A_TASK = 16
_LONGEST_RATIO = 8

Pixels = NDArray[np.uint8]

# Our own limit is lower, and is reported with the file's name.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


class Framing(NamedTuple):
    """How an image becomes a square."""

    side: int
    resize: str = "crop"
    crop_share: float = 1.0
    interpolation: str = "bilinear"
    resizer: str | None = None

    @classmethod
    def of(cls, spec: DataSpec) -> "Framing":
        return cls(spec.image_size, **{key: value for key in cls._fields[1:] if (value := getattr(spec, key))})


@dataclass(frozen=True)
class Decoded:
    images: Pixels  # a row for each sample of the catalogue; black where unreadable
    fingerprints: NDArray[np.uint64]  # equal for equal images
    unreadable: dict[int, str]  # row -> why

    @property
    def digest(self) -> str:
        return digest_of(self.fingerprints)


def decode_image(content: bytes | Pixels, framing: Framing, levels: Levels | None = None) -> Pixels:
    image = _opened(content, framing) if isinstance(content, bytes) else Image.fromarray(content)
    if is_deep(image):
        image = (levels or Levels([image].copy)).in_eight_bits(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(_squared(image.convert("RGB"), framing))


def _squared(image: Image.Image, framing: Framing) -> Image.Image:
    """The very pixels of torchvision's Resize and CenterCrop."""
    side, scaled, short = framing.side, int(framing.side / framing.crop_share), min(image.size)
    if (
        framing.resize != "stretch" and max(image.size) > _LONGEST_RATIO * short
    ):  # scaled whole, it could fill the memory
        image = _centre(image, min(image.width, _LONGEST_RATIO * short), min(image.height, _LONGEST_RATIO * short))
    width, height = (scaled if framing.resize == "stretch" else int(scaled * each / short) for each in image.size)
    image = _resized(image, width, height, framing)
    return _centre(image, side, side, math.floor if framing.resize == "crop-floor" else round)


def _resized(image: Image.Image, width: int, height: int, framing: Framing) -> Image.Image:
    if framing.resizer != "torchvision":
        return image.resize((width, height), Image.Resampling[framing.interpolation.upper()])
    from torchvision.transforms.v2 import InterpolationMode, functional

    mode = InterpolationMode(framing.interpolation.replace("nearest", "nearest-exact"))
    resized = functional.resize(functional.pil_to_tensor(image), [height, width], mode)
    return Image.fromarray(resized.permute(1, 2, 0).numpy())


def _centre(image: Image.Image, width: int, height: int, whole: Callable[[float], int] = round) -> Image.Image:
    left, top = whole((image.width - width) / 2), whole((image.height - height) / 2)
    return image.crop((left, top, left + width, top + height))


def original_sizes(source: Images, count: int) -> set[tuple[int, int]]:
    """Return the sizes of some images, sampled from all over the source's `count`."""
    sizes = set()
    with source.reader() as read:
        for row in range(0, count, -(-count // 50)):
            with suppress(Exception):
                content = read(row)
                sizes.add((_header(content) if isinstance(content, bytes) else Image.fromarray(content)).size)
    return sizes or {(0, 0)}


def _header(content: bytes) -> Image.Image:
    """Not decoded yet."""
    too_large = TooLarge(f"over the limit of {limits.PIXELS:,} pixels")
    try:
        image = Image.open(io.BytesIO(content), formats=FORMATS)
    except Image.DecompressionBombError:
        raise too_large from None
    if image.width * image.height > limits.PIXELS:
        raise too_large
    return image


def _opened(content: bytes, framing: Framing) -> Image.Image:
    image, side = _header(content), round(framing.side / framing.crop_share)
    if not framing.resizer:
        image.draft("RGB", (2 * side, 2 * side))  # JPEG decodes much faster at a fraction of its size
    ImageOps.exif_transpose(image, in_place=True)
    return image


def levels_of(read: ReadImage, rows: Iterable[int]) -> Levels:
    def deep_images() -> Iterator[Image.Image]:
        for row in rows:
            with suppress(Exception):  # decoding it says what is wrong
                if isinstance(content := read(row), bytes) and is_deep(image := _header(content)):
                    yield image.copy()

    return Levels(deep_images)


def decode_rows(
    read: ReadImage, framing: Framing, rows: Iterable[int], levels: Levels | None = None
) -> tuple[Pixels, dict[int, str]]:
    """The images, and why some of them are black. Without `levels`, these rows are taken for the whole dataset."""
    rows, side = list(rows), framing.side
    images, unreadable, levels = np.zeros((len(rows), side, side, 3), np.uint8), {}, levels or levels_of(read, rows)
    for image, row in zip(images, rows, strict=True):
        try:
            image[:] = decode_image(read(row), framing, levels)
        except TooLarge as error:
            unreadable[row] = str(error)
        except Exception as error:  # decoders raise many kinds of error on damaged files
            unreadable[row] = getattr(error, "strerror", None) or "damaged, or not an image"
    return images, unreadable


def write_decoded(source: Images, count: int, framing: Framing, monitor: Monitor, folder: Path) -> None:
    """Appends to a plain file, so that memory holds a few batches however large the whole is."""
    side = framing.side
    require_room(folder, count * side * side * 3, "the decoded images", "Lower data.image_size. ")
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    tasks = [range(start, min(start + _FILES_A_TASK, count)) for start in range(0, count, _FILES_A_TASK)]
    fingerprints, unreadable = bytearray(), dict[int, str]()
    monitor.begin("Reading images", count)
    with source.reader() as read, ThreadPoolExecutor(threads) as pool, (folder / "images.npy").open("wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": (count, side, side, 3)}
        np.lib.format.write_array_header_1_0(file, header)
        decode = partial(decode_rows, read, framing, levels=levels_of(read, range(count)))
        for start in range(0, len(tasks), 8 * threads):
            for images, faults in pool.map(decode, tasks[start : start + 8 * threads]):
                file.write(images.data)
                fingerprints += b"".join(blake2b(image, digest_size=8).digest() for image in images)
                unreadable |= faults
                monitor.advance(len(images))
    np.save(folder / "fingerprints.npy", np.frombuffer(fingerprints, np.uint64))
    (folder / "unreadable.json").write_text(json.dumps(list(unreadable.items())), encoding="utf-8")


def read_decoded(folder: Path) -> Decoded:
    unreadable = dict(json.loads((folder / "unreadable.json").read_text(encoding="utf-8")))
    return Decoded(np.load(folder / "images.npy", mmap_mode="r"), np.load(folder / "fingerprints.npy"), unreadable)
