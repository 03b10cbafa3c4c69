"""Source-free removal for a user who has only a head's weights, the forget set, n and λ."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from unlearn_core.convex.certified import gaussian
from unlearn_core.convex.losses import logits_of
from unlearn_core.convex.objective import norm
from unlearn_core.convex.source_free import estimate, matrix_of, on_forget_set
from unlearn_core.data import limits
from unlearn_core.data.files import DiskFiles
from unlearn_core.data.forget_set import read_forget_set
from unlearn_core.data.tables.binary import npy_array
from unlearn_core.errors import InputError
from unlearn_core.models.checkpoints.reading import read_checkpoint
from unlearn_core.models.devices import CPU, clock
from unlearn_core.runs.heads.problem import HeadProblem
from unlearn_core.spec.measures import MEASURES

UNLIKE = (
    "The forget set does not resemble the rest, as a class, a group or a few people do not. Every source-free "
    "estimate assumes that it does, so the weights may end no nearer to retraining than they were."
)
_CANNOT_COMPARE = (
    "With only the weights and the forget set, nothing can be compared with retraining: there is no distance ratio, "
    "true Hessian, test accuracy or membership attack. If a network behind the features saw these rows, only the head "
    "is changed."
)
_KEY = "source_free.weights"
_SHOWN_FEATURES = 32


def forget_from_own_head(head: HeadProblem) -> None:
    spec, settings, device, recorder = head.spec, head.spec.source_free, head.device, head.recorder
    found, count = read_forget_set(spec.data, spec.model.classes), settings.count or 0
    tensors = _read_head(str(settings.weights), found.features)
    has_bias = len(tensors) == 2
    features, public = (
        functional.pad(torch.tensor(rows, device=device), (0, int(has_bias)), value=1.0)
        for rows in (found.features, found.public)
    )
    weight, *bias = tensors.values()
    matrix = matrix_of(torch.atleast_2d(weight), _KEY, device, found.features.shape[1])
    weights = torch.cat([matrix, *(value.to(matrix)[:, None] for value in bias)], 1)
    forget = on_forget_set(weights, features, found.labels, count, settings.penalty, spec.head, device)
    recorder.begin("Estimating the Hessian", 1)
    start = clock(device)
    removal = estimate(forget, count, settings, public, spec.seed_for("method_seed"), recorder)
    unlearned = removal.weights + gaussian(weights, settings.noise)
    seconds, metrics, losses = clock(device) - start, {}, {}
    for role, each in (("original", weights), ("unlearned", unlearned)):
        parts = (each[:, :-1], each[:, -1]) if has_bias else (each.reshape(weight.shape),)
        recorder.files.write_arrays(role, {key: part.to(CPU).numpy() for key, part in zip(tensors, parts, strict=True)})
        outputs = forget.objective.design.outputs(each)
        accuracy = float(np.mean(logits_of(outputs).argmax(1).to(CPU).numpy() == found.labels))
        metrics[role] = {**dict.fromkeys(MEASURES), "forget_accuracy": accuracy, "forget_train_accuracy": accuracy}
        losses[role] = float(forget.objective.loss.values(outputs, forget.objective.targets).mean())
    if removal.hessian is not None:
        save_hessians(head, {settings.estimator: removal.hessian})
    classes = max(2, len(weights))
    is_unlike = len(found.labels) >= 5 * classes and len(set(found.labels.tolist())) < classes
    recorder.warn([_CANNOT_COMPARE, *[UNLIKE] * is_unlike])
    recorder.warn(found.warnings, about="samples")
    sizes = {"forget_samples": len(found.labels), "training_samples": count, "dimension": weights.shape[1]}
    step = float(norm(unlearned - weights) / norm(weights).clamp(min=1e-300))
    summary = {**sizes, "distance_ratio": None, "forget_loss": losses, "relative_step": step}
    recorder.add(metrics=metrics, summary=summary, seconds={"unlearn": seconds, "retrain": None})


def save_hessians(head: HeadProblem, hessians: Mapping[str, Tensor]) -> None:
    """A corner of each, and its eigenvalues from the largest down."""
    arrays = {}
    for name, matrix in hessians.items():
        arrays[f"corner/{name}"] = matrix[:_SHOWN_FEATURES, :_SHOWN_FEATURES].to(CPU).numpy()
        arrays[f"spectrum/{name}"] = torch.linalg.eigvalsh(matrix).flip(0).to(CPU).numpy()
    head.recorder.files.write_arrays("hessians", arrays)


def _read_head(path: str, features: NDArray[np.float64]) -> dict[str, Tensor]:
    """By their names in the file: the matrix, and then the bias if there is one."""
    name = Path(path).name
    if path.lower().endswith(".npy") and Path(path).is_file():
        array = npy_array(DiskFiles({name: path}).read(name, limits.TABLE_BYTES, _KEY), name, _KEY)
        if array.dtype.kind not in "iuf":
            raise InputError(f"{_KEY}: {name} should hold numbers.")
        return {"weight": torch.tensor(array.astype(np.float64), device=CPU)}
    checkpoint = read_checkpoint(path, _KEY)
    state = checkpoint.state(None)
    if "features" in checkpoint.notes and "weight" in state:  # one of our own exports
        state = {"weight": state["weight"]}
        if not np.allclose(features[:, -1], state["weight"].shape[-1] ** -0.5):
            raise InputError(
                f"data.source: {name} was exported from here, and takes features that are scaled and end in a constant "
                "column, not the raw columns. Compute them as docs/heads.md describes."
            )
    found = dict(sorted(state.items(), key=lambda item: -item[1].ndim))
    matrix, *others = found.values()
    if matrix.ndim != 2 or [other.shape for other in others] not in ([], [matrix.shape[:1]]):
        raise InputError(
            f"{_KEY}: {name} should hold one dense layer: a matrix [classes, features], and perhaps a bias."
        )
    return found
