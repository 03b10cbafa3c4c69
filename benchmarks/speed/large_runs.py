"""Real runs for the screens to show, at the usual size and at large ones."""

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
    """The built-in images, small, and repeated with noise until `count` of them are to be forgotten."""
    data = load_fashion(DataSpec(image_size=12), DEFAULT_CLASSES["fashion-shortcut"], 0)
    random, path, total = np.random.default_rng(0), Store().home / "many.npz", count * 3 // 2
    rows = random.integers(len(data.labels), size=total)
    pixels = data.inputs[rows] // 2 + random.integers(128, size=(total, 12, 12, 3), dtype=np.uint8)
    test = slice(0, 600)
    np.savez(
        path,
        x_train=pixels,
        y_train=data.labels[rows],
        x_val=pixels[test] // 2,
        y_val=data.labels[rows[test]],
        x_test=data.inputs[test],
        y_test=data.labels[test],
    )
    changes = {"data.source": str(path), "data.image_size": 12, "forget": {"fraction": count / total}}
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
