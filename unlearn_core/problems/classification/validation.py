"""What is settled and checked before a run on a classifier starts. Decodes no image, and is free of torch."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from unlearn_core.data import fashion
from unlearn_core.data.catalogue import ImageArray
from unlearn_core.data.class_order import in_output_order
from unlearn_core.data.dataset import SampleSet
from unlearn_core.data.listed import listed_in
from unlearn_core.data.request import Forgotten, Request, empty_request, resolve_request
from unlearn_core.data.sources import Decode, Source
from unlearn_core.errors import InputError
from unlearn_core.methods.goal import check_method
from unlearn_core.problems.modality import EarlierRun, Workspace
from unlearn_core.spec.kinds import usual_method
from unlearn_core.spec.loading import apply_overrides, lookup, suggested_methods
from unlearn_core.spec.method_settings import NEEDS, DescentSettings, MethodSettings, Need
from unlearn_core.spec.methods import delete, parse_method
from unlearn_core.spec.model import FLAT_ARCHITECTURES, MADE_FOR_SIDE, USUAL_TEXT_ARCHITECTURE, ModelSpec, hub_name
from unlearn_core.spec.plugins import ARCHITECTURES
from unlearn_core.spec.run_spec import INHERITED, Spec
from unlearn_core.spec.sections import ForgetSpec, RecipeSpec, usual_epochs
from unlearn_core.wording import some_of


def validate_classification(given: Spec, workspace: Workspace) -> Spec:
    """Checks the request and the methods against the data, and returns the spec with the data's defaults."""
    spec, source = with_data_defaults(given, workspace)
    data, earlier = source.data, workspace.earlier_run(spec)
    available = source.catalogue.classes if source.catalogue else fashion.CLASSES
    if unused := [name for name in spec.forget.classes if name in available and name not in data.classes]:
        raise InputError(f"forget.classes: '{unused[0]}' is not among data.classes, which are {some_of(data.classes)}.")
    gone = earlier.provenance["forgotten_classes"] if earlier else []
    if again := [name for name in spec.forget.classes if name in gone]:
        raise InputError(f"forget.classes: '{again[0]}' was already forgotten in run {spec.model.run}.")
    check_data(spec, data)
    request = request_of(spec, data, earlier)
    workspace.evaluation_sets(spec, source, "never")
    if not len(request.retain) and spec.references_to_train():
        raise InputError(
            "reference.seeds: the data holds only what is forgotten, so nothing can be retrained. Set it to 0."
        )
    check_methods(spec, request, has_validation=True)  # whether any is of use shows once the images are decoded
    return spec


def request_of(spec: Spec, data: SampleSet, earlier: EarlierRun | None) -> Request:
    before = forgotten_before(spec, data, earlier)
    if not spec.base_schema.forgets:
        return empty_request(data, before)
    return resolve_request(spec.forget, data, spec.seed_for("request_seed"), before)


def with_data_defaults(given: Spec, workspace: Workspace) -> tuple[Spec, Source]:
    """The spec with whatever it inherits from an earlier run or the data suggests, and that data."""
    earlier = workspace.earlier_run(given)
    spec = _inheriting(given, earlier) if earlier else given
    source = outline(spec, workspace)
    spec = with_suggestions(spec, given, source, earlier)
    settled: dict[str, Any] = {"model.classes": source.data.classes} if spec.model.classes else {}
    if spec.model.is_from_elsewhere and spec.reference.assumed_recipe is None:
        is_guessed = "epochs" not in given.recipe.model_fields_set
        assumed = earlier.spec.get("reference", {}).get("assumed_recipe") if earlier else is_guessed
        settled["reference.assumed_recipe"] = assumed
    # Models that are trained on the samples at hand say nothing of one that was trained on far more.
    lacks_its_data = spec.model.pretrained or len(np.unique(source.data.labels[source.data.splits["train"]])) < 2
    if lacks_its_data and lookup(given.written(), "reference.seeds") is None and "reference" in spec.base_schema.tables:
        settled["reference.seeds"] = 0
    return Spec.parse(apply_overrides(spec.to_dict(), settled)), source


def outline(spec: Spec, workspace: Workspace, decode: Decode = "never") -> Source:
    """The run's data, with its classes in the model's order. By default no image is decoded."""
    source = as_read(spec, workspace, decode)
    return replace(source, data=in_output_order(source.data, spec.model.classes))


def as_read(spec: Spec, workspace: Workspace, decode: Decode = "never") -> Source:
    source = workspace.source(spec.data, spec.seed, kept_in_training(spec, workspace), decode)
    check_scaling(spec, source.data)
    return source


def check_scaling(spec: Spec, data: SampleSet) -> None:
    if data.features is not None and spec.model.inputs == "imagenet":
        raise InputError("model.inputs: 'imagenet' is for images. Write 'ready', or give model.mean and model.std.")
    count, what = (spec.model.channels, "channel") if data.features is None else (len(data.features), "feature")
    for key, values in (("mean", spec.model.mean), ("std", spec.model.std)):
        if values and len(values) not in (1, count):
            raise InputError(
                f"model.{key}: has {len(values)} values. Give one, or one for each {what}, which is {count}."
            )


def check_data(spec: Spec, data: SampleSet) -> None:
    if not len(data.splits["test"]):
        raise InputError(
            f"data.source: too few {data.noun}s to set a test split aside. Give two or more of each class"
            f"{'' if data.people is None else ', from different people'} that are not to be forgotten."
        )
    if data.noun == "text" and not hub_name(spec.model.architecture):
        raise InputError(
            f"model.architecture: {spec.model.architecture} cannot read texts. Name a Hugging Face model, such as "
            f"{USUAL_TEXT_ARCHITECTURE}."
        )
    if spec.data.unrelated and not (data.are_images and os.path.isdir(spec.data.unrelated)):  # noqa: PTH112
        raise InputError("data.unrelated: should be a folder of images, beside data that is images too.")
    if data.features is not None and spec.model.architecture not in (*FLAT_ARCHITECTURES, *ARCHITECTURES):
        raise InputError(
            f"model.architecture: {spec.model.architecture} takes images. A table needs 'mlp' or 'linear'."
        )
    if data.features and spec.model.inputs and not spec.model.mean and (gaps := np.isnan(data.inputs).any(0)).any():
        names = some_of(np.array(data.features)[gaps].tolist())
        raise InputError(
            f"model.inputs: is 'ready', but the table has gaps in {names}. Fill them as your own code does."
        )
    if not data.are_images and (spec.recipe.flip or spec.recipe.crop_padding):
        raise InputError("recipe.flip, recipe.crop_padding: are for images, and the data is a table. Leave them out.")


def check_methods(spec: Spec, request: Request, *, has_validation: bool) -> None:
    available: list[Need] = [need for need in NEEDS if request.classes or need != "classes"]
    for settings in spec.base_schema.method_runs(spec, 1):
        if not len(request.retain) and settings.needs & {"retain", "recipe"}:
            raise InputError(
                f"method.name: {settings.name} needs retained data, and the data holds only what is forgotten. Add "
                "other classes, or choose a method such as cupid or delete."
            )
        # A repair does not aim at the loss of unseen data.
        check_method(settings, available, has_validation=has_validation or request.reason != "erasure")


def kept_in_training(spec: Spec, workspace: Workspace) -> ForgetSpec:
    """What no cut may set aside. For a further request, this brings back the earlier run's splits."""
    earlier = workspace.earlier_run(spec)
    return ForgetSpec(ids=_forgotten_ids(earlier)) if earlier else spec.forget


def forgotten_before(spec: Spec, data: SampleSet, run: EarlierRun | None) -> Forgotten:
    """What the earlier runs forgot, as rows and classes of `data`."""
    if run is None:
        return Forgotten()
    ids = run.files.read_table("splits")["id"]
    if data.classes != run.provenance["classes"] or data.ids.tolist() != ids.tolist():
        raise data_changed(spec)
    rows = np.flatnonzero(np.isin(data.ids, _forgotten_ids(run)))
    relabelled = run.files.read_table("relabelled").to_numpy().tolist() if run.files.has("relabelled") else []
    classes = [data.classes.index(name) for name in run.provenance["forgotten_classes"]]
    return Forgotten(rows, classes, dict(relabelled))


def data_changed(spec: Spec) -> InputError:
    return InputError(f"model.run: the data in {spec.data.source} has changed since run {spec.model.run}.")


def _forgotten_ids(run: EarlierRun) -> list[str]:
    return run.files.read_table("forgotten")["id"].tolist()


def _inheriting(spec: Spec, earlier: EarlierRun) -> Spec:
    given = spec.written()
    inherited = {key: lookup({"continual": {}, **earlier.spec}, key) for key in INHERITED}
    # A further request may raise a question that the earlier one did not. The samples are checked to be the same.
    answers = {key: lookup(given, f"data.{key}") for key in ("id_column", "subject_column")}
    inherited["data"] = {key: value for key, value in answers.items() if value is not None} | inherited["data"]
    for key, theirs in inherited.items():
        ours = lookup(given, key)
        pairs = (
            {f"{key}.{k}": (v, theirs.get(k)) for k, v in ours.items()}
            if isinstance(ours, dict)
            else {key: (ours, theirs)}
        )
        for name, (own, other) in pairs.items():
            if own is not None and own != other:
                raise InputError(
                    f"{name}: comes from run {earlier.id} (model.run), where it is {other!r}. Leave it out."
                )
    return Spec.parse(apply_overrides(spec.to_dict(), {**inherited, "model.run": earlier.id}))


def about_data(spec: Spec, data: SampleSet, earlier: EarlierRun | None = None) -> dict[str, Any]:
    """What a run's provenance says of its data."""
    return {
        "classes": data.classes,
        "data_digest": data.digest,
        "inputs_digest": data.inputs_digest,
        "noun": data.noun,
        "classes_are_people": classes_are_people(spec, data, earlier),
    }


def classes_are_people(spec: Spec, data: SampleSet, earlier: EarlierRun | None = None) -> bool:
    """Say whether the data or a request has stated that each class is a person."""
    is_asked = spec.forget.subjects and listed_in(spec.forget, data).are_classes
    is_said = data.subjects is not None or is_asked or (earlier and earlier.provenance["classes_are_people"])
    return data.people is None and bool(is_said)


_USUAL = RecipeSpec()
_LINEAR_RATE = 1e-2
# The methods' default rates suit convolutional networks. With fewer layers, each weight has further to go.
_RATE_FACTORS = {"mlp": 3, "one hidden layer": 10, "linear": 100}
# A published model is large, and a rate that suits a small one wrecks what it knows.
_HUB_RATE_FACTOR = 0.1
_FINE_TUNING = {"start": "pretrained", "learning_rate": 1e-4, "batch_size": 32, "warmup_epochs": 0.3}


def suggested_settings(source: Source, model: ModelSpec | None = None, recipe: RecipeSpec = _USUAL) -> dict[str, Any]:
    """Suggest settings by dotted key. The built-in data suits the recipe's own defaults."""
    data, inputs, model = source.data, source.catalogue and source.catalogue.inputs, model or ModelSpec()
    architecture, settings = model.architecture, dict[str, Any]()
    if data.noun == "text":
        settings["model.architecture"] = USUAL_TEXT_ARCHITECTURE
    if (hub_name(architecture) or data.noun == "text") and not model.pretrained:
        settings |= {f"recipe.{key}": value for key, value in _FINE_TUNING.items()}
        recipe = recipe.model_copy(
            update={key: v for key, v in _FINE_TUNING.items() if key not in recipe.model_fields_set}
        )
    epochs = usual_epochs(len(data.splits["train"]), len(data.classes), recipe)
    settings["recipe.epochs"] = epochs if source.catalogue and not model.pretrained else _USUAL.epochs
    if data.features is not None:
        rate = _LINEAR_RATE if architecture == "linear" else _USUAL.learning_rate
        return settings | {"model.architecture": "mlp", "recipe.learning_rate": rate}
    if isinstance(inputs, ImageArray):
        return settings | {"data.image_size": min(max(8, inputs.pixels.shape[1]), 512)}
    return settings | ({"data.image_size": MADE_FOR_SIDE[architecture]} if architecture in MADE_FOR_SIDE else {})


def rate_factor(architecture: str) -> float | None:
    return _HUB_RATE_FACTOR if hub_name(architecture) else _RATE_FACTORS.get(architecture)


def suggested_rates(method: type[MethodSettings], architecture: str) -> dict[str, float]:
    factor = rate_factor(architecture) if issubclass(method, DescentSettings) else None
    rates = {key: field.default for key, field in method.model_fields.items() if key.endswith("learning_rate")}
    return {key: float(f"{rate * factor:.3g}") for key, rate in rates.items() if rate and factor}


def suggested_for_method(
    method: type[MethodSettings], architecture: str, *, is_published_class: bool
) -> dict[str, Any]:
    """DELETE unlearns a few samples before it unlearns their class, so for a published model it goes on a while."""
    goes_on = is_published_class and method is delete.Settings
    return suggested_rates(method, architecture) | ({"stop": "settled", "settle_steps": 10} if goes_on else {})


def with_suggestions(spec: Spec, given: Spec, source: Source, earlier: EarlierRun | None) -> Spec:
    """`given` is `spec` as the user wrote it, before it inherited anything."""
    written = given.written()
    suggested = {} if spec.model.run else suggested_settings(source, spec.model, spec.recipe)
    changes = {key: value for key, value in suggested.items() if lookup(written, key) is None}
    architecture = changes.get("model.architecture", spec.model.architecture)

    if given.base_kind == "unlearn":
        has_others = _has_other_classes(spec, source.data, earlier)
        name = usual_method(apply_overrides(spec.to_dict(), changes), has_other_classes=has_others)
        given = given.model_copy(update={"method": parse_method({"name": name, **written.get("method", {})})})
    is_published_class = bool(spec.model.pretrained and spec.forget.classes)
    changes |= suggested_methods(
        given, partial(suggested_for_method, architecture=architecture, is_published_class=is_published_class)
    )
    if "compare.methods" in changes and lookup(written, "compare.budget_rate") is None:
        changes["compare.budget_rate"] = spec.compare.budget_rate * (rate_factor(architecture) or 1)
    return Spec.parse(apply_overrides(spec.to_dict(), changes))


def _has_other_classes(spec: Spec, data: SampleSet, earlier: EarlierRun | None) -> bool:
    with suppress(InputError):  # a draft gets its defaults even while its request is wrong
        return not spec.forget.classes or len(request_of(spec, data, earlier).retain) > 0
    return True
