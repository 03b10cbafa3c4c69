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
from timm.utils.random import random_seed
from torch import Tensor, nn

from benchmarks.speed.racing import OURS, Row, race, row
from unlearn_core import hessian_diagonal
from unlearn_core.geometry.partition import top_count, top_mask
from unlearn_core.spec.methods.cupid import Settings

_SIDE, _SEEDS, _CROPS = 96, 3, 8
_SHARES = (Settings(name="cupid").mask_share, 0.1)


def saliency_of(model: nn.Module, inputs: Tensor, **options: Any) -> np.ndarray:
    diagonal = hessian_diagonal(model, inputs, model(inputs).argmax(1), **options)
    return torch.cat([(w.detach() ** 2 * diagonal[name]).ravel() for name, w in model.named_parameters()]).cpu().numpy()


def agreement(exact: np.ndarray, sampled: list[np.ndarray], share: float) -> str:
    """Weights without curvature are left out, since any estimator agrees on them."""
    count = top_count(share, len(exact))
    inside = top_mask(exact, count) & (exact > 0)
    least = min(top_mask(each, count)[inside].mean() for each in sampled)
    return f"{least:.1%} of the exact {share:.0%} mask"


def rows(device: torch.device, rounds: int) -> Iterator[Row]:
    many: Any = timm.create_model("resnet18.a1_in1k", pretrained=True).to(device).eval()
    few, crop = copy.deepcopy(many), timm.data.create_transform(_SIDE, is_training=True)  # type: ignore[attr-defined]
    few.fc = nn.Linear(many.fc.in_features, 10, device=device)
    random_seed(0)  # type: ignore[no-untyped-call]
    batch = torch.stack([crop(Image.fromarray(each)) for each in load_sample_images().images * _CROPS]).to(device)
    exact = saliency_of(many, batch, estimator="gauss-newton")
    sampled = [saliency_of(many, batch, seed=seed) for seed in range(_SEEDS)]
    check = f"finds {' and '.join(agreement(exact, sampled, share) for share in _SHARES)}"
    check += f"; {(exact > 0).mean():.0%} of the weights have curvature"
    measure = partial(hessian_diagonal, inputs=batch, labels=batch.new_zeros(len(batch)).long())
    timings = race({OURS: partial(measure, many), "10 classes": partial(measure, few)}, rounds, device, memory=False)
    yield row("Curvature, 1,000 classes", f"ResNet-18, {_SIDE} px", timings, "10 classes", 0.33, check)
