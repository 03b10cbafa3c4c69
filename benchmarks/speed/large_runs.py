"""Real runs for the screens to show, at the usual size and at large ones."""

import struct

import numpy as np

from unlearn_core import run
from unlearn_core.data.fashion import DEFAULT_CLASSES, load_fashion
from unlearn_core.spec.data import DataSpec
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result

_LOOKING = {"kind": "explore", "recipe.epochs": 1}


def demonstration() -> Result:
    return run("cupid-fashion")


def of_many_samples(count: int) -> Result:
    """The built-in images, small and repeated with noise, in MNIST's files. About `count` are to be forgotten."""
    data = load_fashion(DataSpec(source="fashion", image_size=12), DEFAULT_CLASSES["fashion-shortcut"], 0)
    random, folder = np.random.default_rng(0), Store().home / "many"
    folder.mkdir()
    for prefix, total in (("train", count * 3 // 2), ("t10k", 1000)):
        rows = random.integers(len(data.labels), size=total)
        pixels = data.inputs[rows, ..., 0] // 2 + random.integers(128, size=(total, 12, 12), dtype=np.uint8)
        for name, array in (("images-idx3", pixels), ("labels-idx1", data.labels[rows].astype(np.uint8))):
            header = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape)
            (folder / f"{prefix}-{name}-ubyte").write_bytes(header + array.tobytes())
    changes = {"data.source": str(folder), "data.image_size": 12, "forget": {"fraction": 0.75}}
    return run("cupid-fashion", {**_LOOKING, **changes})


def of_resnet50() -> Result:
    changes = {"model.architecture": "resnet50", "data.image_size": 32, "data.train_per_class": 40}
    return run("cupid-fashion", {**_LOOKING, **changes})


def fill_history(like: Result, total: int) -> None:
    """With copies of a run's record."""
    runs = Store().runs
    findings = runs.findings(like.id)
    for number in range(len(runs.newest()), total):
        with runs.start({**like.spec, "seed": number}, f"Copy {number}") as run_id:
            runs.record(run_id, findings, like.traces)
            runs.finish(run_id, "done")
