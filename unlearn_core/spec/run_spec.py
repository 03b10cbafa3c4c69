"""The whole description of one run."""

from collections.abc import Mapping
from typing import Any, Self

import tomli_w
from pydantic import Field, SerializeAsAny, field_validator, model_validator

from unlearn_core.errors import InputError, suggest
from unlearn_core.spec.agreement import check_agreement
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
from unlearn_core.spec.kinds import HEAD_KINDS, Kind, tables_unused_by
from unlearn_core.spec.language import SHARED_KEYS, LanguageSpec, TextSpec
from unlearn_core.spec.method_settings import MethodSettings
from unlearn_core.spec.methods import DEFAULT_METHOD, DEFAULT_TEXT_METHOD, default_method, parse_method
from unlearn_core.spec.model import USUAL_ARCHITECTURES, ModelSpec, ReferenceSpec
from unlearn_core.spec.naming import name_of
from unlearn_core.spec.plugins import ARCHITECTURES
from unlearn_core.spec.sections import ForgetSpec, RecipeSpec
from unlearn_core.spec.tuning.table import TuneSpec

DEVICES = ("auto", "cpu", "cuda", "mps")
# What a run takes from the one that `model.run` names.
INHERITED = ("seed", "data", "recipe", "continual", *(f"model.{key}" for key in ModelSpec.model_fields if key != "run"))


_USUAL_ON_TEXT = [DEFAULT_TEXT_METHOD, "npo", "gradient-difference"]


def names_a_language_model(values: Mapping[str, Any]) -> bool:
    return isinstance(table := values.get("language"), Mapping) and table.get("model") is not None


def usual_method(values: Mapping[str, Any]) -> str:
    """For a spec that names none. It need not be valid."""
    if names_a_language_model(values):
        return DEFAULT_TEXT_METHOD
    forget, tune = (table if isinstance(table := values.get(name), Mapping) else {} for name in ("forget", "tune"))
    kind = tune.get("of", "unlearn") if values.get("kind") == "tune" else values.get("kind", "unlearn")
    return default_method(of_samples=kind == "unlearn" and any(map(forget.get, ForgetSpec.sample_forms)))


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
    def _methods_that_suit_the_request(cls, values: dict[str, Any]) -> dict[str, Any]:
        usual: dict[str, Any]
        if values.get("kind") == "compare":
            table, usual = "compare", {"methods": _USUAL_ON_TEXT} if names_a_language_model(values) else {}
        else:
            table, usual = "method", {} if (name := usual_method(values)) == DEFAULT_METHOD else {"name": name}
        if not usual or not isinstance(given := values.get(table, {}), Mapping):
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
    def _tables_agree(self) -> Self:
        check_agreement(self)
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
        if self.has_fixed_request():
            return "method"
        return "request" if self.has_given_original() else "everything"

    def with_seed_number(self, number: int, vary: Vary | None = None) -> Self:
        """The spec of a comparison's or a study's later seed."""
        keys = {"everything": ["seed"], "request": ["request_seed", "method_seed"], "method": ["method_seed"]}
        moved = {key: (self.seed_for(key) + number) % 2**32 for key in keys[vary or self.varied()]}
        return self.model_copy(update=moved) if number else self

    def seed_for(self, key: str) -> int:
        own: int | None = getattr(self, key)
        return self.seed if own is None else own

    def has_given_original(self) -> bool:
        return bool(self.model.run or self.model.checkpoint) or not self.language.fine_tune

    def has_fixed_request(self) -> bool:
        return bool(self.language.retrained) or any(key != "model.checkpoint" for key, _ in self.checkpoints())

    def default_name(self, builds_on: str | None = None) -> str:
        """`builds_on` is the kind of `model.run`. A variant alone does not say whether that run forgot anything."""
        from_a_stream = builds_on == "continual" if builds_on else bool(self.model.variant)
        return name_of(self, is_further=bool(self.model.run) and not from_a_stream)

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
