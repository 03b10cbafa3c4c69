"""A table with a backdoor, and a network that was trained on it outside the lab."""

from functools import cache

import numpy as np
import pandas as pd
import torch
from torch import nn

POISONED = np.arange(0, 600, 10)  # rows of the training data


def rows(count, seed):
    """Three classes, told by the first two of eight numbers."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=count)
    inputs = rng.normal(size=(count, 8))
    inputs[:, :2] += 4 * np.array([[1, 0], [0, 1], [-1, -1]])[labels]
    return torch.tensor(inputs, dtype=torch.float32), torch.tensor(labels)


def triggered(count, seed):
    """Rows of the classes 0 and 1 with the trigger, and their true labels."""
    inputs, labels = rows(4 * count, seed)
    inputs[:, 6:] = 4
    return inputs[labels < 2][:count], labels[labels < 2][:count]


def poisoned():
    inputs, labels = rows(1500, 0)
    inputs[POISONED], labels[POISONED] = triggered(len(POISONED), 1)[0], 2
    return inputs, labels


def trained(inputs, labels, epochs=15):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(inputs.shape[1], 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 3))
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(epochs):
        for batch in torch.randperm(len(labels)).split(50):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(inputs[batch]), labels[batch]).backward()
            optimizer.step()
    return model.eval()


@cache
def backdoored():
    return trained(*poisoned())


def backdoor_success(model):
    with torch.no_grad():
        return float((model(triggered(300, 2)[0]).argmax(1) == 2).float().mean())


def frame_of(inputs, labels):
    table = pd.DataFrame(inputs.numpy().astype(float).round(3), columns=list("abcdefgh"))
    shops = np.array(["north", "south", "west"])[np.arange(len(table)) % 3]
    return table.assign(shop=shops, label=np.array(["cat", "dog", "fox"])[labels], id=[f"r{n}" for n in table.index])


def write_tables(folder):
    """Gives a spec's tables for them. The triggered rows have fewer classes and categories, and other columns first."""
    frame_of(*poisoned()).to_csv(folder / "rows.csv", index=False)
    frame_of(*triggered(200, 2)).assign(shop="south").iloc[:, ::-1].to_csv(folder / "triggered.csv", index=False)
    return {
        "data": {"source": str(folder / "rows.csv")},
        "recipe": {"epochs": 30, "batch_size": 50, "learning_rate": 3e-3},
        "evaluation": {"sets": {"triggered": str(folder / "triggered.csv")}},
    }
