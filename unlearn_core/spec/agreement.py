"""The checks that span a spec's tables. Each table has checked its own keys before."""

from typing import TYPE_CHECKING

from unlearn_core.errors import InputError
from unlearn_core.spec.continual import ContinualSpec
from unlearn_core.spec.convex import SIMULATED
from unlearn_core.spec.kinds import TABLES, tables_unused_by
from unlearn_core.spec.language import BIOGRAPHIES, SHARED_KEYS, SMALL_TRANSFORMER, LanguageSpec, TextSpec
from unlearn_core.spec.methods import methods_for, parse_method
from unlearn_core.spec.model import OWN_ARCHITECTURES
from unlearn_core.spec.tuning.table import TuneSpec

if TYPE_CHECKING:
    from unlearn_core.spec.run_spec import Spec


def check_agreement(spec: "Spec") -> None:
    _suits_its_subject(spec)
    _tables_agree(spec)
    _has_a_stream_if_it_says_so(spec)
    _tunes_on_equal_terms(spec)


def _suits_its_subject(spec: "Spec") -> None:
    on_text = spec.is_on_text()
    if on_text and spec.base_kind not in ("unlearn", "compare"):
        raise InputError("kind: a run on text is of kind 'unlearn' or 'compare', or a study of the first.")
    if not on_text and (spec.data.source == BIOGRAPHIES or (spec.language, spec.text) != (LanguageSpec(), TextSpec())):
        raise InputError(f"language.model: a run on text needs one, such as '{SMALL_TRANSFORMER}'.")
    for table, shared in SHARED_KEYS.items() if on_text else ():
        section = getattr(spec, table)
        for key, value in section:
            if key not in shared and value != type(section).model_fields[key].default:
                raise InputError(f"{table}.{key}: has no effect on a run on text. Leave it out.")
    suited = methods_for("text" if on_text else "classifiers")
    if unsuited := [method.name for method in spec.methods() if method.name not in suited]:
        key = "compare.methods" if spec.kind == "compare" else "method.name"
        subject = "text" if on_text else "classifiers"
        raise InputError(f"{key}: {unsuited[0]} does not work on {subject}. Choose from: {', '.join(suited)}.")


def _tables_agree(spec: "Spec") -> None:
    if spec.recipe.start == "imagenet" and (name := spec.model.architecture) in OWN_ARCHITECTURES:
        raise InputError(
            f"recipe.start: {name} has no ImageNet weights. Use 'random', or choose a torchvision or timm model."
        )
    if spec.recipe.warmup_epochs >= spec.recipe.epochs:
        raise InputError(f"recipe.warmup_epochs: should be less than recipe.epochs ({spec.recipe.epochs}).")
    if spec.recipe.crop_padding >= spec.data.image_size:
        raise InputError(f"recipe.crop_padding: should be less than data.image_size ({spec.data.image_size}).")
    for table in tables_unused_by(spec.kind, spec.base_kind):
        if getattr(spec, table) != type(spec).model_fields[table].get_default(call_default_factory=True):
            kinds = " or ".join(repr(kind) for kind, tables in TABLES.items() if table in tables)
            key = "tune.of" if spec.kind == "tune" else "kind"
            raise InputError(f"{table}: has no effect on this kind of run. Set {key} = {kinds}, or leave it out.")
    if spec.data.source == SIMULATED and spec.base_kind != "certified-scaling":
        raise InputError("data.source: 'simulated' is for kind = 'certified-scaling'. Try 'fashion', or a path.")
    if spec.kind == "compare" and spec.method != parse_method({}):
        raise InputError("method: has no effect on a comparison. List the methods in compare.methods.")
    if spec.audit.shadows and spec.audit.level != "full":
        raise InputError("audit.shadows: is part of a full audit. Set audit.level = 'full', or leave it out.")
    if spec.audit.shadows and any("checkpoint" in method.needs for method in spec.methods()):
        raise InputError("audit.shadows: U-LiRA runs the method again, which a checkpoint cannot do. Set it to 0.")
    if spec.kind == "compare" and spec.compare.seeds > 1:
        if spec.compare.vary == "everything" and spec.has_given_original():
            raise InputError("compare.vary: the original is given, so set this to 'request' or 'method'.")
        if spec.compare.vary not in ("auto", "method") and spec.has_fixed_request():
            raise InputError("compare.vary: your checkpoints were made for one request, so set this to 'method'.")


def _has_a_stream_if_it_says_so(spec: "Spec") -> None:
    if spec.base_kind == "continual":
        for key in ("run", "checkpoint", "variant"):
            if getattr(spec.model, key):
                raise InputError(f"model.{key}: a continual run trains its models from the start. Leave it out.")
    elif not spec.model.run and spec.model.variant:
        raise InputError("model.variant: chooses a model of a continual run. Name that run in model.run.")
    elif spec.continual != (ContinualSpec(**dict(spec.continual.learning())) if spec.model.run else ContinualSpec()):
        raise InputError("continual: has no effect on this kind of run. Set kind = 'continual', or leave it out.")


def _tunes_on_equal_terms(spec: "Spec") -> None:
    if spec.kind != "compare" or spec.tune == TuneSpec():
        return
    if not spec.compare.trials:
        raise InputError("tune: has no effect unless the methods are tuned. Set compare.trials, or leave it out.")
    for key, value in spec.tune:
        if key not in ("require", "objectives", "seeds", "prune") and value != getattr(TuneSpec(), key):
            raise InputError(f"tune.{key}: a comparison tunes each method toward one goal, over its usual space.")
