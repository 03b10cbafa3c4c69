"""Defaults that depend on the data. They fill only what a spec leaves unset."""

from typing import Any

from unlearn_core.data.catalogue import ImageArray
from unlearn_core.data.sources import Source
from unlearn_core.spec.loading import apply_overrides, lookup
from unlearn_core.spec.method_settings import DescentSettings, MethodSettings
from unlearn_core.spec.model import MADE_FOR_SIDE
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.sections import RecipeSpec, usual_epochs

_USUAL = RecipeSpec()
_LINEAR_RATE = 1e-2
# The methods' default rates suit convolutional networks. With fewer layers, each weight has further to go.
_RATE_FACTORS = {"mlp": 3, "linear": 100}


def suggested_settings(source: Source, architecture: str | None = None, recipe: RecipeSpec = _USUAL) -> dict[str, Any]:
    """By dotted key. The built-in data suits the recipe's own defaults."""
    data, inputs = source.data, source.catalogue and source.catalogue.inputs
    epochs = usual_epochs(len(data.splits["train"]), len(data.classes), recipe)
    settings: dict[str, Any] = {"recipe.epochs": epochs if source.catalogue else _USUAL.epochs}
    if data.features is not None:
        rate = _LINEAR_RATE if architecture == "linear" else _USUAL.learning_rate
        return settings | {"model.architecture": "mlp", "recipe.learning_rate": rate}
    if isinstance(inputs, ImageArray):
        return settings | {"data.image_size": min(max(8, inputs.pixels.shape[1]), 512)}
    return settings | ({"data.image_size": MADE_FOR_SIDE[architecture]} if architecture in MADE_FOR_SIDE else {})


def suggested_rates(method: type[MethodSettings], architecture: str) -> dict[str, float]:
    factor = _RATE_FACTORS.get(architecture) if issubclass(method, DescentSettings) else None
    rates = {key: field.default for key, field in method.model_fields.items() if key.endswith("learning_rate")}
    return {key: float(f"{rate * factor:.3g}") for key, rate in rates.items() if rate and factor}


def with_suggestions(spec: Spec, given: Spec, source: Source) -> Spec:
    """`given` is `spec` as the user wrote it, before it inherited anything."""
    written = given.written()
    suggested = {} if spec.model.run else suggested_settings(source, spec.model.architecture, spec.recipe)
    changes = {key: value for key, value in suggested.items() if lookup(written, key) is None}
    architecture = changes.get("model.architecture", spec.model.architecture)

    def with_rates(method: MethodSettings) -> dict[str, Any]:
        rates = suggested_rates(type(method), architecture)
        return {**dict(method), **{key: rate for key, rate in rates.items() if key not in method.model_fields_set}}

    if spec.kind == "unlearn":
        changes["method"] = with_rates(given.method)
    elif spec.kind == "compare":
        changes["compare.methods"] = list(map(with_rates, given.compare.methods))
        if lookup(written, "compare.budget_rate") is None:
            changes["compare.budget_rate"] = spec.compare.budget_rate * _RATE_FACTORS.get(architecture, 1)
    return Spec.parse(apply_overrides(spec.to_dict(), changes))
