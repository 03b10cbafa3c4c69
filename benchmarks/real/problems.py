"""The problems and their requests, each as a spec for any seed. A recipe is fixed once it trains its model well."""

import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors.torch import save_file

from benchmarks.real import census

Table = dict[str, Any]


@dataclass(frozen=True)
class Place:
    data: Path  # the folder with the public data sets
    work: Path  # for what is made from them


@dataclass(frozen=True)
class Problem:
    spec: Callable[[Place, int], Table]
    requests: dict[str, Callable[[Place, int], Table]]  # each gives the table `forget`
    # Where a training takes a minute, only these rivals run, against fewer retrained models.
    rivals: tuple[str, ...] | None = None
    # The first of a request's three seeds, if not 0. Once a seed has had a say in a default, take the next ones.
    first_seeds: dict[str, int] = field(default_factory=dict)

    def seeds(self, request: str) -> range:
        return range(first := self.first_seeds.get(request, 0), first + 3)


def spec_of(problem: str, request: str, seed: int, place: Place) -> Table:
    chosen = PROBLEMS[problem]
    return {**chosen.spec(place, seed), "forget": chosen.requests[request](place, seed), "seed": seed}


def _drawn(names: Sequence[str], count: int, seed: int) -> list[str]:
    return list(map(str, np.random.default_rng(seed).choice(names, count, replace=False)))


def _a_class(*names: str) -> Callable[[Place, int], Table]:
    return lambda _, seed: {"classes": [names[seed % len(names)]]}


def _a_tenth(place: Place, seed: int) -> Table:
    return {"fraction": 0.1}


def _writers(place: Place, seed: int) -> Table:
    recipe = {"epochs": 30, "learning_rate": 0.003}
    return {"data": {"source": str(place.data / "omniglot-writers.zip")}, "recipe": recipe}


def _some_writers(count: int, place: Place, seed: int) -> Table:
    with zipfile.ZipFile(place.data / "omniglot-writers.zip") as archive:
        labels = pd.read_csv(archive.open(next(name for name in archive.namelist() if name.endswith("labels.csv"))))
    return {"subjects": _drawn(sorted(set(labels["subject"])), count, seed)}


def _photographs(recipe: Table, place: Place, seed: int) -> Table:
    data = {"source": str(place.data / "cifar10-small.zip"), "image_size": 32, "train_per_class": 400}
    return {"data": data, "recipe": {"epochs": 25, **recipe}}


@cache
def _census_table(place: Place) -> pd.DataFrame:
    return census.prepared(place.data)


def _census(place: Place, seed: int) -> Table:
    source, checkpoint = place.work / "census.parquet", place.work / f"census-{seed}.safetensors"
    if not source.exists():
        _census_table(place).to_parquet(source)
    if not checkpoint.exists():
        save_file(census.trained(_census_table(place), seed).state_dict(), checkpoint)
    return census.spec(source, checkpoint)


def _some_rows(count: int, place: Place, seed: int) -> Table:
    return {"ids": _drawn(_census_table(place).query("split == 'train'")["id"].tolist(), count, seed)}


def _actions(place: Place, seed: int) -> Table:
    return {
        "data": {"source": str(place.data / "bar-128.zip"), "image_size": 64},
        "model": {"architecture": "resnet18"},
        "recipe": {"start": "imagenet", "epochs": 3, "batch_size": 64},
        "audit": {"references": 5},
    }


# Neighbours in meaning, so that a message can be mistaken.
_INTENTS = (
    *("card_arrival", "card_delivery_estimate", "card_linking", "card_not_working", "lost_or_stolen_card"),
    *("pending_top_up", "top_up_failed", "top_up_reverted", "pending_transfer", "failed_transfer"),
    *("declined_transfer", "transfer_timing", "exchange_rate", "exchange_charge", "verify_my_identity"),
    *("why_verify_identity", "request_refund", "Refund_not_showing_up", "pin_blocked", "change_pin"),
)


def _intents(place: Place, seed: int) -> Table:
    data = {"source": str(place.data / "banking77"), "classes": list(_INTENTS), "train_per_class": 50}
    return {
        "data": {**data, "max_tokens": 24},
        "model": {"architecture": "hf/sentence-transformers/all-MiniLM-L6-v2"},
        "recipe": {"epochs": 3, "learning_rate": 3e-4},
        "audit": {"references": 5},
    }


def _shortcut(place: Place, seed: int) -> Table:
    return {"data": {"source": "fashion-shortcut"}}


_CIFAR = _a_class("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
_SGD = {"optimizer": "sgd", "learning_rate": 0.1, "weight_decay": 5e-4, "crop_padding": 4, "flip": True}

PROBLEMS = {
    "writers": Problem(_writers, {"8 people": partial(_some_writers, 8), "1 person": partial(_some_writers, 1)}),
    "photographs": Problem(partial(_photographs, {"learning_rate": 0.003}), {"a tenth": _a_tenth, "a class": _CIFAR}),
    "photographs-sgd": Problem(partial(_photographs, _SGD), {"a tenth": _a_tenth, "a class": _CIFAR}),
    "census": Problem(_census, {"20 rows": partial(_some_rows, 20), "1,000 rows": partial(_some_rows, 1000)}),
    "actions": Problem(
        _actions,
        {
            "a class": _a_class("climbing", "diving", "fishing", "pole vaulting", "racing", "throwing"),
            "a tenth": _a_tenth,
        },
        rivals=("gradient-ascent", "cupid"),
    ),
    "intents": Problem(
        _intents,
        {"a class": _a_class(*_INTENTS[::3]), "200 messages": lambda place, seed: {"fraction": 0.2}},
        rivals=("delete", "cupid"),
    ),
    "shortcut": Problem(
        _shortcut,
        {
            "a class": _a_class("T-shirt/top", "Trouser", "Coat", "Sneaker", "Bag", "Ankle boot"),
            "a group": lambda place, seed: {"groups": ["conflicting"]},
        },
        first_seeds={"a class": 9, "a group": 3},
    ),
}
