"""A spec's network: new, or filled from a checkpoint."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from unlearn_core.errors import Ambiguous, InputError
from unlearn_core.models import zoo
from unlearn_core.models.architectures import Weights, build_model, load_weights
from unlearn_core.models.checkpoints.fitting import Fit
from unlearn_core.models.checkpoints.guessing import fit_by_name, fitting_architectures, output_count
from unlearn_core.models.checkpoints.reading import Checkpoint, State, read_checkpoint
from unlearn_core.models.hub.classifiers import hub_classifier
from unlearn_core.models.inputs import scaling_of
from unlearn_core.spec.model import ModelSpec, hub_name


@dataclass(frozen=True)
class Network:
    spec: ModelSpec
    classes: int
    shape: tuple[int, ...]
    start: str = "random"  # the recipe's

    def new(self, seed: int, device: torch.device, *, load_start: bool = True) -> nn.Module:
        """Build the network with the weights that training starts from."""
        sizes = (self.spec.architecture, self.classes, self.shape)
        return build_model(*sizes, seed=seed, device=device, start=self.start, load_start=load_start)

    def holding(self, weights: Weights, device: torch.device) -> nn.Module:
        return load_weights(self.new(0, device, load_start=False), weights)

    def published(self) -> Weights:
        """The weights of `model.pretrained`."""
        if name := hub_name(self.spec.architecture):
            return as_arrays(hub_classifier(name).weights("model.pretrained"))
        return as_arrays(zoo.timm_published(str(zoo.timm_name(self.spec.architecture)), self.shape))

    def fitted(self, path: str, key: str) -> Fit:
        """`key` is the setting that named the checkpoint."""
        if hub_name(self.spec.architecture) and os.path.isdir(path):  # noqa: PTH112
            # The library knows what the names in its files are called in its models.
            checkpoint = Checkpoint(Path(path).name, {"": hub_classifier(path).weights(key)}, {})
        else:
            checkpoint = read_checkpoint(path, key)
        state = checkpoint.state(self.spec.weights)
        found = fit_by_name(state, self.spec.architecture, self.classes, self.shape)
        if not found.fits:
            raise self._mismatch(state, found, key, checkpoint.name)
        for name, value in found.weights.items():
            if value.is_floating_point() and value.float().isnan().any():
                raise InputError(f"{key}: {name} in {checkpoint.name} holds NaN. Its training diverged.")
        if found.scaling:
            used = scaling_of(self.spec) if len(self.shape) > 1 else (self.spec.mean or [0.0], self.spec.std or [1.0])
            if not all(np.allclose(*pair, atol=1e-4) for pair in zip(found.scaling, used, strict=True)):
                own, ours = (" and the deviation ".join(map(_short, pair)) for pair in (found.scaling, used))
                remedy = "Leave out model.mean and model.std" if key == "model.checkpoint" else "They must agree"
                raise InputError(
                    f"model.mean: {checkpoint.name} scales its own inputs by the mean {own}, and this run by the mean "
                    f"{ours}. {remedy}."
                )
        return found

    def _mismatch(self, state: State, found: Fit, key: str, name: str) -> InputError:
        architecture, outputs = self.spec.architecture, output_count(state)
        cause = f"{name} does not fit {architecture}. {found.differences()}"
        if outputs != self.classes and outputs and fit_by_name(state, architecture, outputs, self.shape).fits:
            remedy = (
                "Name the class of each in model.classes" if outputs > self.classes else "Choose them in data.classes"
            )
            return InputError(f"{key}: {cause} It has {outputs} outputs, and the run {self.classes} classes. {remedy}.")
        if others := [each for each in fitting_architectures(state, self.shape) if each != architecture]:
            return Ambiguous("model.architecture", f"{cause} It has the tensors of {' or '.join(others)}.", others)
        if not found.missing and not found.unexpected:
            inputs = "data.image_size and model.channels" if len(self.shape) > 1 else "the table's columns"
            return InputError(
                f"{key}: {cause} The layers are the same, so check the size of the network, and {inputs}."
            )
        return InputError(f"{key}: {cause} No known architecture fits. For your own, name its file with --plugin.")


def as_arrays(state: State) -> Weights:
    """NumPy has no bfloat16, and small steps would vanish in half precision."""
    plain: Any = ((name, value.float() if value.is_floating_point() else value) for name, value in state.items())
    return {name: np.array(value.numpy(), order="C") for name, value in plain}


def _short(values: list[float]) -> str:
    return str([round(value, 4) for value in values])
