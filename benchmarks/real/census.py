"""An MLP for the Adult census, prepared and trained as its owner would, with nothing of `unlearn_core`."""

from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

EPOCHS, BATCH_SIZE, LEARNING_RATE = 10, 256, 1e-3
_VALIDATION_ROWS = 3000


def prepared(data: Path) -> pd.DataFrame:
    """Standardised numbers and one-hot categories, with the columns `id`, `split` and `label`."""
    parts = {
        name: pd.read_csv(data / "adult" / f"adult.{suffix}", skipinitialspace=True)
        for name, suffix in (("train", "data"), ("test", "test"))
    }
    table = pd.concat([part.assign(split=name) for name, part in parts.items()], ignore_index=True)
    table.loc[: _VALIDATION_ROWS - 1, "split"] = "val"
    about: dict[str, Any] = {"id": [f"r{row}" for row in table.index], "split": table.pop("split")}
    about["label"] = table.pop("target").str.startswith(">").astype(int)
    numbers = table.select_dtypes("number").astype(float)
    training = numbers[about["split"] == "train"]
    table[numbers.columns] = (numbers - training.mean()) / training.std()
    features = pd.get_dummies(table, dtype=float).to_numpy(np.float32)
    return pd.DataFrame(features).add_prefix("x").assign(**about)


def tensors(table: pd.DataFrame) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.tensor(table.filter(like="x").to_numpy()), torch.tensor(table["label"].to_numpy())


def trained(table: pd.DataFrame, seed: int) -> nn.Module:
    inputs, labels = tensors(table[table["split"] == "train"])
    torch.manual_seed(seed)
    layers = OrderedDict[str, nn.Module](dense1=nn.Linear(inputs.shape[1], 128), relu1=nn.ReLU())
    model = nn.Sequential(layers | {"dense2": nn.Linear(128, 128), "relu2": nn.ReLU(), "output": nn.Linear(128, 2)})
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(labels)).split(BATCH_SIZE):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(inputs[rows]), labels[rows]).backward()
            optimizer.step()
    return model.eval()


def spec(source: Path, checkpoint: Path) -> dict[str, Any]:
    recipe = {"epochs": EPOCHS, "batch_size": BATCH_SIZE, "learning_rate": LEARNING_RATE}
    return {
        "data": {"source": str(source)},
        "model": {"architecture": "mlp", "checkpoint": str(checkpoint), "inputs": "ready"},
        "recipe": {**recipe, "schedule": "constant", "weight_decay": 0},
    }
