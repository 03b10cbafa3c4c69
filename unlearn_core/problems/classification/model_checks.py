"""The checks of a model that take torch, and the settings that the model itself supplies."""

import math
from contextlib import suppress
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from unlearn_core.data.catalogue import Features, Texts
from unlearn_core.data.decoding import original_sizes
from unlearn_core.data.sources import Source
from unlearn_core.errors import Ambiguous, InputError
from unlearn_core.models import zoo
from unlearn_core.models.architectures import memory_format
from unlearn_core.models.checkpoints.fitting import scaling_pair
from unlearn_core.models.checkpoints.guessing import fit_by_name, fitting_architectures, output_count
from unlearn_core.models.checkpoints.reading import Checkpoint, read_checkpoint
from unlearn_core.models.devices import CPU
from unlearn_core.models.inputs import input_shape
from unlearn_core.models.modes import evaluating, require_model
from unlearn_core.problems.classification.cost import work_note
from unlearn_core.problems.classification.networks import Network
from unlearn_core.problems.classification.published import with_hub_settings, with_timm_classes
from unlearn_core.problems.classification.validation import as_read, outline
from unlearn_core.problems.modality import Workspace
from unlearn_core.spec.data import FRAMING
from unlearn_core.spec.loading import filled_in, lookup
from unlearn_core.spec.model import MADE_FOR_SIDE, OWN_ARCHITECTURES, hub_name
from unlearn_core.spec.plugin_loading import failure_in
from unlearn_core.spec.plugins import ARCHITECTURES
from unlearn_core.spec.run_spec import Spec

# The keys of our own exports' headers.
_NOTED = {
    "architecture": "model.architecture",
    "channels": "model.channels",
    "mean": "model.mean",
    "std": "model.std",
    **{key: f"data.{key}" for key in FRAMING},
}
_SMALL_IMAGES = 128
_USUAL_SIDES = (224, 28, 32, 64, 384)


def with_model_settings(given: Spec, workspace: Workspace) -> Spec:
    """The spec with `model_settings`. Raises `Ambiguous` if the weights leave open how the model was started."""
    spec = filled_in(given, model_settings(given, workspace))
    is_unsaid = given.model.checkpoint and not given.model.run and lookup(given.written(), "recipe.start") is None
    if is_unsaid and spec.model.architecture in zoo.TRANSFORMING_THEIR_INPUT:
        cause = f"{spec.model.architecture} rescales its inputs (transform_input) only if it started from ImageNet."
        raise Ambiguous("recipe.start", cause, ["imagenet", "random"])
    return spec


def check_checkpoints(spec: Spec, workspace: Workspace) -> None:
    """Raises `InputError` unless every checkpoint that the spec names fits its network."""
    network = _network(spec, outline(spec, workspace))
    for key, path in spec.checkpoints():
        network.fitted(path, key)


def model_settings(given: Spec, workspace: Workspace) -> dict[str, Any]:
    """Return the model's own values for keys that `given` leaves unset. Setup calls it before there is a request."""
    if given.model.run:
        return {}
    data, name = as_read(given, workspace).data, hub_name(given.model.architecture)
    if name:
        spec = _of_hub_model(with_hub_settings(given, data, name), workspace)
    else:
        spec = _of_network(with_timm_classes(given, data) if given.model.pretrained else given, workspace)
    before, after = given.written(), spec.written()
    keys = [f"{table}.{key}" for table in ("model", "data") for key in after.get(table, {})]
    return {key: lookup(after, key) for key in keys if lookup(before, key) != lookup(after, key)}


def _of_hub_model(spec: Spec, workspace: Workspace) -> Spec:
    source = outline(spec, workspace)
    network = _network(spec, source)
    if spec.model.checkpoint:
        network.fitted(spec.model.checkpoint, "model.checkpoint")
    if source.data.are_images:
        workspace.set_note(work_note(spec, source.data), _try_out(network.new(0, CPU, load_start=False), spec, source))
    return spec


def _of_network(spec: Spec, workspace: Workspace) -> Spec:
    source = outline(spec, workspace)
    if source.data.noun == "text":  # validation says which models take it
        return spec
    checkpoint = read_checkpoint(spec.model.checkpoint, "model.checkpoint") if spec.model.checkpoint else None
    if checkpoint:
        spec = _with_notes(spec, checkpoint, source)
        source = outline(spec, workspace)
        if lookup(spec.written(), "model.architecture") is None:
            spec = _with_guess(spec, checkpoint, source)
    spec, size_question = _with_side(spec, checkpoint, source) if source.data.features is None else (spec, None)
    if checkpoint:
        found = fit_by_name(checkpoint.state(spec.model.weights), spec.model.architecture, *_sizes(spec, source))
        if found.scaling:
            spec = _with_scaling(spec, *found.scaling)
    model, is_table = _network(spec, source).new(0, CPU, load_start=False), source.data.features is not None
    # It scales its inputs itself. One that is trained here on a table may be waiting for those figures.
    if scaling_pair(dict(model.named_buffers()), _sizes(spec, source)[1][0]) and (checkpoint or not is_table):
        spec = _with_scaling(spec, [0.0], [1.0])
    if not is_table:
        spec = filled_in(spec, _timm_inputs(spec))
    if checkpoint:
        _network(spec, source).fitted(str(spec.model.checkpoint), "model.checkpoint")
        _require_scaling(spec, checkpoint, is_table=is_table)
        if size_question:
            raise size_question
    workspace.set_note(work_note(spec, source.data), _try_out(model, spec, source))
    return spec


def _sizes(spec: Spec, source: Source) -> tuple[int, tuple[int, ...]]:
    return len(source.data.classes), input_shape(source.data, spec)


def _network(spec: Spec, source: Source) -> Network:
    return Network(spec.model, *_sizes(spec, source), spec.recipe.start)


def _with_notes(spec: Spec, checkpoint: Checkpoint, source: Source) -> Spec:
    """Any program may have written the notes, so one that makes no sense is passed over."""
    notes = checkpoint.notes
    settings = {key: notes[name] for name, key in _NOTED.items() if name in notes}
    if spec.model.inputs:
        settings = {key: value for key, value in settings.items() if key not in ("model.mean", "model.std")}
    if notes.get("features", source.data.features) != source.data.features:
        raise InputError(f"model.checkpoint: {checkpoint.name} was trained on other columns, or another order.")
    names = notes.get("classes")
    if isinstance(names, list) and set(map(str, names)) >= set(source.data.classes) and names != source.data.classes:
        settings["model.classes"] = names
    for key, value in settings.items():
        with suppress(InputError):
            spec = filled_in(spec, {key: value})
    return spec


def _with_guess(spec: Spec, checkpoint: Checkpoint, source: Source) -> Spec:
    """Only where one network fits. timm has many that differ in no tensor, so there the user is asked."""
    found = fitting_architectures(checkpoint.state(spec.model.weights), _sizes(spec, source)[1])
    is_sure = len(found) == 1 and not found[0].startswith(zoo.TIMM)
    otherwise = "small-cnn" if source.data.features is None else "mlp"
    return filled_in(spec, {"model.architecture": found[0] if is_sure else otherwise})


def _with_side(spec: Spec, checkpoint: Checkpoint | None, source: Source) -> tuple[Spec, Ambiguous | None]:
    """The size that the model is made for or its weights show, or else the images' own. Failing those, a question."""
    name = spec.model.architecture
    if lookup(spec.written(), "data.image_size") is not None:
        return spec, None
    known = MADE_FOR_SIDE.get(name) or _timm_inputs(spec).get("data.image_size")
    if not checkpoint:
        return filled_in(spec, {"data.image_size": known}), None
    inputs = source.catalogue and source.catalogue.inputs
    sizes = (
        {(28, 28)}
        if not inputs or isinstance(inputs, Features | Texts)
        else original_sizes(inputs, len(source.data.ids))
    )
    own = min(max(8, *(min(size) for size in sizes)), 512)
    of_torchvision = name not in (*OWN_ARCHITECTURES, *ARCHITECTURES) and not known
    is_uniform = sizes == {(own, own)} and (own <= _SMALL_IMAGES or spec.model.inputs == "ready")
    if not known and is_uniform:
        known = own
    elif of_torchvision and spec.model.inputs == "imagenet":
        known = 224
    state = checkpoint.state(spec.model.weights)

    def fits(side: int) -> bool:
        with suppress(InputError):
            return fit_by_name(state, name, output_count(state), (spec.model.channels, side, side)).fits
        return False

    sides = [known] if known and fits(known) else list(filter(fits, dict.fromkeys([own, *_USUAL_SIDES])))
    side, question = next(iter(sides), known or own), None
    if is_uniform and sides and own < min(sides):  # too small for the weights: enlarged no more than they need
        side = min(sides)
    elif len(sides) > 1:
        cause = f"{checkpoint.name} does not say at which size it takes images, and fits several. Any size can be set."
        question = Ambiguous("data.image_size", cause, map(str, sorted(sides)))
    as_for_imagenet = side == 224 != own and of_torchvision
    return filled_in(spec, {"data.image_size": side, "data.crop_share": 0.875 if as_for_imagenet else None}), question


def _require_scaling(spec: Spec, checkpoint: Checkpoint, *, is_table: bool) -> None:
    """Under any other scaling than its owner's, it would be another model."""
    if spec.model.inputs or (spec.model.mean and spec.model.std):
        return
    as_they_are = "the table's numbers as they are" if is_table else "pixels from 0 to 1"
    choices = {"ready": f"Ready: {as_they_are}"} | ({} if is_table else {"imagenet": "Scaled as for ImageNet"})
    cause = (
        f"{checkpoint.name} does not say how its inputs are scaled. If it takes {as_they_are}, they are ready. If your "
        "code subtracts a mean and divides by a deviation, give both, as model.mean and model.std."
    )
    if is_table and "certified" in spec.base_schema.tables:
        cause += " A ledger may not take them from rows that could be deleted."
    raise Ambiguous("model.inputs", cause, choices, choices)


def _with_scaling(spec: Spec, mean: list[float], deviation: list[float]) -> Spec:
    return filled_in(spec, {"model.mean": mean, "model.std": deviation})


def _timm_inputs(spec: Spec) -> dict[str, Any]:
    architecture = spec.model.architecture
    name = None if architecture in (*OWN_ARCHITECTURES, *ARCHITECTURES) else zoo.timm_name(architecture)
    own = zoo.timm_inputs(name) if name else {}
    own |= {"data.resizer": "pillow"} if own and spec.model.pretrained else {}
    # A checkpoint may have been trained with any scaling, whatever the published weights were.
    is_published = spec.model.inputs == "imagenet" or not (spec.model.inputs or spec.model.checkpoint)
    has_scaling = is_published and spec.model.channels == 3
    return {key: value for key, value in own.items() if has_scaling or not key.startswith("model.")}


def _try_out(model: torch.nn.Module, spec: Spec, source: Source) -> float:
    """Returns the multiply-adds of one example."""
    (classes, shape), name = _sizes(spec, source), spec.model.architecture
    require_model(model)
    inputs = torch.zeros(2, *shape, device=CPU)
    try:
        with evaluating(model), FlopCounterMode(display=False) as counter:
            logits = model(inputs.contiguous(memory_format=memory_format(name, CPU)) if len(shape) > 1 else inputs)
    except Exception as error:
        setting = " (data.image_size, model.channels)" if len(shape) > 1 else ""
        message = f"model.architecture: {name} cannot take inputs of shape {list(shape)}{setting}: {failure_in(error)}"
        raise InputError(message) from error
    found = list(logits.shape) if isinstance(logits, torch.Tensor) else type(logits).__name__
    if found != [2, classes]:
        raise InputError(f"model.architecture: for 2 samples, {name} should give logits [2, {classes}], not {found}.")
    return max(counter.get_total_flops() / 4, math.prod(shape))
