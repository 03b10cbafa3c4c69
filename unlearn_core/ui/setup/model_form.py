"""The controls for the model and its training."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import streamlit as st

from unlearn_core.data import limits
from unlearn_core.data.id_lists import typed_names
from unlearn_core.data.names import NameIndex
from unlearn_core.data.sources import Source
from unlearn_core.errors import Ambiguous, InputError
from unlearn_core.problems.classification.validation import suggested_rates, suggested_settings
from unlearn_core.runs.registry import needs_torch
from unlearn_core.spec.data import FRAMING, DataSpec
from unlearn_core.spec.kinds import usual_method
from unlearn_core.spec.loading import load_spec, lookup
from unlearn_core.spec.method_settings import MethodSettings
from unlearn_core.spec.methods import registered_methods
from unlearn_core.spec.model import (
    FLAT_ARCHITECTURES,
    MADE_FOR_SIDE,
    USUAL_ARCHITECTURES,
    USUAL_TEXT_ARCHITECTURE,
    ModelSpec,
    ReferenceSpec,
    hub_name,
    is_published,
)
from unlearn_core.spec.plugin_loading import load_plugins
from unlearn_core.spec.plugins import ARCHITECTURES
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.sections import RecipeSpec
from unlearn_core.store.result import Result
from unlearn_core.ui import rights, state
from unlearn_core.ui.common import forms, own_code
from unlearn_core.ui.common.uploads import file_field

_EXAMPLES = ("convnext_tiny", "vit_b_16", "timm/convnext_atto", "timm/vit_tiny_patch16_224")
_PUBLISHED = {
    "image": ("hf/microsoft/resnet-50", "hf/google/vit-base-patch16-224", "timm/resnet18.a1_in1k"),
    "text": ("hf/distilbert/distilbert-base-uncased-finetuned-sst-2-english",),
}
_TRAINED, _FROM_A_FILE, _AS_PUBLISHED = "Train it here", "From a checkpoint", "As published"
_FROM_THE_MODEL = ("model.mean", "model.std", *(f"data.{key}" for key in FRAMING[1:]))
_FOR_IMAGES = ("start", "crop_padding", "flip")


def model_form(source: Source) -> None:
    """Raises `InputError` after drawing the controls that could mend it."""
    load_plugins(own_code.plugins())
    draft, is_table = state.draft(), source.data.features is not None
    checkpoint = draft["model"].get("checkpoint")
    origins = [_TRAINED, _FROM_A_FILE, *([] if is_table else [_AS_PUBLISHED])]
    origin = now = (
        _AS_PUBLISHED if draft["model"].get("pretrained") else _TRAINED if checkpoint is None else _FROM_A_FILE
    )
    if not rights.is_visitor():
        key = state.widget_key("origin")
        origin = st.radio("The original", origins, origins.index(now), key=key, horizontal=True)
    if origin != now:
        _choose_origin(origin, source)
        st.rerun()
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
            reference, key = draft["reference"], state.widget_key("recipe known")
            is_known = st.toggle("This is the checkpoint's real recipe", reference.get("assumed_recipe") is False, key)
            reference["assumed_recipe"] = not is_known
        names = [name for name in RecipeSpec.model_fields if source.data.are_images or name not in _FOR_IMAGES]
        forms.fields(RecipeSpec, "recipe", names, columns=2)
        forms.fields(Spec, "", ["device"])
    if not rights.is_visitor():
        with st.expander("Retrained models of your own"):
            _reference_files()
    with question:
        _take_what_the_model_knows(source)


def _choose_origin(origin: str, source: Source) -> None:
    draft = state.draft()
    before = dict(draft["model"])
    _choose_checkpoint("" if origin == _FROM_A_FILE else None)
    if origin == _AS_PUBLISHED:
        name = before["architecture"]
        has_weights = "/" in name and name != USUAL_TEXT_ARCHITECTURE
        draft["model"].update(pretrained=True, architecture=name if has_weights else _PUBLISHED[source.data.noun][0])
        _leave_to_the_model("data.image_size")
    if before.get("pretrained") or origin == _AS_PUBLISHED:
        state.change_draft({"reference.seeds": 0 if origin == _AS_PUBLISHED else ReferenceSpec().seeds})
        _follow_recipe(source)
        _follow_architecture(before)


def _follow_recipe(source: Source) -> None:
    """A Hugging Face model is fine-tuned, and any other starts afresh."""
    draft = state.draft()
    model = ModelSpec.model_construct(**{key: draft["model"].get(key) for key in ("architecture", "pretrained")})
    draft["recipe"] = RecipeSpec().model_dump()
    state.change_draft(
        {key: value for key, value in suggested_settings(source, model).items() if key.startswith("recipe.")}
    )


def _choose_checkpoint(path: str | None) -> None:
    """Another file starts afresh, since it may say what its architecture and its inputs are."""
    draft = state.draft()
    draft["model"] = {"architecture": draft["model"]["architecture"], "checkpoint": path}
    state.change_draft({**dict.fromkeys(_FROM_THE_MODEL), "reference.assumed_recipe": None})
    _leave_to_the_model(*(["model.architecture", "data.image_size"] if path else []))


def _leave_to_the_model(*keys: str) -> None:
    """Until the model has been examined, or the user chooses another value."""
    st.session_state["unsettled"] = {key: lookup(state.draft(), key) for key in keys}


def _architecture_menu(source: Source) -> None:
    draft, field = state.draft(), ModelSpec.model_fields["architecture"]
    before = draft["model"]["architecture"]
    noun, as_it_is = source.data.noun, draft["model"].get("pretrained")
    trained = {"row": FLAT_ARCHITECTURES, "text": (USUAL_TEXT_ARCHITECTURE,)}.get(
        noun, (*USUAL_ARCHITECTURES, *_EXAMPLES)
    )
    usual = _PUBLISHED[noun] if as_it_is else (*trained, *ARCHITECTURES)
    only = rights.choices_for("model.architecture")
    options = list(dict.fromkeys([*(only or usual), before]))
    key, advice = state.widget_key("model.architecture"), None if only else f"{field.description} Type any such name."
    after = st.selectbox(
        str(field.title), options, options.index(before), key=key, help=advice, accept_new_options=not only
    )
    if after != before:
        draft["model"]["architecture"] = after
        _follow_architecture({**draft["model"], "architecture": before})
        if bool(hub_name(before)) != bool(hub_name(str(after))):
            _follow_recipe(source)
        if as_it_is:
            draft["model"]["classes"] = []
        models = (ModelSpec.model_construct(architecture=str(name)) for name in (before, after))
        old, new = (suggested_settings(source, each).get("recipe.learning_rate") for each in models)
        rate = {"recipe.learning_rate": new} if old != new and draft["recipe"].get("learning_rate") == old else {}
        state.change_draft({**dict.fromkeys(_FROM_THE_MODEL), **rate})
        _leave_to_the_model("data.image_size")
        st.rerun()


def _inputs_menu(*, is_table: bool) -> None:
    """A choice takes the place of a mean and a deviation, which would win over it."""
    field, before = ModelSpec.model_fields["inputs"], state.draft()["model"].get("inputs")
    titles = {None: "By the mean and the deviation", "ready": "Ready as they are", "imagenet": "Scaled as for ImageNet"}
    options = [option for option in titles if not is_table or option != "imagenet" or option == before]
    key = state.widget_key("model.inputs")
    after = st.selectbox(str(field.title), options, options.index(before), titles.__getitem__, key, field.description)
    if after != before:
        state.change_draft({"model.inputs": after, "model.mean": None, "model.std": None})
        st.rerun()


def _class_order(source: Source) -> None:
    table, field = state.draft()["model"], ModelSpec.model_fields["classes"]
    before, key = "\n".join(table.get("classes", [])), state.widget_key("model.classes")
    example = "\n".join(["One a line. Unset, they are", *source.data.classes[:2], "…"])
    text = st.text_area(str(field.title), before, key=key, help=field.description, placeholder=example)
    table["classes"] = typed_names(text, NameIndex(source.data.classes))


def _reference_files() -> None:
    paths = state.draft()["reference"].get("checkpoints", [])
    st.caption("Trained without the data to forget. They take the place of models retrained here.")
    for number, path in enumerate([*paths, ""]):

        def choose(chosen: str, number: int = number) -> None:
            state.change_draft(
                {"reference.checkpoints": [*paths[:number], *filter(None, [chosen]), *paths[number + 1 :]]}
            )

        advice = "Two or more give the distance to retraining."
        file_field(f"Retrained model {number + 1}", f"reference.{number}", path, choose, limits.UPLOAD_BYTES, advice)


def _take_what_the_model_knows(source: Source) -> None:
    draft = state.draft()
    values = {key: deepcopy(draft[key]) for key in ("seed", "data", "model")}
    for dotted, before in st.session_state.get("unsettled", {}).items():
        table, key = dotted.split(".")
        if before == values[table].get(key):
            values[table].pop(key, None)
    spec = load_spec(values)
    try:
        settings = (
            own_code.ask("model_settings", spec)
            if needs_torch(spec) or spec.model.architecture in MADE_FOR_SIDE
            else {}
        )
    except Ambiguous as doubt:
        if (answer := forms.setting_for(doubt, state.widget_key(f"question/{doubt.key}"))) is not None:
            st.session_state.get("unsettled", {}).pop(doubt.key, None)  # it may be the value that the draft had
            state.change_draft({doubt.key: answer})
            st.rerun()
        raise InputError("The checkpoint cannot be used yet. Answer the question beside this.") from None
    _leave_to_the_model()
    if len(source.data.classes) < 2 and not (
        spec.model.pretrained or spec.model.classes or settings.get("model.classes")
    ):
        raise InputError(f"The data has only one class. Choose “{_AS_PUBLISHED}”, or a checkpoint with its classes.")
    if changes := {key: value for key, value in settings.items() if lookup(draft, key) != value}:
        before = dict(draft["model"])
        if changes.get("model.pretrained"):  # the model turned out to know these classes already
            changes |= {"recipe.start": "random", "reference.seeds": 0}
        state.change_draft(changes)
        _follow_architecture(before)
        st.rerun()


def fit_to_new_data(source: Source) -> None:
    """A table and images call for different models, and each starts from its own recipe."""
    draft = state.draft()
    before = dict(draft["model"])
    if not source.data.are_images or before["architecture"] in FLAT_ARCHITECTURES or is_published(before):
        if before.get("pretrained"):
            draft["reference"] = ReferenceSpec().model_dump()
        draft.update(model=ModelSpec().model_dump(), recipe=RecipeSpec().model_dump())
        state.change_draft(dict.fromkeys(_FROM_THE_MODEL))
    draft["model"]["classes"] = []
    state.change_draft(suggested_settings(source))
    _follow_architecture(before)
    st.rerun()


def _follow_architecture(before: Mapping[str, Any]) -> None:
    """Drops the method and the rates that the user did not choose, so that the new model's take their place."""
    draft = state.draft()
    old, new = (usual_method({**draft, "model": model}) for model in (before, draft["model"]))
    if old != new and draft["method"]["name"] == old:
        draft["method"] = {"name": new}
    for table in (draft["method"], *draft.get("compare", {}).get("methods", [])):
        method = registered_methods().get(table["name"], MethodSettings)
        usual = {key: method.model_fields[key].default for key in suggested_rates(method, FLAT_ARCHITECTURES[0])}
        for key, rate in {**usual, **suggested_rates(method, before["architecture"])}.items():
            if table.get(key) == rate:
                del table[key]


def run_with_drafted_original() -> Result | None:
    """The open run if it trains the draft's original, or else the newest run that has trained it."""
    try:
        wanted = load_spec({**state.draft(), "kind": "explore", "method": {}, "compare": {}}).to_dict()
    except InputError:
        return None
    opened = state.open_run()
    for run in [*([opened] if opened else []), *state.store().runs.newest(200)]:
        has_original = "original_accuracy" in run.summary or (
            run is opened and run.active and run.kind in ("unlearn", "explore")
        )
        if has_original and _original_of(run.current_spec) == _original_of(wanted):
            return run
    return None


def _original_of(spec: Mapping[str, Any]) -> list[Any]:
    return [spec[key] for key in ("seed", "device", "data", "model", "recipe")]
