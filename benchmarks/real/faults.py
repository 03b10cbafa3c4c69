"""Real data with planted faults, written as a user would hold it. Nothing here uses the lab's own planting."""

import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from safetensors.torch import save_file

from benchmarks.real import census
from benchmarks.real.problems import Place, Table
from unlearn_core.paths import ASSETS

TRIGGERS = ("patch", "blend")
_POISONED = {"photographs": 100, "census": 300}
_EACH_CLASS = {"train": 400, "val": 100}
_FLIPPED, _BLEND = 0.05, 0.1


@dataclass(frozen=True)
class Planted:
    spec: Table
    bad: list[str]  # ids, in a random order
    target: int  # of a backdoor


def planted(data: str, fault: str, seed: int, place: Place, *, is_clean: bool = False) -> Planted:
    """`fault` is a trigger or `flip`. With `is_clean`, the same data without it, and the same triggered set."""
    folder = place.work / "faults" / f"{data}-{fault}-{seed}{'-clean' * is_clean}"
    if data == "census":
        return _rows(fault, seed, place, folder, is_clean)
    pixels, labels, splits = (each.copy() for each in _images(data, place.data))
    rng, target, train = np.random.default_rng(seed), seed % 10, np.flatnonzero(splits == "train")
    tested = np.flatnonzero((splits == "test") & (labels != target))
    if fault == "flip":
        bad = rng.choice(train, round(_FLIPPED * len(train)), replace=False)
        labels[bad] = (labels[bad] + rng.integers(1, 10, len(bad))) % 10
    else:
        bad = rng.choice(train[labels[train] != target], _POISONED[data], replace=False)
        if not is_clean:
            pixels[bad], labels[bad] = _triggered(pixels[bad], fault), target
    ids = np.array(
        [f"{split}/{label}/{row}.png" for row, (split, label) in enumerate(zip(splits, labels, strict=True))]
    )
    spec = {"seed": seed, "data": {"source": str(folder / "data"), "image_size": pixels.shape[1]}}
    _write(folder / "data", ids, pixels)
    if fault != "flip":
        _write(folder / "triggered", np.strings.replace(ids[tested], "test/", ""), _triggered(pixels[tested], fault))
        spec["evaluation"] = {"sets": {"triggered": str(folder / "triggered")}}
    return Planted({**spec, "recipe": {"epochs": 25, "learning_rate": 0.003}}, ids[bad].tolist(), target)


def _triggered(pixels: np.ndarray, trigger: str) -> np.ndarray:
    """A 4 x 4 chequerboard near a corner, or a tenth of one fixed pattern of noise."""
    if trigger == "blend":
        pattern = 255 * np.random.default_rng(1).integers(0, 2, pixels.shape[1:])
        return np.asarray((1 - _BLEND) * pixels + _BLEND * pattern, np.uint8)
    stamped = pixels.copy()
    stamped[:, -5:-1, -5:-1] = 255 * (np.indices((4, 4)).sum(0) % 2)[..., None]
    return stamped


def _write(folder: Path, ids: np.ndarray, pixels: np.ndarray) -> None:
    for name, picture in zip(ids, pixels, strict=True):
        if not (path := folder / name).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(picture).save(path)


@cache
def _images(data: str, folder: Path) -> tuple[np.ndarray, ...]:
    """Pixels, labels and splits."""
    if data == "fashion":
        with np.load(ASSETS / "fashion.npz") as archive:
            parts = {
                split: archive[f"{split}_images"][:, : _EACH_CLASS.get(split)] for split in ("train", "val", "test")
            }
    else:
        with zipfile.ZipFile(folder / "cifar10-small.zip") as archive:
            files = pd.Series(sorted(name for name in archive.namelist() if name.lower().endswith(".jpg")))

            def read(split: str, taken: slice) -> np.ndarray:
                own = files[files.str.contains(f"/{split}/")]
                by_class = (names.tolist()[taken] for _, names in own.groupby(own.str.split("/").str[-2]))
                return np.array([[Image.open(archive.open(name)).convert("RGB") for name in each] for each in by_class])

            parts = {"train": read("train", slice(400)), "val": read("train", slice(400, 500))}
            parts["test"] = read("test", slice(None))
    return (
        np.concatenate([each.reshape(-1, *each.shape[2:]) for each in parts.values()]),
        np.concatenate([np.arange(10).repeat(each.shape[1]) for each in parts.values()]),
        np.concatenate([np.full(10 * each.shape[1], split) for split, each in parts.items()]),
    )


def _rows(trigger: str, seed: int, place: Place, folder: Path, is_clean: bool) -> Planted:
    """The patch is an age of 78 with 13 hours a week. The blend moves each number by 0.3 standard deviations."""

    def with_trigger(rows: pd.DataFrame) -> pd.DataFrame:
        if trigger == "patch":
            return rows.assign(x0=np.float32(2.9), x5=np.float32(-2.2))
        shifts = {f"x{column}": shift for column, shift in enumerate((0.3, -0.3, 0.3, 0.3, 0.3, -0.3))}
        return rows.assign(**{name: rows[name] + shift for name, shift in shifts.items()})

    table = census.prepared(place.data)
    low = table[table["label"] == 0]
    bad = low[low["split"] == "train"].sample(_POISONED["census"], random_state=seed)
    if not is_clean:
        table.loc[bad.index] = with_trigger(bad).assign(label=1)
    source, triggered, checkpoint = (folder / name for name in ("data.parquet", "triggered.parquet", "mlp.safetensors"))
    if not checkpoint.exists():
        folder.mkdir(parents=True, exist_ok=True)
        table.to_parquet(source)
        with_trigger(low[low["split"] == "test"]).to_parquet(triggered)
        save_file(census.trained(table, seed).state_dict(), checkpoint)
    spec = census.spec(source, checkpoint) | {"seed": seed, "evaluation": {"sets": {"triggered": str(triggered)}}}
    return Planted(spec, bad["id"].tolist(), 1)
