"""Grey images with more than eight bits. They share one range, since a level must mean the same in all of them."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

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
