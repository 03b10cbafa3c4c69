"""The features of a linear head, and whether they suit the data. Free of torch."""

import numpy as np

from unlearn_core.data.dataset import SampleSet
from unlearn_core.errors import InputError
from unlearn_core.spec.convex import BACKBONES, MOST_FEATURES
from unlearn_core.spec.model import FLAT_ARCHITECTURES, OWN_ARCHITECTURES, ModelSpec
from unlearn_core.spec.plugins import ARCHITECTURES
from unlearn_core.spec.run_spec import Spec
from unlearn_core.wording import counted, some_of

RANDOM_DIMENSION = 512


def features_of(spec: Spec, data: SampleSet) -> str:
    """A scaling study needs more features than a table has columns."""
    if spec.head.features != "auto":
        return spec.head.features
    return "random" if data.features is None or _varies_the_dimension(spec) else "table"


def dimension_of(spec: Spec, data: SampleSet) -> int | None:
    """Count the features, without the constant column. Return None if only the network can tell."""
    kind, wanted = features_of(spec, data), spec.head.dimension
    if kind == "random":
        return scaling_sizes(spec, data)[-1] if _varies_the_dimension(spec) else wanted or RANDOM_DIMENSION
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


def check_features(spec: Spec, data: SampleSet) -> None:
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


def _varies_the_dimension(spec: Spec) -> bool:
    return spec.kind == "certified-scaling"
