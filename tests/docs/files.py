"""The files that the examples speak of, at toy size."""

import numpy as np
import torch

from tests.support import coloured_classes, write_files
from unlearn_core.models.architectures import small_cnn


def write_example_files(folder):
    photos = {f"photos/{name}": image for name, image in coloured_classes(["cat", "dog", "fox"], 24).items()}
    names = [name.removeprefix("photos/") for name in photos]
    labels = [f"{name},{name[:3]},Person {number % 12}" for number, name in enumerate(names)]
    rows = np.random.default_rng(0).normal(size=(210, 3))
    customers = [f"c-{number:04},{a},{b},{'stays' if a > c else 'leaves'}" for number, (a, b, c) in enumerate(rows)]
    texts = {
        "photos/labels.csv": ["path,label,subject", *labels],
        "erasure-requests.txt": ["Person 1", "Person 2"],
        "val.txt": names[::8],
        "customers.csv": ["id,age,spend,label", *customers],
        "forget.csv": ["a,b,c,label", *(f"{a},{b},{c},{int(a > 0)}" for a, b, c in rows[:40])],
    }
    write_files(folder, {**photos, **{name: "\n".join(lines).encode() for name, lines in texts.items()}})
    np.save(folder / "head.npy", rows[:2])
    for name in ("best.pth.tar", "unlearned.pt"):
        torch.save({"state_dict": small_cnn(3, 28).state_dict()}, folder / name)
