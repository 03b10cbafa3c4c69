"""What is settled and checked before a run on text starts. Free of torch."""

from functools import partial
from typing import Any

from unlearn_core.errors import InputError
from unlearn_core.problems.modality import Workspace
from unlearn_core.spec.language import LanguageSpec
from unlearn_core.spec.loading import apply_overrides, filled_in, suggested_methods
from unlearn_core.spec.method_settings import DescentSettings, MethodSettings
from unlearn_core.spec.run_spec import Spec


def validate_text(given: Spec, workspace: Workspace) -> Spec:
    """Checks the model's settings and the text, and returns the spec with the defaults that suit the model."""
    language = given.language
    if language.is_built_in and (not language.fine_tune or language.lora_rank or language.retrained):
        raise InputError(
            f"language: {language.model} starts from nothing and is trained here in full. Leave out "
            "language.fine_tune, language.lora_rank and language.retrained, or name a pretrained model."
        )
    if language.is_built_in and language.tokenizer:
        raise InputError(f"language.tokenizer: {language.model} makes its own from the text. Leave it out.")
    corpus = workspace.corpus(given)
    if given.text.split and corpus.benchmark not in ("tofu", "wmdp"):
        raise InputError("text.split: is for TOFU and WMDP, and the data is neither. Leave it out.")
    if not corpus.parts["validation"] and any(dict(each).get("goal") == "unseen" for each in given.methods()):
        raise InputError("method.goal: 'unseen' needs text that the model never saw. Add a holdout part.")
    return Spec.parse(apply_overrides(with_model_defaults(given).to_dict(), {"text.benchmark": corpus.benchmark}))


def with_model_defaults(given: Spec) -> Spec:
    spec = filled_in(given, suggested_language_settings(given.language))
    changes = suggested_methods(given, partial(suggested_for_method, language=given.language))
    rates = [each["learning_rate"] for each in changes.get("compare.methods", ()) if "learning_rate" in each]
    spec = filled_in(spec, {"compare.budget_rate": min(rates, default=None)})
    return Spec.parse(apply_overrides(spec.to_dict(), changes))


_BUILT_IN = {
    "language.micro_batch": 256,
    "recipe.epochs": 40,
    "recipe.batch_size": 32,
    "recipe.learning_rate": 4e-3,
    "recipe.weight_decay": 0.1,
    "recipe.warmup_epochs": 0.5,
    "text.answer_tokens": 32,
}
# Adapters start from nothing, and have further to go.
_LORA_FACTOR = 10


def suggested_language_settings(language: LanguageSpec) -> dict[str, Any]:
    """Suggest settings for this language model, by dotted key."""
    if language.is_built_in:
        return _BUILT_IN
    return {"recipe.batch_size": 16, "recipe.learning_rate": _rate(5e-5, language), "recipe.weight_decay": 0.01}


def suggested_for_method(method: type[MethodSettings], language: LanguageSpec) -> dict[str, Any]:
    if language.is_built_in or not issubclass(method, DescentSettings):
        return {}
    return {"learning_rate": _rate(1e-5, language), "batch_size": 8}


def _rate(of_all_weights: float, language: LanguageSpec) -> float:
    return float(f"{of_all_weights * (_LORA_FACTOR if language.lora_rank else 1):.3g}")
