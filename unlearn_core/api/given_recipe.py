"""The `recipe` that `unlearn()` is given, as a job needs it."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from unlearn_core.errors import InputError
from unlearn_core.methods.job import TrainingSetup
from unlearn_core.models.architectures import build_model
from unlearn_core.models.bundle import are_continuous
from unlearn_core.models.checkpoints.guessing import fit_by_name, fitting_architectures
from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Examples
from unlearn_core.models.fresh import reinitialised, stored_matrices
from unlearn_core.models.inputs import augment
from unlearn_core.models.modes import trainable
from unlearn_core.spec.model import OWN_ARCHITECTURES
from unlearn_core.spec.sections import RecipeSpec, usual_epochs


def training_setup_for(
    recipe: Mapping[str, Any] | None, model: nn.Module, data: Examples, classes: int
) -> TrainingSetup:
    """`data` stands for the training data. A recipe is known if it gives the number of epochs."""
    if not isinstance(recipe, Mapping | None):
        raise InputError(f"recipe: expected a dict, such as {{'epochs': 30}}, not {type(recipe).__name__}.")
    values, example = dict(recipe or {}), data.first_inputs()
    shape = tuple(example.shape[1:]) if are_continuous(example) else ()
    start = values.pop("start") if isinstance(values.get("start"), nn.Module | Mapping) else None
    spec = RecipeSpec.parse(values, "recipe.")
    if not (is_known := "epochs" in values):
        spec = spec.model_copy(update={"epochs": usual_epochs(len(data), classes, spec)})
    if spec.warmup_epochs >= spec.epochs:
        raise InputError(f"recipe.warmup_epochs: should be less than recipe.epochs ({spec.epochs}).")
    if (spec.flip or spec.crop_padding) and len(shape) != 3:
        raise InputError("recipe.flip, recipe.crop_padding: are for images of shape [channels, height, width].")
    if spec.start == "pretrained" or (spec.start == "imagenet" and not shape):
        raise InputError("recipe.start: give the pretrained module that the model started from, or its state dict.")
    if spec.start == "imagenet":
        start = _imagenet_start(model, classes, shape)
    public = {} if start is None else _fitting_part(start, model)
    # A model that is frozen as a whole counts as trainable as a whole.
    frozen = (
        {name: each for name, each in model.named_parameters() if not each.requires_grad} if trainable(model) else {}
    )
    own = {name: each.detach().to(CPU) for name, each in (frozen | stored_matrices(model)).items()}
    carried = tuple(
        name for name in own if name not in public or not torch.equal(public[name].to(own[name]), own[name])
    )
    new_model = partial(_starting_from, public | own)
    return TrainingSetup(spec, augment if len(shape) == 3 else None, new_model, is_known, carried)


def _fitting_part(start: nn.Module | Mapping[str, Any], model: nn.Module) -> dict[str, Tensor]:
    """Without a head for other classes."""
    state, own = start.state_dict() if isinstance(start, nn.Module) else start, model.state_dict()
    found = {
        name: value.detach().to(CPU)
        for name, value in state.items()
        if isinstance(value, Tensor) and name in own and value.shape == own[name].shape
    }
    learnt = [name for name, weight in model.named_parameters() if weight.requires_grad and weight.ndim > 1]
    if not found.keys() & dict(model.named_parameters()).keys():
        raise InputError("recipe.start: has no tensor with the name and the shape of one of the model's.")
    if learnt and all(name in found and torch.equal(found[name], own[name].to(CPU)) for name in learnt):
        raise InputError("recipe.start: is the trained model itself. Give the weights from before it saw the data.")
    return found


def _starting_from(start: Mapping[str, Tensor], model: nn.Module, seed: int) -> nn.Module:
    fresh = reinitialised(model, seed)
    fresh.load_state_dict(start, strict=False)
    return fresh


def _imagenet_start(model: nn.Module, classes: int, shape: tuple[int, ...]) -> dict[str, Tensor]:
    state = {name: value.to(CPU) for name, value in model.state_dict().items()}
    names = [name for name in fitting_architectures(state, shape) if name not in OWN_ARCHITECTURES]
    if len(names) != 1:
        cause = f"its tensors fit {' and '.join(names)}" if names else "it is no torchvision or timm network"
        raise InputError(f"recipe.start: {cause}. Give the pretrained module itself, or its state dict.")
    renamed = fit_by_name(state, names[0], classes, shape).names
    public = build_model(names[0], classes, shape, seed=0, device=CPU, start="imagenet").state_dict()
    other = build_model(names[0], classes, shape, seed=1, device=CPU, start="imagenet").state_dict()
    return {renamed.get(name, name): value for name, value in public.items() if torch.equal(value, other[name])}
