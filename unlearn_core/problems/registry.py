"""The modalities, by name."""

from unlearn_core.problems.classification.modality import ClassificationModality
from unlearn_core.problems.language.modality import LanguageModality
from unlearn_core.problems.modality import Modality
from unlearn_core.spec.modalities import MODALITY_SCHEMAS
from unlearn_core.spec.run_spec import Spec

_MODALITIES: dict[str, Modality] = {each.schema.name: each for each in (ClassificationModality(), LanguageModality())}


def register_modality(modality: Modality) -> None:
    """Adds a modality. Unlearning, comparisons and studies then run on the specs that its schema claims."""
    MODALITY_SCHEMAS[modality.schema.name] = modality.schema
    _MODALITIES[modality.schema.name] = modality


def modality_of(spec: Spec) -> Modality:
    return _MODALITIES[spec.modality.name]
