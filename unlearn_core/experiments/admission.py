"""What is settled and checked before a run may start. Decodes no image, and is free of torch."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from unlearn_core.data import fashion
from unlearn_core.data.class_order import in_output_order
from unlearn_core.data.dataset import SampleSet
from unlearn_core.data.request import Forgotten, Request, resolve_request
from unlearn_core.data.sources import Source
from unlearn_core.errors import InputError
from unlearn_core.experiments.continual.admission import check_stream
from unlearn_core.experiments.continual.bridge import as_original
from unlearn_core.experiments.datasets import data_of_run, read_source
from unlearn_core.experiments.head_admission import admit_head
from unlearn_core.experiments.language.admission import admit_text
from unlearn_core.experiments.suggestions import with_suggestions
from unlearn_core.experiments.tuning.admission import admit_study, studies_of
from unlearn_core.methods.goal import check_method
from unlearn_core.monitor import SILENT, Monitor
from unlearn_core.spec.loading import apply_overrides, lookup
from unlearn_core.spec.method_settings import NEEDS, Need
from unlearn_core.spec.model import FLAT_ARCHITECTURES
from unlearn_core.spec.plugins import ARCHITECTURES
from unlearn_core.spec.run_spec import INHERITED, Spec
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.spec.stored import with_todays_defaults
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result
from unlearn_core.wording import some_of


def admit(spec: Spec, store: Store, monitor: Monitor = SILENT) -> Spec:
    """The spec with whatever it inherits or the data suggests, once it has passed the checks that types cannot make."""
    return with_studies(spec, store, lambda run: _admit_run(run, store, monitor))


def with_studies(spec: Spec, store: Store, admit_run: Callable[[Spec], Spec]) -> Spec:
    """Admits the run that a study tunes, and then the study; or a comparison, and then its studies."""
    run = admit_run(spec.subject() if spec.kind == "tune" else spec)
    read = cache(lambda: outline(run, store).data)
    if spec.kind == "tune":
        for name in spec.tune.classes if run.model.run else ():  # it may be forgotten already
            admit_run(Spec.parse(apply_overrides(run.to_dict(), {"forget.classes": [name]})))
        return admit_study(spec.tune, run, read)
    studies_of(run, read)
    return run


def _admit_run(spec: Spec, store: Store, monitor: Monitor) -> Spec:
    if spec.is_on_text():
        return admit_text(spec, store, monitor)
    if spec.is_on_a_head():
        return admit_head(spec, lambda settled: outline(settled, store, monitor))
    given, earlier = spec, earlier_run(spec, store)
    if earlier:
        spec = _inheriting(spec, earlier)
    source = outline(spec, store, monitor)
    spec, data = with_suggestions(spec, given, source), source.data
    settled: dict[str, Any] = {"model.classes": data.classes} if spec.model.classes else {}
    if spec.model.checkpoint and spec.reference.assumed_recipe is None:
        is_guessed = "epochs" not in given.recipe.model_fields_set
        assumed = earlier.spec["reference"].get("assumed_recipe") if earlier else is_guessed
        settled["reference.assumed_recipe"] = assumed
    spec = Spec.parse(apply_overrides(spec.to_dict(), settled))
    if spec.kind == "continual":
        check_stream(spec, data)
        return spec
    available = source.catalogue.classes if source.catalogue else fashion.CLASSES
    if unused := [name for name in spec.forget.classes if name in available and name not in data.classes]:
        raise InputError(f"forget.classes: '{unused[0]}' is not among data.classes, which are {some_of(data.classes)}.")
    gone = earlier.provenance["forgotten_classes"] if earlier else []
    if again := [name for name in spec.forget.classes if name in gone]:
        raise InputError(f"forget.classes: '{again[0]}' was already forgotten in run {spec.model.run}.")
    check_data(spec, data)
    request = resolve_request(spec.forget, data, spec.seed_for("request_seed"), forgotten_before(spec, data, store))
    check_methods(spec, request, has_validation=True)  # whether any is of use shows once the images are decoded
    return spec


def run_name(spec: Spec, store: Store) -> str:
    """What a run of an admitted spec is called."""
    earlier = store.runs.several([spec.model.run] if spec.model.run else [])
    return spec.default_name(builds_on=earlier[0].kind if earlier else None)


def outline(spec: Spec, store: Store, monitor: Monitor = SILENT) -> Source:
    """The run's data, with no image decoded."""
    source = read_source(spec.data, spec.seed, store, "never", monitor, kept_in_training(spec, store))
    check_scaling(spec, source.data)
    return replace(source, data=in_output_order(source.data, spec.model.classes))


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
    if data.features is not None and spec.model.architecture not in (*FLAT_ARCHITECTURES, *ARCHITECTURES):
        raise InputError(
            f"model.architecture: {spec.model.architecture} takes images. A table needs 'mlp' or 'linear'."
        )
    if data.features and spec.model.inputs and not spec.model.mean and (gaps := np.isnan(data.inputs).any(0)).any():
        names = some_of(np.array(data.features)[gaps].tolist())
        raise InputError(
            f"model.inputs: is 'ready', but the table has gaps in {names}. Fill them as your own code does."
        )
    if data.features is not None and (spec.recipe.flip or spec.recipe.crop_padding):
        raise InputError("recipe.flip, recipe.crop_padding: are for images, and the data is a table. Leave them out.")


def check_methods(spec: Spec, request: Request, *, has_validation: bool) -> None:
    available: list[Need] = [need for need in NEEDS if request.classes or need != "classes"]
    compare = spec.compare
    compared = [compare.settings_under(terms, method, 1) for method in compare.methods for terms in compare.terms]
    for settings in {"unlearn": [spec.method], "compare": compared}.get(spec.kind, []):
        check_method(settings, available, has_validation=has_validation)


def earlier_run(spec: Spec, store: Store) -> Result | None:
    if spec.model.run is None:
        return None
    try:
        run = store.runs.get(spec.model.run)
    except InputError as error:
        raise InputError(f"model.run: {error}") from None
    has_model = "measures" in run.summary if run.kind == "continual" else "unlearned" in run.metrics
    if not has_model or run.is_on_a_head or run.is_on_text:
        raise InputError(
            f"model.run: {run.id} has no unlearned or continual classifier to go on from: "
            f"it is a {run.status} run of kind {run.kind}{', on text' * run.is_on_text}."
        )
    data = data_of_run(run, store).model_dump(mode="json", exclude_none=True)
    return run.model_copy(update={"spec": with_todays_defaults({**run.spec, "data": data})})


def kept_in_training(spec: Spec, store: Store) -> ForgetSpec:
    """What no cut may set aside. For a further request, this brings back the earlier run's splits."""
    run = earlier_run(spec, store)
    return ForgetSpec(ids=_forgotten_ids(run, store)) if run else spec.forget


def forgotten_before(spec: Spec, data: SampleSet, store: Store) -> Forgotten:
    run = earlier_run(spec, store)
    if run is None:
        return Forgotten()
    ids = store.runs.files(run.id).read_table("splits")["id"]
    if data.classes != run.provenance["classes"] or data.ids.tolist() != ids.tolist():
        raise data_changed(spec)
    rows = np.flatnonzero(np.isin(data.ids, _forgotten_ids(run, store)))
    return Forgotten(rows, [data.classes.index(name) for name in run.provenance["forgotten_classes"]])


def data_changed(spec: Spec) -> InputError:
    return InputError(f"model.run: the data in {spec.data.source} has changed since run {spec.model.run}.")


def _forgotten_ids(run: Result, store: Store) -> list[str]:
    return store.runs.files(run.id).read_table("forgotten")["id"].tolist()


def _inheriting(spec: Spec, earlier: Result) -> Spec:
    given = spec.written()
    values = as_original(earlier, spec.model.variant) if earlier.kind == "continual" else earlier.spec
    inherited = {key: lookup({"continual": {}, **values}, key) for key in INHERITED}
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
