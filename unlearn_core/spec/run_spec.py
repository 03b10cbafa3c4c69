"""The whole description of one run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import tomli_w
from pydantic import Field, SerializeAsAny, field_validator, model_validator

from unlearn_core.errors import InputError, suggest
from unlearn_core.spec.audit import AuditSpec
from unlearn_core.spec.base import Section
from unlearn_core.spec.compare import CompareSpec, Vary
from unlearn_core.spec.continual import AttackSpec, ContinualSpec, Learning
from unlearn_core.spec.convex import (
    BACKBONES,
    SIMULATED,
    CertifiedSpec,
    HeadSpec,
    ScalingSpec,
    SourceFreeSpec,
    StreamSpec,
)
from unlearn_core.spec.data import DataSpec
from unlearn_core.spec.kinds import HEAD_KINDS, TABLES, Kind, tables_unused_by
from unlearn_core.spec.language import BIOGRAPHIES, SHARED_KEYS, SMALL_TRANSFORMER, LanguageSpec, TextSpec
from unlearn_core.spec.method_settings import MethodSettings
from unlearn_core.spec.methods import DEFAULT_TEXT_METHOD, methods_for, parse_method
from unlearn_core.spec.model import OWN_ARCHITECTURES, USUAL_ARCHITECTURES, ModelSpec, ReferenceSpec
from unlearn_core.spec.plugins import ARCHITECTURES
from unlearn_core.spec.sections import ForgetSpec, RecipeSpec
from unlearn_core.spec.tuning.table import TuneSpec
from unlearn_core.wording import counted

DEVICES = ("auto", "cpu", "cuda", "mps")
# What a run takes from the one that `model.run` names.
INHERITED = ("seed", "data", "recipe", "continual", *(f"model.{key}" for key in ModelSpec.model_fields if key != "run"))


_USUAL_ON_TEXT = [DEFAULT_TEXT_METHOD, "npo", "gradient-difference"]


def names_a_language_model(values: Mapping[str, Any]) -> bool:
    return isinstance(table := values.get("language"), Mapping) and table.get("model") is not None


class Spec(Section):
    kind: Kind = "unlearn"
    seed: int = Field(
        0, ge=0, lt=2**32, title="Seed", description="The data, training and method seeds all derive from it."
    )
    request_seed: int | None = Field(None, ge=0, lt=2**32, description="Draws forget.fraction, in the seed's place.")
    method_seed: int | None = Field(None, ge=0, lt=2**32, description="Seeds the method, in the seed's place.")
    note: str | None = Field(None, max_length=2000, description="Shown among the run's warnings.")
    device: str = Field("auto", title="Device", description="auto takes CUDA, then MPS, then the CPU. Or cuda:1.")
    data: DataSpec = DataSpec()
    model: ModelSpec = ModelSpec()
    recipe: RecipeSpec = RecipeSpec()
    forget: ForgetSpec = ForgetSpec()
    method: SerializeAsAny[MethodSettings] = Field(default_factory=lambda: parse_method({}))
    reference: ReferenceSpec = ReferenceSpec()
    audit: AuditSpec = AuditSpec()
    compare: CompareSpec = CompareSpec()
    tune: TuneSpec = TuneSpec()
    continual: ContinualSpec = ContinualSpec()
    attack: AttackSpec = AttackSpec()
    head: HeadSpec = HeadSpec()
    source_free: SourceFreeSpec = SourceFreeSpec()
    scaling: ScalingSpec = ScalingSpec()
    certified: CertifiedSpec = CertifiedSpec()
    stream: StreamSpec = StreamSpec()
    language: LanguageSpec = LanguageSpec()
    text: TextSpec = TextSpec()

    @model_validator(mode="before")
    @classmethod
    def _methods_that_suit_text(cls, values: dict[str, Any]) -> dict[str, Any]:
        is_compare = values.get("kind") == "compare"
        table, usual = (
            ("compare", {"methods": _USUAL_ON_TEXT}) if is_compare else ("method", {"name": DEFAULT_TEXT_METHOD})
        )
        if not names_a_language_model(values) or not isinstance(given := values.get(table, {}), Mapping):
            return values
        return {**values, table: {**usual, **given}}

    @field_validator("method", mode="plain")
    @classmethod
    def _settings_of_named_method(cls, value: object) -> MethodSettings:
        if not isinstance(value, Mapping):
            raise InputError(f"method: should be a table, not {value!r}. Did you mean 'method.name'?")
        return parse_method(value)

    @field_validator("device")
    @classmethod
    def _known_device(cls, device: str) -> str:
        if device in DEVICES or (device.startswith("cuda:") and device.removeprefix("cuda:").isdecimal()):
            return device
        raise InputError(f"device: {device!r} is not known. {suggest(device, [*DEVICES, 'cuda:1'])}")

    @model_validator(mode="after")
    def _suits_its_subject(self) -> Self:
        on_text = self.is_on_text()
        if on_text and self.base_kind not in ("unlearn", "compare"):
            raise InputError("kind: a run on text is of kind 'unlearn' or 'compare', or a study of the first.")
        if not on_text and (
            self.data.source == BIOGRAPHIES or (self.language, self.text) != (LanguageSpec(), TextSpec())
        ):
            raise InputError(f"language.model: a run on text needs one, such as '{SMALL_TRANSFORMER}'.")
        for table, shared in SHARED_KEYS.items() if on_text else ():
            section = getattr(self, table)
            for key, value in section:
                if key not in shared and value != type(section).model_fields[key].default:
                    raise InputError(f"{table}.{key}: has no effect on a run on text. Leave it out.")
        suited = methods_for("text" if on_text else "classifiers")
        if unsuited := [method.name for method in self.methods() if method.name not in suited]:
            key = "compare.methods" if self.kind == "compare" else "method.name"
            subject = "text" if on_text else "classifiers"
            raise InputError(f"{key}: {unsuited[0]} does not work on {subject}. Choose from: {', '.join(suited)}.")
        return self

    @model_validator(mode="after")
    def _tables_agree(self) -> Self:
        if self.recipe.start == "imagenet" and (name := self.model.architecture) in OWN_ARCHITECTURES:
            raise InputError(
                f"recipe.start: {name} has no ImageNet weights. Use 'random', or choose a torchvision or timm model."
            )
        if self.recipe.warmup_epochs >= self.recipe.epochs:
            raise InputError(f"recipe.warmup_epochs: should be less than recipe.epochs ({self.recipe.epochs}).")
        if self.recipe.crop_padding >= self.data.image_size:
            raise InputError(f"recipe.crop_padding: should be less than data.image_size ({self.data.image_size}).")
        for table in tables_unused_by(self.kind, self.base_kind):
            if getattr(self, table) != Spec.model_fields[table].get_default(call_default_factory=True):
                kinds = " or ".join(repr(kind) for kind, tables in TABLES.items() if table in tables)
                key = "tune.of" if self.kind == "tune" else "kind"
                raise InputError(f"{table}: has no effect on this kind of run. Set {key} = {kinds}, or leave it out.")
        if self.data.source == SIMULATED and self.base_kind != "certified-scaling":
            raise InputError("data.source: 'simulated' is for kind = 'certified-scaling'. Try 'fashion', or a path.")
        if self.kind == "compare" and self.method != parse_method({}):
            raise InputError("method: has no effect on a comparison. List the methods in compare.methods.")
        if self.audit.shadows and self.audit.level != "full":
            raise InputError("audit.shadows: is part of a full audit. Set audit.level = 'full', or leave it out.")
        if self.audit.shadows and any("checkpoint" in method.needs for method in self.methods()):
            raise InputError("audit.shadows: U-LiRA runs the method again, which a checkpoint cannot do. Set it to 0.")
        if self.kind == "compare" and self.compare.seeds > 1:
            if self.compare.vary == "everything" and self._has_given_original():
                raise InputError("compare.vary: the original is given, so set this to 'request' or 'method'.")
            if self.compare.vary not in ("auto", "method") and self._has_fixed_request():
                raise InputError("compare.vary: your checkpoints were made for one request, so set this to 'method'.")
        return self

    @model_validator(mode="after")
    def _has_a_stream_if_it_says_so(self) -> Self:
        if self.base_kind == "continual":
            for key in ("run", "checkpoint", "variant"):
                if getattr(self.model, key):
                    raise InputError(f"model.{key}: a continual run trains its models from the start. Leave it out.")
        elif not self.model.run and self.model.variant:
            raise InputError("model.variant: chooses a model of a continual run. Name that run in model.run.")
        elif self.continual != (
            ContinualSpec(**dict(self.continual.learning())) if self.model.run else ContinualSpec()
        ):
            raise InputError("continual: has no effect on this kind of run. Set kind = 'continual', or leave it out.")
        return self

    @model_validator(mode="after")
    def _tunes_on_equal_terms(self) -> Self:
        if self.kind != "compare" or self.tune == TuneSpec():
            return self
        if not self.compare.trials:
            raise InputError("tune: has no effect unless the methods are tuned. Set compare.trials, or leave it out.")
        for key, value in self.tune:
            if key not in ("require", "objectives", "seeds", "prune") and value != getattr(TuneSpec(), key):
                raise InputError(f"tune.{key}: a comparison tunes each method toward one goal, over its usual space.")
        return self

    @property
    def base_kind(self) -> Kind:
        """Of a study, the kind of its trials."""
        return self.tune.of if self.kind == "tune" else self.kind

    def subject(self) -> Self:
        """The run that a study tunes."""
        return self.parse({**self.written(), "kind": self.base_kind, "tune": {}})

    def as_study(self, tune: TuneSpec) -> Self:
        table = tune.model_dump(mode="json", exclude_none=True)
        return self.parse({**self.to_dict(), "kind": "tune", "tune": {**table, "of": self.kind}})

    def with_method(self, method: MethodSettings) -> Self:
        """One of a comparison's runs."""
        return self.model_copy(
            update={"kind": "unlearn", "method": method, "compare": CompareSpec(), "tune": TuneSpec()}
        )

    def methods(self) -> list[MethodSettings]:
        return self.compare.methods if self.kind == "compare" else [self.method]

    def checkpoints(self) -> list[tuple[str, str]]:
        """Every one that the run reads, with the key that names it."""
        named = [("model.checkpoint", None if self.model.run else self.model.checkpoint)]
        named += [("reference.checkpoints", path) for path in self.reference.checkpoints]
        named += [
            ("method.checkpoint", dict(each)["checkpoint"]) for each in self.methods() if "checkpoint" in each.needs
        ]
        return [(key, path) for key, path in named if path]

    def references_to_train(self) -> int:
        """A full audit adds to them, unless none were wanted, or the recipe behind the user's own is unknown."""
        reference, own = self.reference, len(self.reference.checkpoints)
        if self.language.retrained or not self.language.fine_tune:
            return 0
        if self.audit.level == "quick" or not reference.seeds or (own and reference.assumed_recipe):
            return 0 if own else reference.seeds
        return max(0 if own else reference.seeds, self.audit.references - own)

    def relearning_rate(self) -> float:
        usual = min(self.recipe.learning_rate, 1e-3) if self.recipe.optimizer == "adamw" else 1e-4
        return self.audit.relearning_rate or usual

    def is_on_a_head(self) -> bool:
        return self.base_kind in HEAD_KINDS

    def is_on_text(self) -> bool:
        return self.language.model is not None

    def reads_a_dataset(self) -> bool:
        return self.data.source != SIMULATED and self.source_free.weights is None

    def is_own_model(self) -> bool:
        """Whether it takes torch to check the model."""
        if self.is_on_text():
            return not self.language.is_built_in
        if self.is_on_a_head() and not (self.reads_a_dataset() and self.head.features in BACKBONES):
            return False
        is_usual = self.model.architecture in USUAL_ARCHITECTURES and self.model.channels == 3
        return bool(self.checkpoints()) or not is_usual or self.model.architecture in ARCHITECTURES

    def varied(self) -> Vary:
        """What a comparison's seeds change."""
        if self.compare.vary != "auto":
            return self.compare.vary
        if self._has_fixed_request():
            return "method"
        return "request" if self._has_given_original() else "everything"

    def with_seed_number(self, number: int, vary: Vary | None = None) -> Self:
        """The spec of a comparison's or a study's later seed."""
        keys = {"everything": ["seed"], "request": ["request_seed", "method_seed"], "method": ["method_seed"]}
        moved = {key: (self.seed_for(key) + number) % 2**32 for key in keys[vary or self.varied()]}
        return self.model_copy(update=moved) if number else self

    def seed_for(self, key: str) -> int:
        own: int | None = getattr(self, key)
        return self.seed if own is None else own

    def _has_given_original(self) -> bool:
        return bool(self.model.run or self.model.checkpoint) or not self.language.fine_tune

    def _has_fixed_request(self) -> bool:
        return bool(self.language.retrained) or any(key != "model.checkpoint" for key, _ in self.checkpoints())

    def default_name(self) -> str:
        count, source = len(self.compare.methods), Path(self.data.source).name
        if self.kind == "tune":
            untouched = self.model_copy(
                update={"kind": self.base_kind, "method": type(self.method)(name=self.method.name)}
            )
            return f"Tuning: {untouched.default_name()}"
        if self.kind == "continual":
            variants = self.continual.variants
            who = f"{len(variants)} variants learn" if len(variants) > 1 else f"{variants[0]} learns"
            return f"{who} {source} in {self.continual.tasks} tasks"
        if self.kind == "certified-scaling":
            return f"The cost of certified noise, on {source}{' data' * (source == SIMULATED)}"
        if self.kind == "certified-stream":
            return f"{counted(self.stream.requests, 'certified deletion')} from {source}"
        if self.source_free.weights:
            return f"Source-free removal of {source} from {Path(self.source_free.weights).name}"
        action = {
            "source-free": "Source-free removal of",
            "unlearn": f"{self.method.label()} {'also ' * bool(self.model.run and not self.model.variant)}forgets",
            "explore": "A look at",
            "compare": f"{count} methods forget" if count > 1 else f"{self.compare.methods[0].label()} forgets",
        }[self.kind]
        if self.is_on_text() and self.forget == ForgetSpec():  # the data says what goes
            return f"{action} {self.text.split or 'the forget set'} of {source}"
        learner = f", as learnt by {self.model.variant}" if self.model.variant else ""
        return f"{action} {self.forget.describe()} in {source}{learner}"

    def to_dict(self) -> dict[str, Any]:
        """Every setting, defaults included. Unset optional ones are left out, since TOML has no null."""
        unused: dict[str, Any] = dict.fromkeys(tables_unused_by(self.kind, self.base_kind), True)
        if self.kind == "compare" and not self.compare.trials:
            unused["tune"] = True
        if self.base_kind != "continual":
            unused["continual"] = set(dict(self.continual)) - set(Learning.model_fields) if self.model.variant else True
        if self.is_on_text():
            unused |= {table: set(dict(getattr(self, table))) - shared for table, shared in SHARED_KEYS.items()}
        else:
            unused |= {"language": True, "text": True}
        return self.model_dump(mode="json", exclude_none=True, exclude=unused)

    def written(self) -> dict[str, Any]:
        """Only what was set."""
        return self.model_dump(mode="json", exclude_unset=True, exclude_none=True)

    def __reduce__(self) -> tuple[Any, ...]:
        """A plug-in's settings are of a class that another process has to make for itself."""
        return type(self).parse, (self.to_dict(),)

    def to_toml(self) -> str:
        return tomli_w.dumps(self.to_dict())
