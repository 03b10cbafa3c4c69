"""The sampled curvature: its time for 1,000 classes against the exact one's for 10, and how far their masks agree."""

import copy
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.datasets import load_sample_images
from torch import Tensor, nn

from benchmarks.speed.racing import OURS, Row, race, row
from unlearn_core import hessian_diagonal
from unlearn_core.geometry.partition import pathway_mask
from unlearn_core.spec.methods.cupid import Settings

_SIDE, _SEEDS = 96, 3


def mask_of(model: nn.Module, inputs: Tensor, **options: Any) -> np.ndarray:
    diagonal, usual = hessian_diagonal(model, inputs, model(inputs).argmax(1), **options), Settings(name="cupid")
    saliency = {name: (w.detach() ** 2 * diagonal[name]).cpu().numpy() for name, w in model.named_parameters()}
    return np.concatenate([m.ravel() for m in pathway_mask(saliency, usual.mask_share, usual.mask_scope).values()])


def rows(device: torch.device, rounds: int) -> Iterator[Row]:
    many: Any = timm.create_model("resnet18.a1_in1k", pretrained=True).to(device).eval()
    few, transform = copy.deepcopy(many), timm.data.create_transform(_SIDE)  # type: ignore[attr-defined]
    few.fc = nn.Linear(many.fc.in_features, 10, device=device)
    inputs = torch.stack([transform(Image.fromarray(each)) for each in load_sample_images().images]).to(device)
    exact = mask_of(many, inputs, estimator="gauss-newton")
    shares = [mask_of(many, inputs, seed=seed)[exact].mean() for seed in range(_SEEDS)]
    check = f"its mask has {min(shares):.1%} to {max(shares):.1%} of the exact one's weights"
    batch = inputs.repeat(8, 1, 1, 1)
    measure = partial(hessian_diagonal, inputs=batch, labels=batch.new_zeros(len(batch)).long())
    timings = race({OURS: partial(measure, many), "10 classes": partial(measure, few)}, rounds, device, memory=False)
    yield row("Curvature, 1,000 classes", f"ResNet-18, {_SIDE} px", timings, "10 classes", 0.33, check)
