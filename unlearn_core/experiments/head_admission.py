"""What is settled and checked before a run on a linear head starts, or a ledger is made. Free of torch."""

from collections.abc import Callable

import numpy as np

from unlearn_core.data.dataset import SampleSet
from unlearn_core.data.forget_set import read_forget_set
from unlearn_core.data.request import resolve_request
from unlearn_core.data.sources import Source
from unlearn_core.errors import InputError
from unlearn_core.experiments.suggestions import suggested_settings
from unlearn_core.spec.convex import BACKBONES, MOST_FEATURES, HeadSpec, check_program
from unlearn_core.spec.loading import filled_in
from unlearn_core.spec.model import FLAT_ARCHITECTURES, OWN_ARCHITECTURES, ModelSpec
from unlearn_core.spec.plugins import ARCHITECTURES
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.wording import counted, some_of

RANDOM_DIMENSION = 512
_PRETRAINED = {"model.architecture": "resnet18", "data.image_size": 64}


def admit_head(given: Spec, outline: Callable[[Spec], Source]) -> Spec:
    if not given.reads_a_dataset():
        return _without_a_dataset(_with_defaults(given))
    spec, data = settled(given, outline)
    if not len(data.splits["test"]):
        raise InputError(f"data.source: too few {data.noun}s to set a test split aside. Give more of each class.")
    if spec.kind == "source-free":
        _check_source_free(spec, data)
    elif spec.kind == "certified-scaling":
        scaling_sizes(spec, data)
    elif 2 * spec.stream.requests * spec.stream.request_size > (rows := len(data.splits["train"])):
        raise InputError(
            f"stream.requests: would delete more than half of the {rows:,} training {data.noun}s. Set it to at most "
            f"{rows // 2 // spec.stream.request_size:,}, or lower stream.request_size."
        )
    return spec


def settled(given: Spec, outline: Callable[[Spec], Source]) -> tuple[Spec, SampleSet]:
    """With the defaults that the data suggests, once the features are known to suit it."""
    spec = _with_defaults(given)
    source = outline(spec)
    if spec.head.features == "trained" or source.data.features is None:
        suggested = suggested_settings(source, spec.model.architecture, spec.recipe)
        spec = filled_in(spec, suggested | ({} if spec.head.features == "trained" else {"recipe.epochs": None}))
    _check_features(spec, source.data)
    return spec, source.data


def features_of(spec: Spec, data: SampleSet) -> str:
    """A scaling study needs more features than a table has columns."""
    if spec.head.features != "auto":
        return spec.head.features
    return "random" if data.features is None or spec.kind == "certified-scaling" else "table"


def dimension_of(spec: Spec, data: SampleSet) -> int | None:
    """Without the constant column. None where it takes the network to tell."""
    kind, wanted = features_of(spec, data), spec.head.dimension
    if kind == "random":
        return scaling_sizes(spec, data)[-1] if spec.kind == "certified-scaling" else wanted or RANDOM_DIMENSION
    return min(wanted or MOST_FEATURES, len(data.features or [])) if kind == "table" else wanted


def scaling_sizes(spec: Spec, data: SampleSet | None, width: int | None = None) -> list[int]:
    """`width` is the number of features, where that is fixed."""
    if data and features_of(spec, data) == "table":
        width = len(data.features or [])
    most = min(len(data.splits["train"]), width or MOST_FEATURES) if data else MOST_FEATURES
    least, top = 2 * spec.scaling.removed[-1], min(most, 500 if data and len(data.classes) > 2 else 2000)
    sizes = spec.scaling.sizes or [size for share in (8, 4, 2, 1) if (size := top // share) >= max(least, 16)]
    if len(sizes) < 2 or sizes[0] < least or sizes[-1] > most:
        raise InputError(
            f"scaling.sizes: a slope needs two or more sizes from {least:,}, which is twice the largest of "
            f"scaling.removed, to {most:,}, which is all that the rows and the features allow."
        )
    return sizes


def _with_defaults(spec: Spec) -> Spec:
    if spec.model.run:
        raise InputError("model.run: export that run's weights, and give them as model.checkpoint.")
    spec = filled_in(spec, {"head.loss": None if spec.kind == "source-free" else "logistic"})
    spec = filled_in(spec, _PRETRAINED if spec.head.features == "pretrained" else {})
    if spec.kind == "certified-scaling" and spec.head.loss == "squared":
        raise InputError("head.loss: one Newton step is exact for squared loss, so it needs no noise. Use 'logistic'.")
    if spec.kind == "certified-scaling" and spec.head.dimension:
        raise InputError("head.dimension: is what this study varies. Leave it out, and set scaling.sizes.")
    if spec.head.linearised_layers and not (
        spec.kind == "source-free"
        and spec.head.features in BACKBONES
        and (spec.head.loss, spec.source_free.estimator, spec.head.dimension) == ("squared", "closed-form", None)
    ):
        raise InputError(
            "head.linearised_layers: a mixed-linear model is for source-free removal by the closed form, with squared "
            "loss, head.features = 'pretrained' or 'trained', and no head.dimension."
        )
    # One split of a mixed-linear model costs more than a hundred of a head.
    return filled_in(spec, {"source_free.splits": 1} if spec.head.linearised_layers else {})


def _without_a_dataset(spec: Spec) -> Spec:
    if spec.head != HeadSpec(loss=spec.head.loss):
        raise InputError("head: these features are given as they are, so only head.loss applies. Leave out the rest.")
    if spec.kind == "certified-scaling":
        scaling_sizes(spec, None)
        return spec
    if spec.forget != ForgetSpec():
        raise InputError("forget: with source_free.weights, every labelled row of data.source goes. Leave it out.")
    found = read_forget_set(spec.data, spec.model.classes)
    if len(found.labels) >= (spec.source_free.count or 0):
        raise InputError(f"source_free.count: should be more than the {counted(len(found.labels), 'row')} to forget.")
    _check_estimator(spec, found.features.shape[1], len(found.public), "Add rows without a label to data.source")
    return spec


def _check_features(spec: Spec, data: SampleSet) -> None:
    kind, model = features_of(spec, data), spec.model
    if kind == "table" and data.features is None:
        raise InputError("head.features: the data is images. Use 'random', 'pretrained' or 'trained'.")
    if kind not in BACKBONES and (model.checkpoint or model.architecture != ModelSpec().architecture):
        raise InputError("model: has no effect on these features. Set head.features = 'pretrained' or 'trained'.")
    if kind == "pretrained" and (model.checkpoint or model.architecture in (*OWN_ARCHITECTURES, *ARCHITECTURES)):
        raise InputError(
            "head.features: 'pretrained' needs a torchvision or timm network in model.architecture, and no checkpoint. "
            "For a network of your own, use 'trained'."
        )
    if data.features is None:
        return
    if kind in BACKBONES and model.architecture not in (*FLAT_ARCHITECTURES, *ARCHITECTURES):
        raise InputError(f"head.features: {model.architecture} takes images. For a table use 'table' or 'random'.")
    used = np.concatenate(list(data.splits.values()))
    if (gaps := ~np.isfinite(data.inputs)[used]).any():
        names = [name for name, has_gap in zip(data.features, gaps.any(0), strict=True) if has_gap]
        raise InputError(
            f"data.source: {counted(int(gaps.sum()), 'cell is', 'cells are')} empty or NaN, in {some_of(names)}. "
            "A mean taken from other rows would carry them into the features, so fill the cells with a constant, or "
            "leave the columns out with data.ignore_columns."
        )


def _check_source_free(spec: Spec, data: SampleSet) -> None:
    resolve_request(spec.forget, data, spec.seed_for("request_seed"))
    if (size := spec.source_free.train_size) and size < 2 * len(data.classes):
        raise InputError(f"source_free.train_size: would leave a class empty. Use {2 * len(data.classes):,} or more.")
    dimension = dimension_of(spec, data)
    _check_estimator(spec, (dimension or 0) + 1, len(data.splits["val"]), "Set data.validation_share above 0")


def _check_estimator(spec: Spec, dimension: int, public_rows: int, remedy: str) -> None:
    check_program(spec.source_free.estimator, dimension, spec.source_free.probes)
    if spec.source_free.estimator == "public" and not public_rows:
        raise InputError(f"source_free.estimator: there is no public data. {remedy}, or use 'closed-form'.")
