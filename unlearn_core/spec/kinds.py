"""What a spec may say for each kind of run, and how such a run is named and tuned. `runs/` has the rest of each."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from unlearn_core.errors import InputError, suggest
from unlearn_core.spec.continual import STREAM_MEASURES, ContinualSpec, Learning
from unlearn_core.spec.convex import SIMULATED
from unlearn_core.spec.measures import MEASURES, SECONDS, Measure
from unlearn_core.spec.method_settings import CONTROLLER_DEFAULTS, ConstraintSettings, MethodSettings
from unlearn_core.spec.methods import DEFAULT_METHOD, parse_method
from unlearn_core.spec.modalities import Values, modality_schema, table_of
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.spec.tuning.table import Requirement, TuneSpec
from unlearn_core.wording import counted

if TYPE_CHECKING:
    from unlearn_core.spec.run_spec import Spec


@dataclass(frozen=True)
class Tuning:
    """How a study tunes a kind of run."""

    measures: Mapping[str, Measure]  # that a trial has, besides its seconds
    # By table: the keys that a study varies unless told otherwise, and the further keys that it may be told to vary.
    keys: Mapping[str, tuple[str, str]]
    objectives: tuple[str, ...]  # the usual one, and the second of a front
    role: str = "unlearned"  # what results call the model that a trial makes
    has_baselines: bool = True  # an original and retrained models, which a goal may refer to


class KindSchema:
    """The part of a kind of run that needs neither data nor torch."""

    name: str
    tables: tuple[str, ...] = ()  # beside `[data]`, `[model]` and `[recipe]`
    forgets = True  # whether it has a request to forget
    is_resumable = False  # whether a run that was stopped keeps its work, and can go on
    tuning: Tuning | None = None

    def default_name(self, spec: "Spec", is_further: bool) -> str:
        """What a run is called until it is renamed. `is_further` says that its original has already forgotten data."""
        return f"{self.name} on {_source(spec)}"

    def with_defaults(self, values: dict[str, Any]) -> dict[str, Any]:
        """Fills in the defaults that depend on other keys, before the spec is parsed."""
        return _with_table_defaults(
            values, "method", {} if (name := usual_method(values)) == DEFAULT_METHOD else {"name": name}
        )

    def check(self, spec: "Spec") -> None:
        """Raises `InputError` for settings that do not go with this kind. For a study, `spec` also has `[tune]`."""
        if not spec.model.run and spec.model.variant:
            raise InputError("model.variant: chooses a model of a continual run. Name that run in model.run.")
        if spec.continual != (ContinualSpec(**dict(spec.continual.learning())) if spec.model.run else ContinualSpec()):
            raise InputError("continual: has no effect on this kind of run. Set kind = 'continual', or leave it out.")

    def methods(self, spec: "Spec") -> list[MethodSettings]:
        """The methods that the run carries out."""
        return []

    def method_runs(self, spec: "Spec", forget_count: int) -> list[MethodSettings]:
        """The settings of each unlearning on one seed."""
        return self.methods(spec)

    def seed_count(self, spec: "Spec") -> int:
        return 1

    def method_overrides(self, tables: list[dict[str, Any]]) -> dict[str, Any]:
        """The overrides that replace each of `methods` by one of `tables`."""
        return {"method": tables[0]} if tables else {}

    def left_out(self, spec: "Spec") -> dict[str, Any]:
        """What a stored spec omits of the kind's own tables, in the form of pydantic's `exclude`."""
        return {"continual": set(dict(spec.continual)) - set(Learning.model_fields) if spec.model.variant else True}

    def trial_measures(self, values: Values) -> Mapping[str, Measure]:
        return self.tuning.measures if self.tuning else {}

    def tunable_keys(self, spec: "Spec") -> dict[str, bool]:
        """The dotted keys that a study may vary, and whether it does so unless told otherwise."""
        return {
            f"{table}.{name}": name in usual.split() and bool(getattr(getattr(spec, table), name))
            for table, (usual, others) in (self.tuning.keys if self.tuning else {}).items()
            for name in f"{usual} {others}".split()
        }

    def usual_goal(self, spec: "Spec", *, is_front: bool) -> tuple[list[str], list[str]]:
        """The requirements and the objectives of a study that names none."""
        return [], list(self.tuning.objectives[: 1 + is_front] if self.tuning else ())

    def trial_overrides(self, spec: "Spec") -> dict[str, Any]:
        """Switches off what a run shows beside its own metrics, which a trial has no use for."""
        return {}


class ExploreSchema(KindSchema):
    name, tables = "explore", ("forget", "method", "reference", "audit", "evaluation", "continual")

    def default_name(self, spec: "Spec", is_further: bool) -> str:
        return f"A look at {spec.modality.request_words(spec)}"


class SuspectsSchema(KindSchema):
    name, tables, forgets = "suspects", ("reference", "evaluation", "continual"), False

    def default_name(self, spec: "Spec", is_further: bool) -> str:
        return f"Suspects in {_source(spec)}"


class UnlearnSchema(KindSchema):
    name, tables, tuning = "unlearn", ExploreSchema.tables, Tuning({}, {}, ())  # all three depend on the spec

    def default_name(self, spec: "Spec", is_further: bool) -> str:
        return f"{spec.method.label()} {'also ' * is_further}forgets {spec.modality.request_words(spec)}"

    def methods(self, spec: "Spec") -> list[MethodSettings]:
        return [spec.method]

    def trial_measures(self, values: Values) -> Mapping[str, Measure]:
        return modality_schema(values).trial_measures(values)

    def tunable_keys(self, spec: "Spec") -> dict[str, bool]:
        method, idle = spec.method, set(spec.method.seldom_tuned)
        if isinstance(method, ConstraintSettings) and not method.controlled:
            idle |= set(CONTROLLER_DEFAULTS)
        if not (spec.forget.classes or spec.forget.reason == "bad-data") or dict(method).get("stop") != "forgotten":
            idle.add("stop_accuracy")
        return {
            f"method.{name}": isinstance(value, float) and value > 0 and name not in idle
            for name in type(method).model_fields
            for value in [getattr(method, name)]
            if name not in ("name", "called", "checkpoint")
        }

    def usual_goal(self, spec: "Spec", *, is_front: bool) -> tuple[list[str], list[str]]:
        need, best = spec.modality.usual_goal(spec)
        first = Requirement.parse(need)
        return ([], [f"{'min' if first.at_most else 'max'} {first.key}", best]) if is_front else ([need], [best])


class CompareSchema(KindSchema):
    name, tables = "compare", (*ExploreSchema.tables, "compare", "tune")

    def default_name(self, spec: "Spec", is_further: bool) -> str:
        first, *others = spec.compare.methods
        who = f"{1 + len(others)} methods forget" if others else f"{first.label()} forgets"
        return f"{who} {spec.modality.request_words(spec)}"

    def with_defaults(self, values: dict[str, Any]) -> dict[str, Any]:
        usual = modality_schema(values).usual_comparison(values)
        return _with_table_defaults(values, "compare", {"methods": list(usual)} if usual else {})

    def check(self, spec: "Spec") -> None:
        super().check(spec)
        if spec.method != parse_method({}):
            raise InputError("method: has no effect on a comparison. List the methods in compare.methods.")
        if spec.compare.seeds > 1 and spec.compare.vary == "everything" and spec.has_given_original():
            raise InputError("compare.vary: the original is given, so set this to 'request' or 'method'.")
        if spec.compare.seeds > 1 and spec.compare.vary not in ("auto", "method") and spec.has_fixed_request():
            raise InputError("compare.vary: your checkpoints were made for one request, so set this to 'method'.")
        if spec.tune != TuneSpec() and not spec.compare.trials:
            raise InputError("tune: has no effect unless the methods are tuned. Set compare.trials, or leave it out.")
        for key, value in spec.tune:
            if key not in ("require", "objectives", "seeds", "prune") and value != getattr(TuneSpec(), key):
                raise InputError(f"tune.{key}: a comparison tunes each method toward one goal, over its usual space.")

    def methods(self, spec: "Spec") -> list[MethodSettings]:
        return spec.compare.methods

    def method_runs(self, spec: "Spec", forget_count: int) -> list[MethodSettings]:
        compare = spec.compare
        every = (
            compare.settings_under(terms, each, forget_count) for each in compare.methods for terms in compare.terms
        )
        return list({settings.model_dump_json(): settings for settings in every}.values())

    def seed_count(self, spec: "Spec") -> int:
        return spec.compare.seeds

    def method_overrides(self, tables: list[dict[str, Any]]) -> dict[str, Any]:
        return {"compare.methods": tables}

    def left_out(self, spec: "Spec") -> dict[str, Any]:
        return super().left_out(spec) | ({} if spec.compare.trials else {"tune": True})


class TuneSchema(KindSchema):
    """A study has the tables of the kind that it tunes as well, and that kind checks them."""

    name, tables, is_resumable = "tune", ("tune",), True

    def default_name(self, spec: "Spec", is_further: bool) -> str:
        untuned = spec.model_copy(update={"method": type(spec.method)(name=spec.method.name)})
        return f"Tuning: {spec.base_schema.default_name(untuned, is_further)}"


class ContinualSchema(KindSchema):
    name, tables, forgets = "continual", ("continual", "attack"), False
    tuning = Tuning(
        {key: Measure(label, "After the last task.", "") for key, label in STREAM_MEASURES.items()},
        {
            "recipe": ("learning_rate", "epochs batch_size weight_decay optimizer schedule"),
            "continual": (
                "logit_weight label_weight trades_weight alpha threshold",
                "memory replay_size attack_steps future_prior",
            ),
        },
        ("class_clean", "last_task"),
        role="learnt",
        has_baselines=False,
    )

    def default_name(self, spec: "Spec", is_further: bool) -> str:
        variants = spec.continual.variants
        who = f"{len(variants)} variants learn" if len(variants) > 1 else f"{variants[0]} learns"
        return f"{who} {_source(spec)} in {spec.continual.tasks} tasks"

    def check(self, spec: "Spec") -> None:
        for key in ("run", "checkpoint", "variant"):
            if getattr(spec.model, key):
                raise InputError(f"model.{key}: a continual run trains its models from the start. Leave it out.")

    def left_out(self, spec: "Spec") -> dict[str, Any]:
        return {}

    def tunable_keys(self, spec: "Spec") -> dict[str, bool]:
        variant = spec.continual.listed()[-1]  # the last one is the one tuned
        idle = set(dict(spec.continual)) - set(spec.continual.used_by(variant))
        idle |= {"alpha"} if variant.calibration == "aflc" else set()
        keys = super().tunable_keys(spec)
        return {key: is_usual and key.removeprefix("continual.") not in idle for key, is_usual in keys.items()}

    def usual_goal(self, spec: "Spec", *, is_front: bool) -> tuple[list[str], list[str]]:
        require, (clean, *others) = super().usual_goal(spec, is_front=is_front)
        return require, ["class_attacked" if spec.continual.listed()[-1].defence else clean, *others]

    def trial_overrides(self, spec: "Spec") -> dict[str, Any]:
        alone = {"variants": spec.continual.variants[-1:], "seeds": 1, "baselines": False, "memory_sweep": []}
        return {f"continual.{key}": value for key, value in alone.items()}


_OF_A_HEAD = {key: MEASURES[key] for key in ("forget_accuracy", "retain_accuracy", "attack_auc")}


class SourceFreeSchema(KindSchema):
    name, tables = "source-free", ("forget", "head", "source_free")
    tuning = Tuning(
        {
            **_OF_A_HEAD,
            "distance_ratio": Measure(
                "Distance ratio", "To the retrained weights, over the original's.", "", False, ".3f"
            ),
        },
        {"source_free": ("penalty shrinkage", "estimator probes noise"), "head": ("", "dimension")},
        ("distance_ratio", "retain_accuracy"),
    )

    def default_name(self, spec: "Spec", is_further: bool) -> str:
        if weights := spec.source_free.weights:
            return f"Source-free removal of {_source(spec)} from {Path(weights).name}"
        return f"Source-free removal of {spec.modality.request_words(spec)}"

    def tunable_keys(self, spec: "Spec") -> dict[str, bool]:
        shrinks = spec.source_free.estimator in ("sdp", "factorised")
        return super().tunable_keys(spec) | ({} if shrinks else {"source_free.shrinkage": False})

    def trial_overrides(self, spec: "Spec") -> dict[str, Any]:
        return {"source_free.sweeps": False}


class ScalingSchema(KindSchema):
    name, tables, forgets = "certified-scaling", ("head", "scaling"), False
    tuning = Tuning(
        {
            key: Measure(key.upper(), f"Of Gaussian noise at the largest size, on {rows} rows.", "", False, ".3g")
            for key, rows in (("ged", "fresh"), ("ued", "deleted"))
        },
        {"scaling": ("penalty", "epsilon")},
        ("ged", "ued"),
        has_baselines=False,
    )

    def default_name(self, spec: "Spec", is_further: bool) -> str:
        return f"The cost of certified noise, on {_source(spec)}{' data' * (spec.data.source == SIMULATED)}"


class StreamSchema(KindSchema):
    name, tables = "certified-stream", ("head", "certified", "stream")
    tuning = Tuning(
        {**_OF_A_HEAD, "mean_steps": Measure("Newton steps", "For a request.", "", False)},
        {"certified": ("penalty radius", "epsilon"), "head": ("", "dimension")},
        ("retain_accuracy", "mean_steps"),
    )

    def default_name(self, spec: "Spec", is_further: bool) -> str:
        return f"{counted(spec.stream.requests, 'certified deletion')} from {_source(spec)}"


_BUILT_IN = (
    UnlearnSchema,
    ExploreSchema,
    SuspectsSchema,
    CompareSchema,
    ContinualSchema,
    SourceFreeSchema,
    ScalingSchema,
    StreamSchema,
    TuneSchema,
)
KIND_SCHEMAS: dict[str, KindSchema] = {schema.name: schema() for schema in _BUILT_IN}


def known_kind(name: str, key: str = "kind", *, tunable: bool = False) -> str:
    """Returns `name`, or raises an `InputError` about `key` if no such kind is registered."""
    known = [schema.name for schema in KIND_SCHEMAS.values() if schema.tuning or not tunable]
    if name not in known:
        raise InputError(f"{key}: {name!r} is not known. {suggest(name, known)}")
    return name


def base_kind_of(values: Values) -> Any:
    """The spec's kind; for a study, the kind of its trials. The spec need not be valid."""
    kind = values.get("kind", "unlearn")
    return table_of(values, "tune").get("of", "unlearn") if kind == "tune" else kind


def usual_method(values: Values, *, has_other_classes: bool = True) -> str:
    """The method of a spec that names none. The spec need not be valid."""
    if base_kind_of(values) != "unlearn":  # such as looking inside, which is CUPID's first two stages
        values = {**values, "forget": {}, "recipe": {}, "model": {**table_of(values, "model"), "checkpoint": None}}
    of_samples = any(map(table_of(values, "forget").get, ForgetSpec.sample_forms))
    return modality_schema(values).default_method(values, of_samples=of_samples, has_other_classes=has_other_classes)


def tables_unused_by(*kinds: str) -> list[str]:
    used = {table for kind in kinds for table in KIND_SCHEMAS[kind].tables}
    return sorted({table for schema in KIND_SCHEMAS.values() for table in schema.tables} - used)


def trial_measures(study: Values) -> dict[str, Measure]:
    """The metrics of the trials of a study, given as its stored spec."""
    return {**KIND_SCHEMAS[study["tune"]["of"]].trial_measures(study), "seconds": SECONDS}


def _source(spec: "Spec") -> str:
    return Path(spec.data.source).name


def _with_table_defaults(values: dict[str, Any], table: str, defaults: dict[str, Any]) -> dict[str, Any]:
    given = values.get(table, {})
    return {**values, table: {**defaults, **given}} if defaults and isinstance(given, Mapping) else values


def trial_role(kind: str) -> str:
    """What a study's results call the model that a trial of that kind makes."""
    tuning = KIND_SCHEMAS[kind].tuning
    return tuning.role if tuning else Tuning.role
