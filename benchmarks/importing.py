"""How long JPEG files take to import, to open again and to read for an epoch, and the memory that it takes.

python -m benchmarks.importing [--counts 5000 50000] [--side 64] [--photo 320]
"""

import argparse
import io
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from benchmarks.common import print_table
from unlearn_core.data.dataset import SampleSet
from unlearn_core.spec.data import DataSpec
from unlearn_core.store.datasets import open_dataset
from unlearn_core.store.home import Store

_CLASSES, _BATCH = 10, 128


def write_photos(folder: Path, count: int, width: int) -> None:
    """Smooth colours with grain, which compress about as photographs do."""
    rng = np.random.default_rng(0)
    size = width, width * 3 // 4
    grain = rng.integers(0, 24, (size[1], size[0], 3), np.uint8)
    for number in range(count):
        smooth = Image.fromarray(rng.integers(0, 232, (6, 8, 3), np.uint8)).resize(size, Image.Resampling.BILINEAR)
        content = io.BytesIO()
        Image.fromarray(np.asarray(smooth) + grain).save(content, "JPEG", quality=85)
        path = folder / f"class{number % _CLASSES}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.getvalue())


def _opened(root: Path, side: int) -> SampleSet:
    return open_dataset(DataSpec(source=str(root / "photos"), image_size=side), 0, Store(root / "home"))


def opening(root: Path, side: int) -> float:
    start = time.perf_counter()
    _opened(root, side)
    return time.perf_counter() - start


def our_epoch(root: Path, side: int) -> float:
    import torch

    from unlearn_core.models.inputs import image_examples

    data = _opened(root, side)
    start = time.perf_counter()
    for _ in image_examples(data, torch.device("cpu")).batches(_BATCH, torch.Generator().manual_seed(0)):
        pass
    return time.perf_counter() - start


def their_epoch(root: Path, side: int) -> float:
    """The same tensors from torchvision, with a worker for each core."""
    from torch.utils.data import DataLoader
    from torchvision import datasets, transforms

    from unlearn_core.models.inputs import MEAN, STD

    steps = [
        transforms.Resize(side),
        transforms.CenterCrop(side),
        transforms.ToTensor(),
        transforms.Normalize(MEAN, STD),
    ]
    folder = datasets.ImageFolder(root / "photos", transforms.Compose(steps))
    batches = iter(DataLoader(folder, _BATCH, shuffle=True, num_workers=psutil.cpu_count() or 1))
    next(batches)  # starting the workers is not reading
    start = time.perf_counter()
    for _ in batches:
        pass
    return time.perf_counter() - start


def _watched(work: Callable[[Path, int], float], root: Path, side: int) -> tuple[float, int]:
    peak, done = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.02):
            peak = max(peak, psutil.Process().memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    seconds = work(root, side)
    done.set()
    return seconds, peak


def measured(work: Callable[[Path, int], float], root: Path, side: int) -> tuple[float, int]:
    """Seconds and peak bytes, in a new process so that nothing is remembered."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_watched, work, root, side).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[5_000, 50_000])
    parser.add_argument("--side", type=int, default=64, help="data.image_size")
    parser.add_argument("--photo", type=int, default=320, help="the files' width")
    args = parser.parse_args()
    rows = []
    for count in args.counts:
        with tempfile.TemporaryDirectory() as folder:
            write_photos(Path(folder) / "photos", count, args.photo)
            steps = (opening, opening, our_epoch, their_epoch)
            (first, peak), (second, _), (ours, _), (theirs, _) = (measured(s, Path(folder), args.side) for s in steps)
        rows.append(
            {
                "Files": f"{count:,}",
                "Import": f"{first:.1f} s ({1000 * first / count:.2f} ms a file)",
                "Peak memory": f"{peak / 2**20:.0f} MB",
                "Second opening": f"{second:.2f} s ({second / first:.1%})",
                "Epoch": f"{ours:.2f} s",
                "With ImageFolder": f"{theirs:.1f} s ({theirs / ours:.0f}x)",
            }
        )
    print_table(rows)


if __name__ == "__main__":
    main()
