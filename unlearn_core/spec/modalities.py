"""What a spec may say for each modality, and which metrics its results have. `problems/` has the rest of each."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from unlearn_core.errors import InputError
from unlearn_core.spec.language import (
    BIOGRAPHIES,
    EXPERIMENT,
    GENERATED,
    SHARED_KEYS,
    SMALL_TRANSFORMER,
    LanguageSpec,
    TextSpec,
)
from unlearn_core.spec.measures import MEASURES, MEASURES_WITHOUT_A_REQUEST, REPAIR_MEASURES, Measure, set_measures
from unlearn_core.spec.method_settings import Subject
from unlearn_core.spec.methods import RECOMMENDED_METHOD, REPAIR_RIVALS, default_method
from unlearn_core.spec.model import is_published, may_be_fine_tuned
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.spec.text_measures import text_measures

if TYPE_CHECKING:
    from unlearn_core.spec.run_spec import Spec

# A spec as a dict, which may be a stored one, or a draft that is not valid.
Values = Mapping[str, Any]


def table_of(values: Values, name: str) -> Values:
    """The table of that name, or an empty one."""
    return table if isinstance(table := values.get(name), Mapping) else {}


def reason_of(values: Values) -> str:
    return str(table_of(values, "forget").get("reason", "erasure"))


class ModalitySchema:
    """The part of a modality that needs neither data nor torch. As it stands, it describes classifiers."""

    name = "classification"
    subject: Subject = "classifiers"  # what a method must have in `works_on`
    tables: tuple[str, ...] = ("evaluation",)  # that no other modality has
    shared_keys: ClassVar[Mapping[str, set[str]]] = {}  # by table, the only keys that it uses of that table

    def claims(self, values: Values) -> bool:
        """Whether the spec is of this modality. One that none claims is of a classifier."""
        return False

    def check(self, spec: "Spec") -> None:
        """Raises `InputError` for settings that do not go with this modality."""
        if spec.data.source in (BIOGRAPHIES, GENERATED) or (spec.language, spec.text) != (LanguageSpec(), TextSpec()):
            raise InputError(f"language.model: a run on text needs one, such as '{SMALL_TRANSFORMER}'.")

    def default_method(self, values: Values, *, of_samples: bool, has_other_classes: bool) -> str:
        return default_method(
            of_samples=of_samples,
            has_other_classes=has_other_classes,
            is_published=is_published(table_of(values, "model")),
            is_fine_tuned=table_of(values, "recipe").get("start", "random") != "random",
            may_be_fine_tuned=may_be_fine_tuned(table_of(values, "model")),
            reason=reason_of(values),
        )

    def usual_comparison(self, values: Values) -> tuple[str, ...]:
        """The methods to compare, if they are not the default of `compare.methods`."""
        return REPAIR_RIVALS.get(reason_of(values), ())

    def notice(self, spec: "Spec") -> str | None:
        """What the user must know before a validated spec starts."""
        return None

    def request_words(self, spec: "Spec") -> str:
        """What is forgotten, for a run's name."""
        learner = f", as learnt by {spec.model.variant}" if spec.model.variant else ""
        return f"{spec.forget.describe()} in {Path(spec.data.source).name}{learner}"

    def measures(self, values: Values) -> dict[str, Measure]:
        """The keys of a result's `metrics`, with their definitions."""
        reason = reason_of(values)
        own = MEASURES_WITHOUT_A_REQUEST if values.get("kind") == "suspects" else REPAIR_MEASURES.get(reason, MEASURES)
        return own | set_measures(table_of(table_of(values, "evaluation"), "sets"), reason)

    def trial_measures(self, values: Values) -> dict[str, Measure]:
        """Return the measures that a study's trials have, on validation data."""
        every = self.measures(values).items()
        return {key: each for key, each in every if key not in ("retain_train_accuracy", "mia_efficacy")}

    def usual_goal(self, spec: "Spec") -> tuple[str, str]:
        """The requirement and the objective of a study that names none."""
        if spec.forget.reason != "erasure":
            usual = "min forget_accuracy" if spec.forget.reason == "bad-data" else "max conflicting_accuracy"
            best = next((f"max {name}_accuracy" for name in spec.evaluation.sets), usual)
            return "retain_accuracy >= original - 0.02", best
        if spec.forget.classes:
            return "forget_accuracy <= 0.02", "retain_accuracy"
        return "retain_accuracy >= original - 0.02", "distance_to_retrained"


class LanguageSchema(ModalitySchema):
    name, subject, tables = "language", "text", ("language", "text")
    shared_keys = SHARED_KEYS

    def claims(self, values: Values) -> bool:
        return table_of(values, "language").get("model") is not None

    def check(self, spec: "Spec") -> None:
        if spec.base_kind not in ("unlearn", "compare"):
            raise InputError("kind: a run on text is of kind 'unlearn' or 'compare', or a study of the first.")
        if spec.evaluation.sets:
            raise InputError("evaluation.sets: has no effect on a run on text. Leave it out.")

    def usual_comparison(self, values: Values) -> tuple[str, ...]:
        return RECOMMENDED_METHOD, "saul", "npo", "gradient-difference"

    def default_method(self, values: Values, *, of_samples: bool, has_other_classes: bool) -> str:
        return RECOMMENDED_METHOD

    def notice(self, spec: "Spec") -> str | None:
        return EXPERIMENT if spec.language.is_trained_here and not spec.language.is_built_in else None

    def request_words(self, spec: "Spec") -> str:
        if spec.text.request:
            return "a pasted text"
        if spec.forget == ForgetSpec():  # the data says what goes
            return f"{spec.text.split or 'the forget set'} of {Path(spec.data.source).name}"
        return super().request_words(spec)

    def measures(self, values: Values) -> dict[str, Measure]:
        return text_measures(table_of(values, "text").get("benchmark"))

    def trial_measures(self, values: Values) -> dict[str, Measure]:
        """Other wordings and a benchmark's questions are test data, so they are not among them."""
        return {key: each for key, each in text_measures(None).items() if key != "forget_accuracy_reworded"}

    def usual_goal(self, spec: "Spec") -> tuple[str, str]:
        return "forget_success >= 0.9", "retain_rouge"


MODALITY_SCHEMAS = {schema.name: schema for schema in (ModalitySchema(), LanguageSchema())}


def modality_schema(values: Values) -> ModalitySchema:
    """The modality of a spec."""
    claiming = (schema for schema in MODALITY_SCHEMAS.values() if schema.claims(values))
    return next(claiming, MODALITY_SCHEMAS[ModalitySchema.name])
