"""The whole description of one run."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import tomli_w
from pydantic import AfterValidator, Field, ModelWrapValidatorHandler, SerializeAsAny, field_validator, model_validator

from unlearn_core.errors import InputError, suggest
from unlearn_core.spec.audit import LEAST_REFERENCES, AuditSpec
from unlearn_core.spec.base import Section
from unlearn_core.spec.compare import CompareSpec, Vary
from unlearn_core.spec.continual import AttackSpec, ContinualSpec
from unlearn_core.spec.convex import (
    SIMULATED,
    CertifiedSpec,
    HeadSpec,
    ScalingSpec,
    SourceFreeSpec,
    StreamSpec,
)
from unlearn_core.spec.data import DataSpec
from unlearn_core.spec.kinds import KIND_SCHEMAS, KindSchema, base_kind_of, known_kind, tables_unused_by
from unlearn_core.spec.language import LanguageSpec, TextSpec
from unlearn_core.spec.method_settings import MethodSettings
from unlearn_core.spec.methods import methods_for, parse_method
from unlearn_core.spec.modalities import MODALITY_SCHEMAS, ModalitySchema, modality_schema, table_of
from unlearn_core.spec.model import OWN_ARCHITECTURES, ModelSpec, ReferenceSpec
from unlearn_core.spec.sections import EvaluationSpec, ForgetSpec, RecipeSpec
from unlearn_core.spec.tuning.table import TuneSpec

DEVICES = ("auto", "cpu", "cuda", "mps")
# What a run takes from the one that `model.run` names.
INHERITED = ("seed", "data", "recipe", "continual", *(f"model.{key}" for key in ModelSpec.model_fields if key != "run"))


class Spec(Section):
    kind: Annotated[str, AfterValidator(known_kind)] = Field("unlearn", description="What the run does.")
    seed: int = Field(
        0, ge=0, lt=2**32, title="Seed", description="The data, training and method seeds all derive from it."
    )
    request_seed: int | None = Field(
        None, ge=0, lt=2**32, description="If set, it draws the samples of forget.fraction instead of the seed."
    )
    method_seed: int | None = Field(
        None, ge=0, lt=2**32, description="If set, it seeds the unlearning method instead of the seed."
    )
    note: str | None = Field(
        None, max_length=2000, description="A remark of your own, which is shown among the run's warnings."
    )
    device: str = Field(
        "auto", title="Device", description="auto prefers CUDA, then MPS, then the CPU. cuda:1 names a card."
    )
    data: DataSpec = DataSpec()
    model: ModelSpec = ModelSpec()
    recipe: RecipeSpec = RecipeSpec()
    forget: ForgetSpec = ForgetSpec()
    method: SerializeAsAny[MethodSettings] = Field(default_factory=lambda: parse_method({}))
    reference: ReferenceSpec = ReferenceSpec()
    audit: AuditSpec = AuditSpec()
    evaluation: EvaluationSpec = EvaluationSpec()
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

    @model_validator(mode="wrap")
    @classmethod
    def _methods_that_suit_the_request(cls, values: dict[str, Any], parse: ModelWrapValidatorHandler[Self]) -> Self:
        schema = KIND_SCHEMAS.get(str(values.get("kind", "unlearn")))
        spec = parse(schema.with_defaults(values) if schema else values)
        if "name" not in table_of(values, "method"):  # it stays unset, since the data may call for another default
            spec.method.model_fields_set.discard("name")
        return spec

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
        known_kind(self.tune.of, "tune.of", tunable=True)
        check_agreement(self)
        return self

    @property
    def base_kind(self) -> str:
        """The kind; for a study, the kind of its trials."""
        return str(base_kind_of({"kind": self.kind, "tune": {"of": self.tune.of}}))

    @property
    def base_schema(self) -> KindSchema:
        return KIND_SCHEMAS[self.base_kind]

    @property
    def modality(self) -> ModalitySchema:
        return modality_schema({name: vars(value) if isinstance(value, Section) else value for name, value in self})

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
        """The methods that the run carries out."""
        return self.base_schema.methods(self)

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
        if self.language.retrained or self._is_published_language_model or self.forget.reason == "shortcut":
            return 0  # without a shortcut's samples there would be no data
        if not self.is_fully_audited or not reference.seeds or (own and reference.assumed_recipe):
            return 0 if own else reference.seeds
        is_few = self.audit.references < LEAST_REFERENCES
        return max(0 if own or is_few else reference.seeds, self.audit.references - own)

    @property
    def is_fully_audited(self) -> bool:
        """A repair has its verdict at either level, and needs no further models for it."""
        return self.audit.level == "full" and self.forget.reason == "erasure"

    def relearning_rate(self) -> float:
        usual = min(self.recipe.learning_rate, 1e-3) if self.recipe.optimizer == "adamw" else 1e-4
        return self.audit.relearning_rate or usual

    def reads_a_dataset(self) -> bool:
        return self.data.source != SIMULATED and self.source_free.weights is None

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
        return bool(self.model.run or self.model.is_from_elsewhere) or self._is_published_language_model

    @property
    def _is_published_language_model(self) -> bool:
        return self.language.model is not None and not self.language.is_trained_here

    def has_fixed_request(self) -> bool:
        return bool(self.language.retrained) or any(key != "model.checkpoint" for key, _ in self.checkpoints())

    def default_name(self, builds_on: str | None = None) -> str:
        """`builds_on` is the kind of `model.run`. A variant alone does not say whether that run forgot anything."""
        has_forgotten = KIND_SCHEMAS[builds_on].forgets if builds_on else not self.model.variant
        return KIND_SCHEMAS[self.kind].default_name(self, bool(self.model.run) and has_forgotten)

    def to_dict(self) -> dict[str, Any]:
        """Every setting, defaults included. Unset optional ones are left out, since TOML has no null."""
        own = self.modality
        unused: dict[str, Any] = dict.fromkeys(tables_unused_by(self.kind, self.base_kind), True)
        unused |= self.base_schema.left_out(self)
        unused |= {table: True for other in MODALITY_SCHEMAS.values() for table in other.tables if other is not own}
        unused |= {table: set(dict(getattr(self, table))) - keys for table, keys in own.shared_keys.items()}
        return self.model_dump(mode="json", exclude_none=True, exclude=unused)

    def written(self) -> dict[str, Any]:
        """Return only the keys that were set."""
        return self.model_dump(mode="json", exclude_unset=True, exclude_none=True)

    def __reduce__(self) -> tuple[Any, ...]:
        """A plug-in's settings are of a class that another process has to make for itself."""
        return type(self).parse, (self.to_dict(),)

    def to_toml(self) -> str:
        return tomli_w.dumps(self.to_dict())


def check_agreement(spec: Spec) -> None:
    """Raises `InputError` if the tables of `spec` do not go together."""
    _suits_its_modality(spec)
    _tables_agree(spec)
    _suits_its_reason(spec)
    spec.base_schema.check(spec)


def _suits_its_modality(spec: Spec) -> None:
    modality = spec.modality
    modality.check(spec)
    for table, shared in modality.shared_keys.items():
        section = getattr(spec, table)
        for key, value in section:
            if key not in shared and value != type(section).model_fields[key].default:
                raise InputError(f"{table}.{key}: has no effect on a run on {modality.subject}. Leave it out.")
    reason = spec.forget.reason if spec.methods() else "erasure"
    suited = methods_for(modality.subject, reason)
    if unsuited := [method for method in spec.methods() or [spec.method] if method.name not in suited]:
        key = "compare.methods" if "compare" in spec.base_schema.tables else "method.name"
        case = (
            f"for forget.reason = '{reason}'" if modality.subject in unsuited[0].works_on else f"on {modality.subject}"
        )
        raise InputError(f"{key}: {unsuited[0].name} does not work {case}. Choose from: {', '.join(suited)}.")


def _suits_its_reason(spec: Spec) -> None:
    if spec.forget.reason == "erasure":
        return
    if "method" not in spec.base_schema.tables:
        raise InputError("forget.reason: this kind of run can only erase. Leave it out.")
    if spec.audit.shadows or spec.audit.views:
        key = "audit.shadows" if spec.audit.shadows else "audit.views"
        raise InputError(f"{key}: tests an erasure, and this is a repair. Leave it out.")


def _tables_agree(spec: Spec) -> None:
    is_still_to_be_inferred = spec.model.checkpoint and "architecture" not in spec.model.model_fields_set
    name = None if is_still_to_be_inferred else spec.model.architecture
    if spec.recipe.start != "random" and name in OWN_ARCHITECTURES:
        raise InputError(
            f"recipe.start: {name} has no ImageNet weights. Use 'random', or choose a torchvision or timm model."
        )
    if spec.model.pretrained:
        _can_be_taken_as_published(spec)
    if spec.recipe.warmup_epochs >= spec.recipe.epochs:
        raise InputError(f"recipe.warmup_epochs: should be less than recipe.epochs ({spec.recipe.epochs}).")
    if spec.recipe.crop_padding >= spec.data.image_size:
        raise InputError(f"recipe.crop_padding: should be less than data.image_size ({spec.data.image_size}).")
    for table in tables_unused_by(spec.kind, spec.base_kind):
        if getattr(spec, table) != type(spec).model_fields[table].get_default(call_default_factory=True):
            kinds = " or ".join(repr(name) for name, schema in KIND_SCHEMAS.items() if table in schema.tables)
            key = "tune.of" if spec.kind != spec.base_kind else "kind"
            raise InputError(f"{table}: has no effect on this kind of run. Set {key} = {kinds}, or leave it out.")
    if spec.data.source == SIMULATED and spec.base_kind != "certified-scaling":
        raise InputError("data.source: 'simulated' is for kind = 'certified-scaling'. Try 'fashion', or a path.")
    if spec.audit.shadows and spec.audit.level != "full":
        raise InputError("audit.shadows: is part of a full audit. Set audit.level = 'full', or leave it out.")
    if spec.audit.shadows and any("checkpoint" in method.needs for method in spec.methods()):
        raise InputError("audit.shadows: U-LiRA runs the method again, which a checkpoint cannot do. Set it to 0.")


def _can_be_taken_as_published(spec: Spec) -> None:
    if spec.model.checkpoint:
        raise InputError(
            "model.pretrained: takes the published weights, and model.checkpoint others. Give one of them."
        )
    if spec.recipe.start != "random":
        raise InputError(
            "recipe.start: with model.pretrained, those weights are the original itself, so nothing that starts from "
            "them is retrained. Leave it out. If you fine-tuned the model, name its base in model.architecture, and "
            "its folder in model.checkpoint."
        )
    if "reference" not in spec.base_schema.tables:
        raise InputError("model.pretrained: is for unlearning runs and their comparisons. Leave it out.")
