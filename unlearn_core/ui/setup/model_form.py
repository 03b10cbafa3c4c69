"""The controls for the model and its training."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import streamlit as st

from unlearn_core.data import limits
from unlearn_core.data.id_lists import typed_names
from unlearn_core.data.names import NameIndex
from unlearn_core.data.sources import Source
from unlearn_core.errors import Ambiguous, InputError
from unlearn_core.spec.data import FRAMING, DataSpec
from unlearn_core.spec.loading import load_spec, lookup
from unlearn_core.spec.model import (
    FLAT_ARCHITECTURES,
    USUAL_ARCHITECTURES,
    USUAL_TEXT_ARCHITECTURE,
    ModelSpec,
    hub_name,
)
from unlearn_core.spec.plugin_loading import load_plugins
from unlearn_core.spec.plugins import ARCHITECTURES
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.sections import RecipeSpec
from unlearn_core.store.result import Result
from unlearn_core.ui import rights, state
from unlearn_core.ui.common import forms, own_code
from unlearn_core.ui.common.uploads import file_field
from unlearn_core.ui.workspace import drafts
from unlearn_core.ui.workspace.binding import bound
from unlearn_core.ui.workspace.defaults import model_settings

_EXAMPLES = ("convnext_tiny", "vit_b_16", "timm/convnext_atto", "timm/vit_tiny_patch16_224")
_PUBLISHED = {
    "image": ("hf/microsoft/resnet-50", "hf/google/vit-base-patch16-224", "timm/resnet18.a1_in1k"),
    "text": ("hf/distilbert/distilbert-base-uncased-finetuned-sst-2-english",),
}
_TRAINED, _FROM_A_FILE, _AS_PUBLISHED = "Train it here", "From a checkpoint", "As published"
_FROM_THE_MODEL = ("model.mean", "model.std", *(f"data.{key}" for key in FRAMING))
_FOR_IMAGES = ("start", "crop_padding", "flip")


def model_form(source: Source) -> None:
    """Raises `InputError` after drawing the controls that could mend it."""
    load_plugins(own_code.plugins())
    draft, is_table = drafts.shown(), source.data.features is not None
    checkpoint = lookup(draft, "model.checkpoint")
    origins = [_TRAINED, _FROM_A_FILE, *([] if is_table else [_AS_PUBLISHED])]
    origin = _AS_PUBLISHED if lookup(draft, "model.pretrained") else _TRAINED if checkpoint is None else _FROM_A_FILE
    if not rights.is_visitor():
        choose = bound(f"origin/{is_table}", origin, partial(_choose_origin, source.data.noun))
        st.radio("The original", origins, origins.index(origin) if origin in origins else 0, horizontal=True, **choose)
    if checkpoint is not None:
        advice = "A .safetensors, .pt, .ckpt or .pth.tar file. No code in it is run."
        file_field("Checkpoint", "model.checkpoint", checkpoint, _choose_checkpoint, limits.UPLOAD_BYTES, advice)
    question = st.container()
    _architecture_menu(source)
    with st.expander("Its inputs and outputs"):
        _class_order(source)
        names = []
        if source.data.noun != "text":
            _inputs_menu(is_table=is_table)
            names = ["mean", "std", *([] if is_table else ["channels"])]
        names.append("expected_accuracy")
        forms.fields(ModelSpec, "model", [*names, *(["weights"] if checkpoint else [])], columns=2)
    if origin == _AS_PUBLISHED and source.data.are_images:
        forms.fields(DataSpec, "data", ["unrelated"])
    with st.expander("How it is trained" if origin == _TRAINED else "How it was trained"):
        st.caption("The retrained models follow the same recipe.")
        if checkpoint:
            is_known = lookup(draft, "reference.assumed_recipe") is False
            choose = bound("recipe known", is_known, lambda on: drafts.change({"reference.assumed_recipe": not on}))
            st.toggle("This is the checkpoint's real recipe", is_known, **choose)
        names = [name for name in RecipeSpec.model_fields if source.data.are_images or name not in _FOR_IMAGES]
        forms.fields(RecipeSpec, "recipe", names, columns=2)
        forms.fields(Spec, "", ["device"])
    if not rights.is_visitor():
        with st.expander("Retrained models of your own"):
            _reference_files()
    with question:
        _check_the_model(source)


def start_the_model_afresh() -> None:
    """Images, tables and texts call for different models, and each starts from its own recipe."""
    model = {} if lookup(drafts.given(), "model.checkpoint") is None else {"checkpoint": ""}
    drafts.change({"model": model, "recipe": None, **dict.fromkeys(_FROM_THE_MODEL)})


def _choose_origin(noun: str, origin: str) -> None:
    name, was_published = lookup(drafts.given(), "model.architecture"), lookup(drafts.shown(), "model.pretrained")
    is_of_the_hub = bool(name and hub_name(name))
    model: dict[str, Any] = {"architecture": name, "pretrained": False if is_of_the_hub else None}
    if origin == _FROM_A_FILE:  # the file may say what it is
        model = {"architecture": name if is_of_the_hub else None, "checkpoint": ""}
    elif origin == _AS_PUBLISHED:
        has_weights = name and "/" in name and name != USUAL_TEXT_ARCHITECTURE
        model = {"architecture": name if has_weights else _PUBLISHED[noun][0], "pretrained": True}
    afresh = ["recipe", "reference.seeds"] if was_published or origin == _AS_PUBLISHED else []
    _choose_model(model, *afresh)


def _choose_checkpoint(path: str) -> None:
    """Another file starts afresh, since it may say what its architecture and its inputs are."""
    model = drafts.given()["model"]
    is_first = not model["checkpoint"]
    _choose_model({**model, "checkpoint": path} if is_first else {"checkpoint": path})


def _choose_model(model: Mapping[str, Any], *unset: str) -> None:
    kept = {key: value for key, value in model.items() if value is not None}
    drafts.change({"model": kept, **dict.fromkeys([*_FROM_THE_MODEL, "reference.assumed_recipe", *unset])})


def _architecture_menu(source: Source) -> None:
    draft, field = drafts.shown(), ModelSpec.model_fields["architecture"]
    name, noun, as_it_is = lookup(draft, "model.architecture"), source.data.noun, lookup(draft, "model.pretrained")
    trained = {"row": FLAT_ARCHITECTURES, "text": (USUAL_TEXT_ARCHITECTURE,)}.get(
        noun, (*USUAL_ARCHITECTURES, *_EXAMPLES)
    )
    usual = _PUBLISHED[noun] if as_it_is else (*trained, *ARCHITECTURES)
    only = rights.choices_for("model.architecture")
    options = list(dict.fromkeys([*(only or usual), name or field.default]))

    def choose(chosen: str) -> None:
        unset = [key for key in _FROM_THE_MODEL if key.startswith("data.") or not lookup(draft, "model.checkpoint")]
        drafts.change({"model.architecture": chosen, **dict.fromkeys([*unset, *["model.classes"] * bool(as_it_is)])})

    advice, widget = (
        None if only else f"{field.description} Type any such name.",
        bound("architecture", name, choose),
    )
    st.selectbox(
        str(field.title),
        options,
        options.index(name or field.default),
        help=advice,
        accept_new_options=not only,
        **widget,
    )


def _inputs_menu(*, is_table: bool) -> None:
    """A choice takes the place of a mean and a deviation, which would win over it."""
    field, inputs = ModelSpec.model_fields["inputs"], lookup(drafts.shown(), "model.inputs")
    titles = {None: "By the mean and the deviation", "ready": "Ready as they are", "imagenet": "Scaled as for ImageNet"}
    options = [option for option in titles if not is_table or option != "imagenet" or option == inputs]
    widget = bound(
        "inputs", inputs, lambda it: drafts.change({"model.inputs": it, "model.mean": None, "model.std": None})
    )
    st.selectbox(str(field.title), options, options.index(inputs), titles.__getitem__, help=field.description, **widget)


def _class_order(source: Source) -> None:
    field, text = ModelSpec.model_fields["classes"], "\n".join(lookup(drafts.shown(), "model.classes") or [])
    example = "\n".join(["One a line. Unset, they are", *source.data.classes[:2], "…"])

    def choose(typed: str) -> None:
        drafts.change({"model.classes": typed_names(typed, NameIndex(source.data.classes)) or None})

    st.text_area(str(field.title), text, help=field.description, placeholder=example, **bound("outputs", text, choose))


def _reference_files() -> None:
    paths = lookup(drafts.given(), "reference.checkpoints") or []
    st.caption("Trained without the data to forget. They take the place of models retrained here.")
    for number, path in enumerate([*paths, ""]):

        def choose(chosen: str, number: int = number) -> None:
            drafts.change(
                {"reference.checkpoints": [*paths[:number], *filter(None, [chosen]), *paths[number + 1 :]] or None}
            )

        advice = "Two or more give the distance to retraining."
        file_field(f"Retrained model {number + 1}", f"reference.{number}", path, choose, limits.UPLOAD_BYTES, advice)


def _check_the_model(source: Source) -> None:
    spec = load_spec({key: value for key, value in drafts.given().items() if key in ("seed", "data", "model")})
    try:
        settings = model_settings(spec)
    except Ambiguous as doubt:
        forms.ask(doubt, "model")
        raise InputError("The checkpoint cannot be used yet. Answer the question beside this.") from None
    has_classes = spec.model.pretrained or spec.model.classes or settings.get("model.classes")
    if len(source.data.classes) < 2 and not has_classes:
        raise InputError(f"The data has only one class. Choose “{_AS_PUBLISHED}”, or a checkpoint with its classes.")


def run_with_drafted_original() -> Result | None:
    """The open run if it trains the draft's original, or else the newest run that has trained it."""
    try:
        wanted = load_spec({**drafts.shown(), "kind": "explore", "method": {}}).to_dict()
    except InputError:
        return None
    opened = state.open_run()
    for run in [*([opened] if opened else []), *state.store().runs.newest(200)]:
        has_original = "original_accuracy" in run.summary or (
            run is opened and run.active and run.kind in ("unlearn", "explore", "suspects")
        )
        if has_original and _original_of(run.current_spec) == _original_of(wanted):
            return run
    return None


def _original_of(spec: Mapping[str, Any]) -> list[Any]:
    return [spec[key] for key in ("seed", "device", "data", "model", "recipe")]
